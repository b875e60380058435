import { Link } from "wouter";
import { useList, useLists } from "../../api/queries";
import { Input } from "../../components/fields";
import { Card } from "../../components/Screen";
import { Failed } from "../../components/states";
import { sizeOfList } from "../../text/describe";
import { count } from "../../text/format";
import { Choice } from "./Choice";
import type { Editing } from "./draft";

export function PersonalValues({ draft: { valuesList, defaults }, change }: Editing) {
  const { data: list, error } = useList(valuesList);
  const isSet = (field: string) => Object.hasOwn(defaults, field);
  const setDefault = (field: string, value: string | null) => {
    const { [field]: _, ...others } = defaults;
    change({ defaults: value === null ? others : { ...others, [field]: value } });
  };
  return (
    <Card title="Personal values">
      <Choice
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
        none="No list"
        pages={useLists()}
        name={sizeOfList}
        suits={({ fields }) => fields.length > 0}
        onChange={(valuesList) => change({ valuesList, defaults: {} })}
      />
      <Failed error={error} />
      {list && (
        <div className="pairs">
          {list.fields.map((field) => (
            <Input
              key={field}
              label={`Default for {{${field}}}`}
              hint={
                <>
                  For blanks ({count(list.blanks[field] ?? 0)}), and anyone not on the list.{" "}
                  {!isSet(field) && (
                    <button type="button" className="link" onClick={() => setDefault(field, "")}>
                      Show nothing
                    </button>
                  )}
                </>
              }
              placeholder={isSet(field) ? "Nothing" : undefined}
              value={isSet(field) ? (defaults[field] ?? "") : ""}
              onChange={(value) => setDefault(field, value || null)}
            />
          ))}
        </div>
      )}
    </Card>
  );
}
