import { useMutation } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import type { Schemas } from "../../api/client";
import { Check, Field, Input, Select } from "../../components/fields";
import { Card } from "../../components/Screen";
import { Notice } from "../../components/states";
import { counted, people, percent } from "../../text/format";
import { type Choices, type Column, columnsOf, upload } from "./file";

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
  const [share, setShare] = useState(0);
  const { mutate, reset, isPending, data, error } = useMutation({
    mutationFn: (file: File) => upload(file, choices, setShare),
    onMutate: () => setShare(0),
    onSuccess() {
      setChosen(undefined);
      form.current?.reset();
    },
  });
  useEffect(() => {
    const warn = (event: Event) => isPending && event.preventDefault();
    addEventListener("beforeunload", warn);
    return () => removeEventListener("beforeunload", warn);
  }, [isPending]);

  async function choose(file: File | undefined) {
    reset();
    setChoices({ ...BLANK, name: file?.name.replace(/(\.\w{2,3})+$/, "") ?? "" });
    setChosen(file && { file, columns: await columnsOf(file) });
  }

  return (
    <form
      ref={form}
      onSubmit={(event) => {
        event.preventDefault();
        if (chosen && !isPending) mutate(chosen.file);
      }}
    >
      <Card title="Upload a list">
        <Field
          label="File"
          hint="A CSV file with a column of user ids, as a spreadsheet or a database saves it. It may be packed with gzip."
        >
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
        {data && <Outcome list={data} />}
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
  const label = ({ number, heading, examples }: Column) =>
    `${heading ?? `Column ${number}`} (${examples.join(", ").slice(0, 40)})`;
  const keepable = columns.flatMap(({ number, heading }) =>
    heading && String(number) !== idColumn ? [heading] : [],
  );
  const id = {
    label: "Column of user ids",
    value: idColumn,
    onChange: (idColumn: string) => onChange({ idColumn }),
  };
  return (
    <>
      <div className="pairs">
        <Input label="Name" value={name} onChange={(name) => onChange({ name })} />
        {columns.length > 0 ? (
          <Select
            {...id}
            choices={[
              ["", "user_id, or the only one"],
              ...columns.map((it) => [String(it.number), label(it)] as const),
            ]}
          />
        ) : (
          <Input {...id} placeholder="user_id, or the only one" />
        )}
      </div>
      {columns.length > 1 && keepable.length > 0 && (
        <fieldset className="row">
          <legend>Keep as personal values</legend>
          {[...new Set(keepable)].map((heading) => (
            <Check
              key={heading}
              label={heading}
              value={kept.includes(heading)}
              onChange={(isOn) =>
                onChange({ kept: isOn ? [...kept, heading] : kept.filter((it) => it !== heading) })
              }
            />
          ))}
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
