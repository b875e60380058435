// The API's values in words.

import type { Broadcast, Schemas } from "../api/client";
import { count, counted } from "./format";

export function headline({ parts }: { parts: Schemas["Part"][] }): string {
  const texts = parts.map((part) => part.title ?? part.text);
  return texts.find(Boolean) ?? parts[0]?.url ?? `A ${parts[0]?.type ?? "blank"} message`;
}

export function deliveryOf(broadcast: Broadcast): string {
  if (broadcast.audience.all === true) return "All users";
  return broadcast.delivery === "on_read" ? "On read" : "Immediate";
}

const LIMITS: Record<string, string> = {
  idle: "Nothing is due to go out.",
  brake: "The brake is on, so nothing goes out until it is released.",
  rate: "Sends are going at the rates that they were given.",
  ceiling: "Sends are going as fast as the ceiling allows.",
  chat: "Sends have slowed down to keep chat quick.",
  commits: "Sends have slowed down because the database is busy.",
  writers: "Sends are going as fast as the writers can write.",
};

/** Why sends are no faster, or do not move at all. */
export function paceOf(health: Schemas["Health"]): string {
  if (health.problems.length > 0) return health.problems.join(" ");
  const limit = health.pace?.limited_by;
  if (limit === "idle" && health.broadcasts_due)
    return "Audiences are being worked out, so nothing goes out yet.";
  return limit ? (LIMITS[limit] ?? `Sends are limited by ${limit}.`) : "The pace is not known yet.";
}

export function capOf(cap: Schemas["Cap"] | null | undefined): string {
  return cap ? `At most ${counted(cap.messages, "message")} in ${cap.per}` : "No cap";
}

export const FOLLOW_UPS = {
  recipients_of: "received",
  targeted_by: "were targeted by",
  readers_of: "read",
  clickers_of: "clicked",
} as const;

export function sizeOfList(list: Schemas["List"]): string {
  return `${list.name ?? "Unnamed list"} (${count(list.size)})`;
}
