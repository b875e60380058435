import { useQuery } from "@tanstack/react-query";
import { Plus } from "lucide-react";
import { useState } from "react";
import { Link, useSearchParams } from "wouter";
import { api, type Broadcast, body, type Schemas } from "../../api/client";
import { isUnfinished, LIVE_MS, SLOW_MS } from "../../api/queries";
import { Input, Select, USER_ID } from "../../components/fields";
import { Badge, Bar } from "../../components/progress";
import { Card, Screen } from "../../components/Screen";
import { Empty, Loaded } from "../../components/states";
import { useMay } from "../../shell/session";
import { deliveryOf, headline } from "../../text/describe";
import { count, percent, time, words } from "../../text/format";
import { Pace } from "./Pace";

const PAGE = 20;
const STATES: Schemas["StateInput"][] = [
  "scheduled",
  "planning",
  "sending",
  "paused",
  "live",
  "completed",
  "cancelled",
  "expired",
  "recalled",
  "failed",
];

export function Sends() {
  const [search, setSearch] = useSearchParams();
  const param = (name: string) => search.get(name) || undefined;
  const query = {
    state: STATES.find((state) => state === param("state")),
    sender_id: param("sender"),
    biz_code: param("label"),
    cursor: param("cursor"),
    limit: PAGE,
  };
  const sends = useQuery({
    queryKey: ["broadcasts", query],
    queryFn: () => body(api.GET("/v1/broadcasts", { params: { query } })),
    refetchInterval: ({ state }) => (state.data?.items.some(isUnfinished) ? LIVE_MS : SLOW_MS),
  });
  const go = (changes: Record<string, string>) => {
    const all = Object.entries({ ...Object.fromEntries(search), cursor: "", ...changes });
    setSearch(all.filter(([, value]) => value));
  };
  const isFiltered = query.state || query.sender_id || query.biz_code;
  const compose = (
    <Link className="button primary" href="/compose">
      <Plus aria-hidden /> New send
    </Link>
  );
  return (
    <Screen title="Sends" actions={useMay("broadcast") && compose}>
      <Pace />
      <Card title="Broadcasts" isFlush>
        <Filters key={`${query.sender_id} ${query.biz_code}`} search={search} onChange={go} />
        <Loaded query={sends}>
          {({ items, next_cursor }) => (
            <>
              {items.length === 0 && (
                <Empty>
                  {isFiltered ? "No send matches these filters." : "Nothing has been sent yet."}
                </Empty>
              )}
              <ul className="rows">
                {items.map((send) => (
                  <Row key={send.id} send={send} />
                ))}
              </ul>
              {(next_cursor || query.cursor) && (
                <footer className="row pager">
                  <button type="button" disabled={!query.cursor} onClick={() => go({})}>
                    Newest
                  </button>
                  <button
                    type="button"
                    disabled={!next_cursor}
                    onClick={() => go({ cursor: next_cursor ?? "" })}
                  >
                    Older
                  </button>
                </footer>
              )}
            </>
          )}
        </Loaded>
      </Card>
    </Screen>
  );
}

function Filters({
  search,
  onChange,
}: {
  search: URLSearchParams;
  onChange: (changes: Record<string, string>) => void;
}) {
  const [sender, setSender] = useState(search.get("sender") ?? "");
  const [label, setLabel] = useState(search.get("label") ?? "");
  return (
    <form
      className="filters"
      onSubmit={(event) => {
        event.preventDefault();
        onChange({ sender, label });
      }}
    >
      <Select
        label="State"
        value={search.get("state") ?? ""}
        choices={[["", "Any"], ...STATES.map((it) => [it, words(it)] as const)]}
        onChange={(state) => onChange({ state })}
      />
      <Input label="Sender" {...USER_ID} placeholder="Any" value={sender} onChange={setSender} />
      <Input label="Label" placeholder="Any" value={label} onChange={setLabel} />
      <button type="submit">Filter</button>
    </form>
  );
}

function Row({ send }: { send: Broadcast }) {
  const { progress, stats } = send;
  const about = [`From ${send.sender_id}`, deliveryOf(send), send.category, send.biz_code];
  return (
    <li className="send">
      <div className="what">
        <Link href={`/sends/${send.id}`} className="cover" dir="auto">
          {headline(send)}
        </Link>
        <small>{about.filter(Boolean).join(" · ")}</small>
      </div>
      <div>
        <Badge state={send.state} />
      </div>
      <div className="how-far">
        {progress && <Bar progress={progress} />}
        <small>
          {progress && `${count(progress.delivered)} of ${count(progress.targeted)}`}
          {progress && !!stats?.read && ` · ${percent(stats.read, progress.delivered)} read`}
          {!progress &&
            send.state === "scheduled" &&
            send.send_at &&
            `Starts ${time(send.send_at)}`}
        </small>
      </div>
      <small className="when">{time(send.created_at)}</small>
    </li>
  );
}
