import { Link } from "wouter";
import { api, body, type Schemas } from "../../api/client";
import { usePages } from "../../api/queries";
import { Badge } from "../../components/progress";
import { time } from "../../text/format";
import { summaryOf } from "../../text/messages";

export type AbuseReport = Schemas["AbuseReport"];
type Filter = { state?: "open" | "resolved"; user_id?: string };

export function useReports(filter: Filter) {
  return usePages(["reports", filter], (cursor) =>
    body(api.GET("/v1/reports", { params: { query: { ...filter, cursor, limit: 30 } } })),
  );
}

export function StateBadge({ state }: Pick<AbuseReport, "state">) {
  return state === "open" ? (
    <Badge label="Open" tone="warning" />
  ) : (
    <Badge label="Resolved" tone="good" />
  );
}

export function ReportRows({ reports }: { reports: AbuseReport[] }) {
  return (
    <ul className="rows">
      {reports.map(({ id, state, reason, user_id, reporter_id, created_at, messages }) => (
        <li key={id}>
          <div className="grow what">
            <Link href={`/reports/${id}`} className="cover">
              User {user_id}: <bdi>{reason}</bdi>
            </Link>
            <small dir="auto">{summaryOf({ parts: messages.at(-1)?.parts ?? [] })}</small>
            <small>
              Reported by {reporter_id} · {time(created_at)}
            </small>
          </div>
          <StateBadge state={state} />
        </li>
      ))}
    </ul>
  );
}
