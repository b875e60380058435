import { ChevronLeft } from "lucide-react";
import { Link } from "wouter";
import { api, type Broadcast, body } from "../../api/client";
import { useBroadcast, useHealth, usePages } from "../../api/queries";
import { AudienceInWords } from "../../components/AudienceInWords";
import { Bubble } from "../../components/Bubble";
import { Badge } from "../../components/progress";
import { Card, Fact, Screen } from "../../components/Screen";
import { Loaded, Notice, Paged } from "../../components/states";
import { useMay } from "../../shell/session";
import { deliveryOf, headline, paceOf } from "../../text/describe";
import { count, exactTime, time, words } from "../../text/format";
import { Actions } from "./Actions";
import { ProgressChart } from "./ProgressChart";
import { Report } from "./Report";
import { Shards } from "./Shards";

const CALLS: Record<string, string> = {
  create: "Created",
  pause: "Told to pause",
  resume: "Told to resume",
  cancel: "Told to cancel",
  recall: "Told to recall",
  edit: "Edited",
  set: "Settings changed",
};

export function OneSend({ id }: { id: string }) {
  const [query, mayChange] = [useBroadcast(id, true), useMay("broadcast")];
  const send = query.data;
  return (
    <Screen
      title={send ? headline(send) : "Send"}
      above={
        <Link href="/sends">
          <ChevronLeft aria-hidden /> Sends
        </Link>
      }
      about={
        send && (
          <>
            <Badge state={send.state} /> Created {time(send.created_at)}
          </>
        )
      }
      actions={send && mayChange && <Actions send={send} />}
    >
      <Loaded query={query}>
        {(send) => (
          <>
            {send.error && <Notice tone="bad">This send failed: {send.error.detail}</Notice>}
            {isDue(send) && <Obstacle />}
            <Report send={send} />
            <div className="columns">
              <div className="stack">
                {send.progress && (
                  <ProgressChart
                    send={send}
                    progress={send.progress}
                    readAt={query.dataUpdatedAt}
                  />
                )}
                {send.progress && mayChange && <Shards send={send} />}
                {mayChange && <History send={send} />}
              </div>
              <Details send={send} />
            </div>
          </>
        )}
      </Loaded>
    </Screen>
  );
}

function isDue({ state, send_at, delivery }: Broadcast): boolean {
  if (state === "scheduled") return !send_at || Date.parse(send_at) <= Date.now();
  return ["planning", "sending"].includes(state) || (state === "live" && delivery === "on_read");
}

function Obstacle() {
  const { data } = useHealth();
  const isHeld = data && (!data.ok || data.pace?.limited_by === "brake");
  return isHeld && <Notice tone="warning">{paceOf(data)}</Notice>;
}

function Details({ send }: { send: Broadcast }) {
  const at = (time?: string | null) => time && exactTime(time);
  return (
    <Card title="Message">
      <div className="thread">
        <Bubble parts={send.parts} />
      </div>
      <dl className="facts">
        <Fact label="To">
          <AudienceInWords audience={send.audience} />
        </Fact>
        <Fact label="From">{send.sender_id}</Fact>
        <Fact label="Delivery">{deliveryOf(send)}</Fact>
        <Fact label="Category">{send.category}</Fact>
        <Fact label="Label">{send.biz_code}</Fact>
        <Fact label="Priority">{words(send.priority)}</Fact>
        <Fact label="Rate">{send.rate && `${count(send.rate)} a second`}</Fact>
        <Fact label="Starts">{at(send.send_at)}</Fact>
        <Fact label="Expires">{at(send.expires_at)}</Fact>
        <Fact label="Edited">{at(send.edited_at)}</Fact>
        <Fact label="Finished">{at(send.finished_at)}</Fact>
        <Fact label="Id">
          <code>{send.id}</code>
        </Fact>
      </dl>
    </Card>
  );
}

function History({ send: { id, state } }: { send: Broadcast }) {
  const pages = usePages(["history", id, state], (cursor) =>
    body(api.GET("/v1/broadcasts/{id}/history", { params: { path: { id }, query: { cursor } } })),
  );
  return (
    <Card title="History" isFlush>
      <Paged pages={pages} empty="Nothing was recorded for this send.">
        {(entries) => (
          <ol className="rows">
            {entries.map(({ at, action, by }) => (
              <li key={at + action}>
                <span className="grow">
                  {CALLS[action] ?? <Badge state={action} />}
                  {by && <span className="muted"> by {by}</span>}
                </span>
                <small>{exactTime(at)}</small>
              </li>
            ))}
          </ol>
        )}
      </Paged>
    </Card>
  );
}
