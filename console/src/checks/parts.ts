// The checks of a message's text, which Compose and Edit share.

import type { Schemas } from "../api/client";
import type { Problems } from "./problems";

export type Part = Schemas["PartInput"];
export type Text = "title" | "text" | "url" | "image_url";

/** Each type's fields. It requires the first. */
export const FIELDS: Record<Part["type"], Text[]> = {
  text: ["text"],
  picture: ["image_url", "text"],
  link: ["url", "title"],
  rich: ["title", "text", "url", "image_url"],
  group_invite: ["text", "url"],
  subscribe: ["text", "url"],
  official: ["text", "url"],
  official_recommended: ["text", "url"],
  custom: [],
  group_change: [],
};

const IN_BRACES = /([{｛]+)\s*([A-Za-z][\w -]{0,40}?)\s*[}｝]+/g;

/** `First Name` and `firstName` as `first_name`. */
function nameOf(typed: string): string {
  return typed
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .replace(/[ -]+/g, "_")
    .toLowerCase();
}

function textsOf(part: Part): string[] {
  return FIELDS[part.type].map((field) => part[field] ?? "");
}

export function placeholdersIn(parts: Part[]): string[] {
  const found = parts.flatMap(textsOf).flatMap((text) => [...text.matchAll(IN_BRACES)]);
  return [
    ...new Set(
      found.filter(([, braces]) => braces === "{{").map(([, , name = ""]) => nameOf(name)),
    ),
  ];
}

export type Values = {
  /** The placeholders that have a value and a default, or null if the send has no personal values. */
  usable: string[] | null;
  /** What to do about one that has none. */
  advice: (name: string) => string;
  /** What the message said before. Braces in it were meant. */
  earlier?: Part[];
};

function braceProblem(text: string, { usable, advice, earlier = [] }: Values): string | undefined {
  for (const [typed, braces, inside = ""] of text.matchAll(IN_BRACES)) {
    const name = nameOf(inside);
    if (earlier.flatMap(textsOf).some((old) => old.includes(typed))) continue;
    if (!usable?.includes(name)) return `People would see ${typed} as it is. ${advice(name)}`;
    if (braces !== "{{") return `${typed} is not a placeholder. Write {{${name}}}.`;
  }
}

function textProblem(part: Part, field: Text, values: Values): string | undefined {
  const text = part[field] ?? "";
  if (!text.trim())
    return field === FIELDS[part.type][0]
      ? "Write something here."
      : text
        ? "This has only spaces."
        : undefined;
  const isAddress = /^([a-z][a-z0-9+-]*:(?!\d)|\{\{)\S*$/i.test(text.replace(IN_BRACES, "{{}}"));
  if (field.endsWith("url") && !isAddress)
    return "Write the whole address with no spaces, as in https://example.com/sale.";
  return braceProblem(text, values);
}

/** `name` is what the form calls these parts. */
export function partProblems(name: string, parts: Part[], values: Values): Problems {
  const found = parts.flatMap((part, index) =>
    FIELDS[part.type].flatMap((field) => {
      const problem = textProblem(part, field, values);
      return problem ? [[`${name}[${index}].${field}`, problem]] : [];
    }),
  );
  return Object.fromEntries(found);
}
