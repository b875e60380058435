import { Link } from "wouter";
import { useList, useLists } from "../../api/queries";
import { Input, Select } from "../../components/fields";
import { Card } from "../../components/Screen";
import { Failed } from "../../components/states";
import { sizeOfList } from "../../text/describe";
import { count } from "../../text/format";
import type { Editing } from "./draft";

export function PersonalValues({ draft: { valuesList, defaults }, change }: Editing) {
  const lists = useLists().data?.filter(({ fields }) => fields.length > 0) ?? [];
  const { data: list, error } = useList(valuesList);
  const setDefault = (field: string, value: string) => {
    const all = Object.entries({ ...defaults, [field]: value });
    change({ defaults: Object.fromEntries(all.filter(([, text]) => text)) });
  };
  return (
    <Card title="Personal values">
      <Select
        label="Take them from"
        hint={
          !list && (
            <>
              To greet people by name, <Link href="/lists">upload a list</Link> and keep that
              column.
            </>
          )
        }
        value={valuesList}
        choices={[["", "No list"], ...lists.map((it) => [it.id, sizeOfList(it)] as const)]}
        onChange={(valuesList) => change({ valuesList, defaults: {} })}
      />
      <Failed error={error} />
      {list && (
        <div className="pairs">
          {list.fields.map((field) => (
            <Input
              key={field}
              label={`Default for {{${field}}}`}
              hint={`For ${count(list.blanks[field] ?? 0)} with a blank, and anyone not on the list.`}
              value={Object.hasOwn(defaults, field) ? (defaults[field] ?? "") : ""}
              onChange={(value) => setDefault(field, value)}
            />
          ))}
        </div>
      )}
    </Card>
  );
}
