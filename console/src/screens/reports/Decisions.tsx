// What a moderator can do about a report.

import { useState } from "react";
import { api, body, byId } from "../../api/client";
import { problemsOf } from "../../checks/problems";
import { Confirm } from "../../components/Confirm";
import { TextArea } from "../../components/fields";
import { useAccount } from "../user/Account";

export function Resolve({ id }: { id: string }) {
  const [isOpen, setOpen] = useState(false);
  const [resolution, setResolution] = useState("");
  const missing = resolution.trim() ? undefined : "Say what was decided.";
  return (
    <>
      <button type="button" className="primary" onClick={() => setOpen(true)}>
        Resolve
      </button>
      {isOpen && (
        <Confirm
          title="Resolve this report?"
          verb="Resolve it"
          problems={problemsOf({ resolution: missing })}
          action={() => body(api.PATCH("/v1/reports/{id}", { ...byId(id), body: { resolution } }))}
          onClose={() => setOpen(false)}
        >
          <p>It leaves the queue, and is deleted after 90 days. Neither user is told.</p>
          <TextArea
            label="Resolution"
            field="resolution"
            value={resolution}
            onChange={setResolution}
          />
        </Confirm>
      )}
    </>
  );
}

const STEPS = {
  active: {
    next: "suspended",
    verb: "Suspend",
    meaning: "They will still receive messages, but cannot send or edit any until this is undone.",
  },
  suspended: { next: "active", verb: "Reinstate", meaning: "They can send messages again." },
} as const;

export function Suspend({ user }: { user: string }) {
  const state = useAccount(user).data?.state;
  // The dialog keeps the step that was chosen, whatever the account becomes meanwhile.
  const [chosen, choose] = useState<(typeof STEPS)[keyof typeof STEPS]>();
  if (state !== "active" && state !== "suspended") return null;
  return (
    <div className="row">
      <button type="button" onClick={() => choose(STEPS[state])}>
        {STEPS[state].verb}
      </button>
      {chosen && (
        <Confirm
          title={`${chosen.verb} user ${user}?`}
          verb={`${chosen.verb} them`}
          isDangerous={chosen.next === "suspended"}
          action={() =>
            body(api.PUT("/v1/users/{id}/state", { ...byId(user), body: { state: chosen.next } }))
          }
          onClose={() => choose(undefined)}
        >
          <p>{chosen.meaning}</p>
        </Confirm>
      )}
    </div>
  );
}
