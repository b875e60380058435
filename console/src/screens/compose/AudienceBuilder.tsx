import { Minus, Plus, Trash2 } from "lucide-react";
import { api, body } from "../../api/client";
import { useLists, usePages } from "../../api/queries";
import { Check, choicesOf, Input, Select, USER_ID } from "../../components/fields";
import { Card } from "../../components/Screen";
import { Failed } from "../../components/states";
import { headline, sizeOfList } from "../../text/describe";
import { people, time } from "../../text/format";
import { Choice, type Control } from "./Choice";
import { audienceOf, type Editing, SOURCES, type Source } from "./draft";
import { useCount } from "./useCount";

const PERCENT = { type: "number", min: 0, max: 100, required: true };

export function AudienceBuilder({ draft, change }: Editing) {
  const { isToAll, included, excluded, sample } = draft;
  const audience = audienceOf(draft);
  const { data: size, error } = useCount(audience);
  const blank: Source = { kind: "list", value: "" };
  const total = isToAll
    ? "Every user"
    : size !== undefined
      ? people(size)
      : audience && !error
        ? "Counting…"
        : "";
  return (
    <Card
      title="Audience"
      actions={
        <output className="total" aria-label="Audience size">
          {total}
        </output>
      }
    >
      <Check
        label="Every user, until the message expires"
        value={isToAll}
        onChange={(isToAll) => change({ isToAll })}
      />
      {!isToAll && (
        <>
          <Sources
            verb="Include"
            sources={included}
            least={1}
            onChange={(included) => change({ included })}
          />
          <Sources
            verb="Leave out"
            sources={excluded}
            least={0}
            onChange={(excluded) => change({ excluded })}
          />
          <div className="row">
            <button
              type="button"
              className="small"
              onClick={() => change({ included: [...included, blank] })}
            >
              <Plus aria-hidden /> Include more
            </button>
            <button
              type="button"
              className="small"
              onClick={() => change({ excluded: [...excluded, blank] })}
            >
              <Minus aria-hidden /> Leave some out
            </button>
          </div>
          <Check
            label="Only a sample of them"
            value={!!sample}
            onChange={(isOn) =>
              change({ sample: isOn ? { from: "0", to: "10", seed: "test" } : null })
            }
          />
          {sample && (
            <div className="pairs">
              <Input
                label="From %"
                {...PERCENT}
                value={sample.from}
                onChange={(from) => change({ sample: { ...sample, from } })}
              />
              <Input
                label="To %"
                {...PERCENT}
                value={sample.to}
                onChange={(to) => change({ sample: { ...sample, to } })}
              />
              <Input
                label="Seed"
                required
                hint="With one seed, 0 to 10 and 10 to 20 share nobody."
                value={sample.seed}
                onChange={(seed) => change({ sample: { ...sample, seed } })}
              />
            </div>
          )}
        </>
      )}
      <Failed error={error} />
    </Card>
  );
}

type SourcesProps = {
  verb: string;
  sources: Source[];
  least: number;
  onChange: (sources: Source[]) => void;
};

function Sources({ verb, sources, least, onChange }: SourcesProps) {
  return sources.map(({ kind, value }, index) => {
    const control = {
      value,
      onChange: (value: string) => onChange(sources.with(index, { kind, value })),
    };
    return (
      // biome-ignore lint/suspicious/noArrayIndexKey: sources have no ids, and every field is controlled
      <fieldset key={index} className="box pairs">
        <legend>{verb}</legend>
        <Select
          label="Who"
          value={kind}
          choices={choicesOf(SOURCES)}
          onChange={(kind) => onChange(sources.with(index, { kind, value: "" }))}
        />
        {kind === "list" ? (
          <ListChoice {...control} />
        ) : kind === "followers_of" ? (
          <Input label="Account" {...USER_ID} required {...control} />
        ) : kind === "users" ? (
          <Input label="User ids" required placeholder="7, 8, 9" {...control} />
        ) : (
          <SendChoice {...control} />
        )}
        {sources.length > least && (
          <button
            type="button"
            className="icon corner"
            aria-label="Remove"
            onClick={() => onChange(sources.toSpliced(index, 1))}
          >
            <Trash2 aria-hidden />
          </button>
        )}
      </fieldset>
    );
  });
}

function ListChoice(control: Control) {
  return <Choice label="List" pages={useLists()} name={sizeOfList} {...control} />;
}

function SendChoice(control: Control) {
  const pages = usePages(["earlier sends"], (cursor) =>
    body(api.GET("/v1/broadcasts", { params: { query: { cursor } } })),
  );
  return (
    <Choice
      label="Send"
      pages={pages}
      name={(send) => `${headline(send).slice(0, 50)} (${time(send.created_at)})`}
      {...control}
    />
  );
}
