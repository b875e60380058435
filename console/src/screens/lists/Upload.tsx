import { useRef, useState } from "react";
import type { Schemas } from "../../api/client";
import { Check, Field, Input, NAME, Select } from "../../components/fields";
import { Card } from "../../components/Screen";
import { Notice } from "../../components/states";
import { counted, people, percent } from "../../text/format";
import { type Choices, type Column, columnsOf } from "./file";
import { setTransfer, transfer, useTransfer } from "./transfer";

const BLANK: Choices = { name: "", idColumn: "", kept: [], skipsBadRows: false };

/** The API's advice names query parameters, which here are the form's controls. */
function inOurWords(detail: string): string {
  if (/\?columns?=/.test(detail) && detail.includes("user_id"))
    return "It is not clear which column holds the user ids. Choose it above.";
  return detail.replace("?skip_invalid=true", "“Go past bad lines”");
}

export function Upload() {
  const form = useRef<HTMLFormElement>(null);
  const [chosen, setChosen] = useState<{ file: File; columns: Column[] }>();
  const [choices, setChoices] = useState(BLANK);
  const { share, list, error } = useTransfer();
  const isPending = share !== undefined;

  async function choose(file: File | undefined) {
    setTransfer({});
    setChoices({ ...BLANK, name: file?.name.replace(/(\.\w{2,3})+$/, "") ?? "" });
    setChosen(file && { file, columns: await columnsOf(file) });
  }

  return (
    <form
      ref={form}
      onSubmit={async (event) => {
        event.preventDefault();
        if (!chosen || isPending || !(await transfer(chosen.file, choices))) return;
        setChosen(undefined);
        form.current?.reset();
      }}
    >
      <Card title="Upload a list">
        <Field label="File" hint="A CSV file with a column of user ids, plain or packed with gzip.">
          {(wiring) => (
            <input
              {...wiring}
              type="file"
              required
              disabled={isPending}
              onChange={(event) => choose(event.target.files?.[0])}
            />
          )}
        </Field>
        {chosen && (
          <Options
            columns={chosen.columns}
            choices={choices}
            onChange={(changes) => setChoices({ ...choices, ...changes })}
          />
        )}
        {isPending && (
          <Field
            label={share < 1 ? `Uploading: ${percent(share, 1)}` : "Sorting and storing the list…"}
          >
            {(wiring) => <progress {...wiring} value={share < 1 ? share : undefined} />}
          </Field>
        )}
        {error && <Notice tone="bad">{inOurWords(error.message)}</Notice>}
        {list && <Outcome list={list} />}
        {chosen && (
          <footer className="row">
            <button type="submit" className="primary" disabled={isPending}>
              Upload
            </button>
          </footer>
        )}
      </Card>
    </form>
  );
}

function headingOf({ number, heading }: Column): string {
  return heading ?? `Column ${number}`;
}

/** A name to begin with, which the person can change. */
function fieldOf({ number, heading }: Column): string {
  const words = heading
    ?.normalize("NFD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .match(/[a-z][a-z0-9]*/g);
  return words?.join("_").slice(0, 32) ?? `column_${number}`;
}

type OptionsProps = {
  columns: Column[];
  choices: Choices;
  onChange: (changes: Partial<Choices>) => void;
};

function Options({
  columns,
  choices: { name, idColumn, kept, skipsBadRows },
  onChange,
}: OptionsProps) {
  const label = (column: Column) =>
    `${headingOf(column)} (${column.examples.join(", ").slice(0, 40)})`;
  const keepable = columns.filter(({ number }) => String(number) !== idColumn);
  const keep = (column: Column, field: string | null) => {
    const others = kept.filter(({ number }) => number !== column.number);
    onChange({ kept: field === null ? others : [...others, { number: column.number, field }] });
  };
  return (
    <>
      <div className="pairs">
        <Input label="Name" value={name} onChange={(name) => onChange({ name })} />
        <Select
          label="Column of user ids"
          value={idColumn}
          onChange={(idColumn) =>
            onChange({ idColumn, kept: kept.filter(({ number }) => String(number) !== idColumn) })
          }
          choices={[
            ["", "user_id, or the only one"],
            ...columns.map((it) => [String(it.number), label(it)] as const),
          ]}
        />
      </div>
      {columns.length > 1 && (
        <fieldset className="box pairs">
          <legend>Keep as personal values</legend>
          {keepable.map((column) => {
            const [heading, field] = [
              headingOf(column),
              kept.find(({ number }) => number === column.number)?.field,
            ];
            return (
              <div key={column.number} className="field">
                <Check
                  label={heading}
                  value={field !== undefined}
                  onChange={(isOn) => keep(column, isOn ? fieldOf(column) : null)}
                />
                {field !== undefined && (
                  <Input
                    label={`Placeholder for ${heading}`}
                    {...NAME}
                    required
                    value={field}
                    onChange={(field) => keep(column, field)}
                  />
                )}
              </div>
            );
          })}
        </fieldset>
      )}
      <Check
        label="Go past bad lines"
        value={skipsBadRows}
        onChange={(skipsBadRows) => onChange({ skipsBadRows })}
      />
    </>
  );
}

function Outcome({
  list: { size, duplicates, invalid, errors = [] },
}: {
  list: Schemas["UploadedList"];
}) {
  return (
    <Notice tone={invalid ? "warning" : "good"}>
      Uploaded {people(size)}
      {duplicates > 0 && `, without ${counted(duplicates, "repeat")}`}.
      {!!invalid &&
        ` Left out ${counted(invalid, "bad line")}${invalid > errors.length ? ", beginning with" : ""}:`}
      <ul>
        {errors.map(({ line, detail }) => (
          <li key={line}>
            Line {line}: {detail}
          </li>
        ))}
      </ul>
    </Notice>
  );
}
