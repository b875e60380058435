// A send that is being written, and the request that it makes.

import { Temporal } from "temporal-polyfill";
import type { Schemas } from "../../api/client";

export const SOURCES = {
  list: "A list",
  followers_of: "An account's followers",
  users: "Chosen users",
  recipients_of: "Those who received a send",
  readers_of: "Those who read a send",
  clickers_of: "Those who clicked a send",
  targeted_by: "Those targeted by a send",
};

export type Source = { kind: keyof typeof SOURCES; value: string };

export type Draft = {
  /** The request's idempotency key. It lasts as long as the draft, so no retry or second tab sends it twice. */
  key: string;
  /** Keys are scoped to the sender, so an attempt from another one is looked up before the next. */
  lastTriedFrom: string;
  sender: string;
  parts: Schemas["PartInput"][];
  isToAll: boolean;
  included: Source[];
  excluded: Source[];
  sample: { from: string; to: string; seed: string } | null;
  valuesList: string;
  defaults: Record<string, string>;
  category: string;
  label: string;
  delivery: Schemas["DeliveryInput"];
  priority: Schemas["PriorityInput"];
  rate: string;
  /** These two are times on the clock in `zone`. */
  start: string;
  expiry: string;
  zone: string;
  testUser: string;
};

export type Editing = { draft: Draft; change: (changes: Partial<Draft>) => void };

export function newKey(): string {
  // `randomUUID` exists only on HTTPS and localhost.
  return `console-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;
}

export function blankDraft(): Draft {
  return {
    key: newKey(),
    lastTriedFrom: "",
    sender: "",
    parts: [{ type: "text" }],
    isToAll: false,
    included: [{ kind: "list", value: "" }],
    excluded: [],
    sample: null,
    valuesList: "",
    defaults: {},
    category: "",
    label: "",
    delivery: "immediate",
    priority: "normal",
    rate: "",
    start: "",
    expiry: "",
    zone: Temporal.Now.timeZoneId(),
    testUser: "",
  };
}

function audienceOfSource({ kind, value }: Source): Schemas["Audience"] {
  return kind === "users"
    ? { users: value.split(/[\s,;]+/).filter(Boolean) }
    : { [kind]: value.trim() };
}

/** Null until every source is filled in: a blank exclusion must not pass for none. */
export function audienceOf({
  isToAll,
  included,
  excluded,
  sample,
}: Draft): Schemas["Audience"] | null {
  if (isToAll) return { all: true };
  if ([...included, ...excluded].some(({ value }) => !value.trim())) return null;
  const sources = included.map(audienceOfSource);
  const all = sources.length > 1 ? { union: sources } : sources[0];
  if (!all) return null;
  const of = excluded.length > 0 ? { difference: [all, ...excluded.map(audienceOfSource)] } : all;
  return sample
    ? { sample: { of, from: Number(sample.from), to: Number(sample.to), seed: sample.seed } }
    : of;
}

export function personalizeOf({
  isToAll,
  valuesList,
  defaults,
}: Draft): Schemas["PersonalizeInput"] | null {
  return valuesList && !isToAll ? { list: valuesList, defaults } : null;
}

/** Null for a time that the clocks there skip or show twice, and for a blank. */
export function instantOf(local: string, zone: string): string | null {
  try {
    return Temporal.PlainDateTime.from(local)
      .toZonedDateTime(zone, { disambiguation: "reject" })
      .toInstant()
      .toString();
  } catch {
    return null;
  }
}

/** The request, or what keeps the draft from being one. */
export function requestOf(draft: Draft): Schemas["BroadcastRequest"] | string {
  const { isToAll, zone } = draft;
  const [audience, send_at, expires_at] = [
    audienceOf(draft),
    instantOf(draft.start, zone),
    instantOf(draft.expiry, zone),
  ];
  if (!audience) return "Say who is to get it.";
  if ((draft.start && !send_at) || (draft.expiry && !expires_at)) {
    return `The clocks in ${zone} skip that time, or show it twice. Choose another.`;
  }
  if (send_at && Date.parse(send_at) < Date.now())
    return "The start has passed. Choose a later one, or clear it to send now.";
  const isPaced = !isToAll && draft.delivery === "immediate";
  return {
    sender_id: draft.sender,
    parts: draft.parts,
    audience,
    personalize: personalizeOf(draft),
    category: (!isToAll && draft.category) || null,
    biz_code: draft.label || null,
    delivery: isToAll ? null : draft.delivery,
    priority: isPaced ? draft.priority : null,
    rate: isPaced && draft.rate ? Number(draft.rate) : null,
    send_at,
    expires_at,
  };
}
