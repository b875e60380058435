import { useState } from "react";
import { useSearchParams } from "wouter";
import type { Schemas } from "../../api/client";
import { useBroadcast } from "../../api/queries";
import { Confirm } from "../../components/Confirm";
import { Input, USER_ID } from "../../components/fields";
import { PartsEditor } from "../../components/PartsEditor";
import { Card, Screen } from "../../components/Screen";
import { Loaded, Notice } from "../../components/states";
import { AudienceBuilder } from "./AudienceBuilder";
import { Delivery } from "./Delivery";
import { type Draft, requestOf } from "./draft";
import { PersonalValues } from "./PersonalValues";
import { Preview } from "./Preview";
import { Review } from "./Review";
import { useDraft } from "./useDraft";

export function Compose() {
  const [search] = useSearchParams();
  const follows = search.get("follow");
  return (
    <Screen
      title={follows ? "Follow up" : "Compose"}
      about="Your draft is kept in this browser until you send it."
    >
      {follows ? <FollowUp id={follows} /> : <Form slot="new" start={{}} />}
    </Screen>
  );
}

/** To those who have the earlier send and have not read it. */
function FollowUp({ id }: { id: string }) {
  return (
    <Loaded query={useBroadcast(id)}>
      {(earlier) => (
        <Form
          slot={id}
          start={{
            sender: earlier.sender_id,
            category: earlier.category ?? "",
            label: earlier.biz_code ?? "",
            included: [{ kind: earlier.finished_at ? "recipients_of" : "targeted_by", value: id }],
            excluded: [{ kind: "readers_of", value: id }],
          }}
        />
      )}
    </Loaded>
  );
}

function Form({ slot, start }: { slot: string; start: Partial<Draft> }) {
  const { discard, ...editing } = useDraft(slot, start);
  const { draft, change } = editing;
  const [reviewed, setReviewed] = useState<Schemas["BroadcastRequest"] | string>();
  const [isDiscarding, setDiscarding] = useState(false);
  return (
    <div className="columns">
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          setReviewed(requestOf(draft));
        }}
      >
        <Card title="Message">
          <Input
            label="Sender"
            {...USER_ID}
            required
            hint="The id of the account that it comes from."
            value={draft.sender}
            onChange={(sender) => change({ sender })}
          />
          <PartsEditor parts={draft.parts} onChange={(parts) => change({ parts })} />
        </Card>
        <AudienceBuilder {...editing} />
        {!draft.isToAll && <PersonalValues {...editing} />}
        <Delivery {...editing} />
        {typeof reviewed === "string" && <Notice tone="bad">{reviewed}</Notice>}
        <footer className="row">
          <button type="button" onClick={() => setDiscarding(true)}>
            Discard
          </button>
          <button type="submit" className="primary">
            Review and send
          </button>
        </footer>
      </form>
      <Preview {...editing} />
      {typeof reviewed === "object" && (
        <Review
          {...editing}
          request={reviewed}
          onSent={discard}
          onClose={() => setReviewed(undefined)}
        />
      )}
      {isDiscarding && (
        <Confirm
          title="Discard this draft?"
          verb="Discard the draft"
          isDangerous
          action={async () => discard()}
          onClose={() => setDiscarding(false)}
        >
          <p>Its text and its audience are forgotten.</p>
        </Confirm>
      )}
    </div>
  );
}
