import { useId } from "react";
import { useCategories } from "../../api/queries";
import { choicesOf, Input, NAME, RATE, Select } from "../../components/fields";
import { Card } from "../../components/Screen";
import { capOf } from "../../text/describe";
import type { Editing } from "./draft";

const DELIVERIES = choicesOf({ immediate: "Immediately", on_read: "As people open the app" });
const PRIORITIES = choicesOf({ low: "Low", normal: "Normal", high: "High" });
const ZONES = ["UTC", ...Intl.supportedValuesOf("timeZone")];

export function Delivery({ draft, change }: Editing) {
  const [categories, suggestions] = [useCategories().data ?? [], useId()];
  const cap = categories.find((it) => it.category === draft.category)?.cap;
  const isImmediate = draft.delivery === "immediate";
  const zones = [...new Set([draft.zone, ...ZONES])]
    .sort()
    .map((zone) => [zone, zone.replaceAll("_", " ")] as const);
  return (
    <Card title="Delivery">
      <div className="pairs">
        {!draft.isToAll && (
          <>
            <Select
              label="Deliver"
              hint={
                isImmediate
                  ? "Each recipient gets a push hint."
                  : "No push hints. Until its expiry, or for 7 days."
              }
              choices={DELIVERIES}
              value={draft.delivery}
              onChange={(delivery) => change({ delivery })}
            />
            <Input
              label="Category"
              {...NAME}
              list={suggestions}
              hint={cap ? `${capOf(cap)}.` : "People can opt out of a category."}
              value={draft.category}
              onChange={(category) => change({ category })}
            />
            <datalist id={suggestions}>
              {categories.map(({ category }) => (
                <option key={category} value={category} />
              ))}
            </datalist>
          </>
        )}
        {!draft.isToAll && isImmediate && (
          <>
            <Input
              label="Recipients a second"
              {...RATE}
              value={draft.rate}
              onChange={(rate) => change({ rate })}
            />
            <Select
              label="Priority"
              choices={PRIORITIES}
              value={draft.priority}
              onChange={(priority) => change({ priority })}
            />
          </>
        )}
        <Input
          label="Start"
          type="datetime-local"
          hint="Leave it empty to send now."
          value={draft.start}
          onChange={(start) => change({ start })}
        />
        <Input
          label="Expiry"
          type="datetime-local"
          hint={
            draft.isToAll
              ? "It then goes from every inbox. Empty means 7 days."
              : "Nobody gets it after this."
          }
          value={draft.expiry}
          onChange={(expiry) => change({ expiry })}
        />
        <Select
          label="Time zone"
          choices={zones}
          value={draft.zone}
          onChange={(zone) => change({ zone })}
        />
        <Input
          label="Label"
          hint="Your own name for it, to filter by."
          value={draft.label}
          onChange={(label) => change({ label })}
        />
      </div>
    </Card>
  );
}
