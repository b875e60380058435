import { Pencil, Plus } from "lucide-react";
import { useState } from "react";
import { api, body } from "../../api/client";
import { useCategories } from "../../api/queries";
import { Confirm } from "../../components/Confirm";
import { Input, NAME } from "../../components/fields";
import { Card } from "../../components/Screen";
import { Paged } from "../../components/states";
import { capOf } from "../../text/describe";

type Cap = { category: string; messages: string; per: string };

function save({ category, messages, per }: Cap) {
  const cap = messages ? { messages: Number(messages), per } : null;
  return body(
    api.PUT("/v1/categories/{category}", { params: { path: { category } }, body: { cap } }),
  );
}

export function Categories() {
  const [categories, [cap, setCap]] = [useCategories(), useState<Cap>()];
  const add = (
    <button
      type="button"
      className="small"
      onClick={() => setCap({ category: "", messages: "2", per: "7d" })}
    >
      <Plus aria-hidden /> Add a cap
    </button>
  );
  return (
    <Card title="Categories" actions={add} isFlush>
      <Paged
        pages={categories}
        empty="No category has a cap. A cap limits how many such messages anyone gets."
      >
        {(items) => (
          <ul className="rows">
            {items.map(({ category, cap }) => (
              <li key={category}>
                <div className="grow">
                  <strong>{category}</strong>
                  <small>{capOf(cap)}</small>
                </div>
                <button
                  type="button"
                  className="icon"
                  aria-label={`Change the cap of ${category}`}
                  onClick={() =>
                    setCap({
                      category,
                      messages: String(cap?.messages ?? ""),
                      per: cap?.per ?? "7d",
                    })
                  }
                >
                  <Pencil aria-hidden />
                </button>
              </li>
            ))}
          </ul>
        )}
      </Paged>
      {cap && (
        <Confirm
          title="Cap a category"
          verb="Save"
          action={() => save(cap)}
          onClose={() => setCap(undefined)}
        >
          <p>It also applies to sends that are under way.</p>
          <Input
            label="Category"
            {...NAME}
            required
            value={cap.category}
            onChange={(category) => setCap({ ...cap, category })}
          />
          <div className="pairs">
            <Input
              label="At most"
              type="number"
              min={1}
              max={100}
              hint="Messages for one person. Empty lifts the cap."
              value={cap.messages}
              onChange={(messages) => setCap({ ...cap, messages })}
            />
            <Input
              label="In any"
              required
              hint="Such as 24h or 7d."
              value={cap.per}
              onChange={(per) => setCap({ ...cap, per })}
            />
          </div>
        </Confirm>
      )}
    </Card>
  );
}
