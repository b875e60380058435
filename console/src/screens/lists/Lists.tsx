import { Trash2 } from "lucide-react";
import { useState } from "react";
import { api, byId, type Schemas, succeeded } from "../../api/client";
import { useLists } from "../../api/queries";
import { Confirm } from "../../components/Confirm";
import { Card, Screen } from "../../components/Screen";
import { Paged } from "../../components/states";
import { people, time } from "../../text/format";
import { Categories } from "./Categories";
import { Upload } from "./Upload";

export function Lists() {
  const [lists, [doomed, setDoomed]] = [useLists(), useState<Schemas["List"]>()];
  return (
    <Screen title="Lists and categories">
      <div className="columns">
        <div className="stack">
          <Upload />
          <Card title="Lists" isFlush>
            <Paged pages={lists} empty="No list has been uploaded yet.">
              {(items) => (
                <ul className="rows">
                  {items.map((list) => (
                    <li key={list.id}>
                      <div className="grow">
                        <strong dir="auto">{list.name ?? "Unnamed list"}</strong>
                        <small>
                          {[
                            people(list.size),
                            time(list.created_at),
                            ...list.fields.map((it) => `{{${it}}}`),
                          ].join(" · ")}
                        </small>
                      </div>
                      <button
                        type="button"
                        className="icon"
                        aria-label={`Delete ${list.name ?? list.id}`}
                        onClick={() => setDoomed(list)}
                      >
                        <Trash2 aria-hidden />
                      </button>
                    </li>
                  ))}
                </ul>
              )}
            </Paged>
          </Card>
        </div>
        <Categories />
      </div>
      {doomed && (
        <Confirm
          title="Delete this list?"
          verb="Delete the list"
          isDangerous
          action={() => succeeded(api.DELETE("/v1/lists/{id}", byId(doomed.id)))}
          onClose={() => setDoomed(undefined)}
        >
          <p>
            No new send can use “{doomed.name ?? doomed.id}”, with its {people(doomed.size)}. What
            was sent to them stays.
          </p>
        </Confirm>
      )}
    </Screen>
  );
}
