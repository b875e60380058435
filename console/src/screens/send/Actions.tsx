import { useMutation } from "@tanstack/react-query";
import { Ban, Gauge, Pause, Pencil, Play, Undo2 } from "lucide-react";
import { useState } from "react";
import { api, type Broadcast, body, byId, type Schemas } from "../../api/client";
import { Confirm } from "../../components/Confirm";
import { Input, RATE } from "../../components/fields";
import { isEditable, PartsEditor } from "../../components/PartsEditor";
import { Failed, Notice } from "../../components/states";
import { useStored } from "../../shell/useStored";
import { deliveryOf } from "../../text/describe";
import { people } from "../../text/format";

/** Reading JSON rounds such a number, so writing it back would change it. */
function hasHugeNumber(value: unknown): boolean {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return typeof value === "object" && value !== null && Object.values(value).some(hasHugeNumber);
}

export function Actions({ send }: { send: Broadcast }) {
  const { id, state, progress } = send;
  const [open, setOpen] = useState<"rate" | "edit" | "cancel" | "recall">();
  const [rate, setRate] = useState(String(send.rate ?? ""));
  const [edited, setEdited] = useStored<Schemas["PartInput"][]>(`edit.${id}`);
  const parts = edited ?? send.parts.filter(isEditable);
  const close = () => setOpen(undefined);
  const post = (verb: "pause" | "resume" | "cancel" | "recall") =>
    body(api.POST(`/v1/broadcasts/{id}/${verb}`, byId(id)));
  const patch = (changes: Schemas["BroadcastPatch"]) =>
    body(api.PATCH("/v1/broadcasts/{id}", { ...byId(id), body: changes }));
  const holding = useMutation({ mutationFn: () => post(state === "paused" ? "resume" : "pause") });

  const isUnderWay = ["scheduled", "planning", "sending", "paused", "live"].includes(state);
  const isPaced = isUnderWay && deliveryOf(send) === "Immediate";
  const isOut = !["recalled", "failed"].includes(state);
  const holders = progress
    ? `the ${people(progress.delivered)} who ${progress.delivered === 1 ? "has" : "have"} it`
    : "everyone who has it";
  return (
    <>
      {isPaced && (
        <>
          <button type="button" disabled={holding.isPending} onClick={() => holding.mutate()}>
            {state === "paused" ? (
              <>
                <Play aria-hidden /> Resume
              </>
            ) : (
              <>
                <Pause aria-hidden /> Pause
              </>
            )}
          </button>
          <button type="button" onClick={() => setOpen("rate")}>
            <Gauge aria-hidden /> Rate
          </button>
        </>
      )}
      {isOut && send.parts.every(isEditable) && (
        <button type="button" onClick={() => setOpen("edit")}>
          <Pencil aria-hidden /> Edit
        </button>
      )}
      {isUnderWay && (
        <button type="button" onClick={() => setOpen("cancel")}>
          <Ban aria-hidden /> Cancel
        </button>
      )}
      {isOut && (
        <button type="button" className="risky" onClick={() => setOpen("recall")}>
          <Undo2 aria-hidden /> Recall
        </button>
      )}
      <Failed error={holding.error} />

      {open === "rate" && (
        <Confirm
          title="Change the rate"
          verb="Save"
          action={() => patch({ rate: rate ? Number(rate) : null })}
          onClose={close}
        >
          <Input label="Recipients a second" {...RATE} value={rate} onChange={setRate} />
        </Confirm>
      )}
      {open === "edit" && (
        <Confirm
          title="Edit the message"
          verb="Replace the text"
          isReady={!hasHugeNumber(parts)}
          action={() => patch({ parts }).then(() => setEdited(undefined))}
          onClose={close}
        >
          <p>The new text replaces the old for {holders}, and for anyone who gets it later.</p>
          <PartsEditor parts={parts} onChange={setEdited} />
          {edited && (
            <button type="button" className="link" onClick={() => setEdited(undefined)}>
              Start again from the present text
            </button>
          )}
          {hasHugeNumber(parts) && (
            <Notice tone="warning">
              Its data has a number that a browser would round. Edit it through the API instead.
            </Notice>
          )}
        </Confirm>
      )}
      {open === "cancel" && (
        <Confirm
          title="Cancel this send?"
          verb="Cancel the send"
          isDangerous
          action={() => post("cancel")}
          onClose={close}
        >
          <p>
            {progress
              ? `It will not reach the ${people(progress.pending)} still waiting. It stays with ${holders}.`
              : send.audience.all
                ? "It goes from every inbox."
                : "It will reach nobody."}{" "}
            This cannot be undone.
          </p>
        </Confirm>
      )}
      {open === "recall" && (
        <Confirm
          title="Recall this send?"
          verb="Recall the send"
          isDangerous
          action={() => post("recall")}
          onClose={close}
        >
          <p>It is taken back from {holders}, and reaches nobody else. This cannot be undone.</p>
        </Confirm>
      )}
    </>
  );
}
