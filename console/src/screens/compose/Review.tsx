import { useState } from "react";
import { useLocation } from "wouter";
import { api, body, Failure, type Schemas } from "../../api/client";
import { AudienceInWords, SendName } from "../../components/AudienceInWords";
import { Bubble } from "../../components/Bubble";
import { Confirm } from "../../components/Confirm";
import { Fact } from "../../components/Screen";
import { Failed, Notice } from "../../components/states";
import { count, people } from "../../text/format";
import { type Editing, newKey } from "./draft";
import { useCount } from "./useCount";

type Props = Editing & {
  request: Schemas["BroadcastRequest"];
  onSent: () => void;
  onClose: () => void;
};

export function Review({ draft, change, request, onSent, onClose }: Props) {
  const [, navigate] = useLocation();
  // It stays with the request, even if another tab sends the draft and begins a new one.
  const [key, setKey] = useState(draft.key);
  const [earlier, setEarlier] = useState<string>();
  const { data: size, error, isFetching } = useCount(request.audience);
  const isToAll = !!request.audience.all;
  // An audience that names an unfinished send has no size yet, and may have one by the start.
  const isCountedLater = !!request.send_at && error instanceof Failure && error.isRefusal;
  const uncounted = isToAll
    ? "every user"
    : isCountedLater
      ? "an audience of unknown size"
      : undefined;
  const whom = size === undefined ? uncounted : people(size);
  const inZone = (at?: string | null) =>
    at &&
    `${new Date(at).toLocaleString("en-GB", { dateStyle: "full", timeStyle: "short", timeZone: draft.zone })}, ${draft.zone}`;

  async function refuseIfSentFrom(sender_id: string) {
    const query = { sender_id, idempotency_key: key };
    const [sent] = (await body(api.GET("/v1/broadcasts", { params: { query } }))).items;
    setEarlier(sent?.id);
    if (sent) throw new Error("Nothing more was sent.");
  }

  async function send() {
    const [sender, header] = [String(request.sender_id), { "Idempotency-Key": key }];
    if (draft.lastTriedFrom && draft.lastTriedFrom !== sender)
      await refuseIfSentFrom(draft.lastTriedFrom);
    change({ key, lastTriedFrom: sender });
    try {
      const { id } = await body(api.POST("/v1/broadcasts", { params: { header }, body: request }));
      onSent();
      navigate(`/sends/${id}`);
    } catch (failure) {
      if (!(failure instanceof Failure)) throw failure;
      if (failure.code === "idempotency_conflict") await refuseIfSentFrom(sender);
      throw failure.isRefusal
        ? failure
        : new Error(`${failure.message} It is safe to try again: it cannot go out twice.`);
    }
  }

  return (
    <Confirm
      title={
        whom
          ? `Send this to ${whom}?`
          : error
            ? "The audience cannot be counted"
            : "Counting the audience…"
      }
      verb={`${request.send_at ? "Schedule for" : "Send to"} ${whom ?? "…"}`}
      isReady={whom !== undefined && !isFetching && !earlier}
      action={send}
      onClose={onClose}
    >
      <div className="thread">
        <Bubble parts={request.parts} />
      </div>
      <dl className="facts">
        <Fact label="To">
          <AudienceInWords audience={request.audience} />
        </Fact>
        <Fact label="From">{request.sender_id}</Fact>
        <Fact label="Starts">{inZone(request.send_at) ?? "Now"}</Fact>
        <Fact label="Expires">
          {inZone(request.expires_at) ??
            ((isToAll || request.delivery === "on_read") && "After 7 days")}
        </Fact>
        <Fact label="Delivery">{request.delivery === "on_read" && "As people open the app"}</Fact>
        <Fact label="Rate">{request.rate && `${count(request.rate)} a second`}</Fact>
        <Fact label="Category">{request.category}</Fact>
      </dl>
      <small>
        {isToAll
          ? "When it expires, it goes from every inbox."
          : "The audience is fixed when the send starts. Blocks, opt-outs and caps may leave some of it out."}
      </small>
      {!request.personalize && JSON.stringify(request.parts).match(/\{\{\s*\w+\s*\}\}/) && (
        <Notice tone="warning">
          No list of personal values is chosen, so people will see the braces as they are.
        </Notice>
      )}
      <Failed error={error} />
      {earlier && (
        <Notice tone="warning">
          This draft went out before you changed it, as <SendName id={earlier} />.{" "}
          <button
            type="button"
            className="link"
            onClick={() => {
              const next = newKey();
              setKey(next);
              change({ key: next });
              setEarlier(undefined);
            }}
          >
            Treat it as a second send
          </button>
        </Notice>
      )}
    </Confirm>
  );
}
