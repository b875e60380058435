import { useSearchParams } from "wouter";
import { Select } from "../../components/fields";
import { Card, Screen } from "../../components/Screen";
import { Paged } from "../../components/states";
import { ReportRows, useReports } from "./ReportRows";

const STATES = [
  ["open", "Open"],
  ["resolved", "Resolved"],
] as const;

export function Reports() {
  const [search, setSearch] = useSearchParams();
  const state = search.get("state") === "resolved" ? "resolved" : "open";
  const pages = useReports({ state });
  return (
    <Screen
      title="Reports"
      about="What users have reported, newest first."
      actions={
        <Select
          label="Show"
          choices={STATES}
          value={state}
          onChange={(state) => setSearch({ state }, { replace: true })}
        />
      }
    >
      <Card title={state === "open" ? "Queue" : "Resolved in the last 90 days"} isFlush>
        <Paged pages={pages} empty={`There are no ${state} reports.`}>
          {(reports) => <ReportRows reports={reports} />}
        </Paged>
      </Card>
    </Screen>
  );
}
