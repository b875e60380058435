import { useQuery } from "@tanstack/react-query";
import { ChevronLeft } from "lucide-react";
import { Link } from "wouter";
import { api, body, byId } from "../../api/client";
import { SLOW_MS } from "../../api/queries";
import { Messages } from "../../components/Messages";
import { Card, Fact, Screen } from "../../components/Screen";
import { Empty, Loaded, Paged } from "../../components/states";
import { useMay } from "../../shell/session";
import { exactTime } from "../../text/format";
import { Account } from "../user/Account";
import { Resolve, Suspend } from "./Decisions";
import { type AbuseReport, ReportRows, StateBadge, useReports } from "./ReportRows";

export function OneReport({ id }: { id: string }) {
  const query = useQuery({
    queryKey: ["report", id],
    queryFn: () => body(api.GET("/v1/reports/{id}", byId(id))),
    // Another moderator may resolve it meanwhile.
    refetchInterval: SLOW_MS,
  });
  const { data } = query;
  return (
    <Screen
      title={data ? `Report of user ${data.user_id}` : "Report"}
      above={
        <Link href="/reports">
          <ChevronLeft aria-hidden /> Reports
        </Link>
      }
      actions={data?.state === "open" && <Resolve id={id} />}
    >
      <Loaded query={query}>
        {(report) => (
          <div className="columns">
            <Evidence report={report} />
            <div className="stack">
              <Details report={report} />
              <Account user={report.user_id}>
                <Suspend user={report.user_id} />
              </Account>
              <OtherReports report={report} />
            </div>
          </div>
        )}
      </Loaded>
    </Screen>
  );
}

function Evidence({ report: { reporter_id, messages, message_id } }: { report: AbuseReport }) {
  return (
    <Card title="Messages as they were reported">
      <div className="thread">
        <Messages user={reporter_id} messages={messages} reportedId={message_id} />
      </div>
    </Card>
  );
}

function Details({ report }: { report: AbuseReport }) {
  const { state, reason, note, resolution, created_at, resolved_at } = report;
  return (
    <Card title="Details" actions={<StateBadge state={state} />}>
      <dl className="facts">
        <Fact label="Reason">
          <bdi>{reason}</bdi>
        </Fact>
        <Fact label="Note">{note && <bdi>{note}</bdi>}</Fact>
        <Fact label="About">
          <User id={report.user_id} />
        </Fact>
        <Fact label="Reported by">
          <User id={report.reporter_id} />
        </Fact>
        <Fact label="Reported">{exactTime(created_at)}</Fact>
        <Fact label="Resolved">{resolved_at && exactTime(resolved_at)}</Fact>
        <Fact label="Resolution">{resolution && <bdi>{resolution}</bdi>}</Fact>
      </dl>
    </Card>
  );
}

/** A moderator's key need not open anyone's inbox. */
function User({ id }: { id: string }) {
  return useMay("read") ? <Link href={`/users/${id}`}>User {id}</Link> : `User ${id}`;
}

function OtherReports({ report }: { report: AbuseReport }) {
  const pages = useReports({ user_id: report.user_id });
  const none = "Nobody has reported them for anything else.";
  return (
    <Card title="Other reports of this user" isFlush>
      <Paged pages={pages} empty={none}>
        {(reports) => {
          const others = reports.filter(({ id }) => id !== report.id);
          return others.length > 0 ? <ReportRows reports={others} /> : <Empty>{none}</Empty>;
        }}
      </Paged>
    </Card>
  );
}
