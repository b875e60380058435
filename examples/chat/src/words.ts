// How people, conversations, messages and times are put into words.

import type { Conversation, Part } from "@fanfare/client";
import { ANA, ANNOUNCEMENTS, BEN, CHLOE, SHOP } from "../people.js";

export type ShownPart = Pick<Part, "type" | "title" | "text" | "url" | "data">;

const NAMES = new Map([ANA, BEN, CHLOE, SHOP, ANNOUNCEMENTS].map(({ id, name }) => [id, name]));
const LIST = new Intl.ListFormat("en");

export function nameOf(userId: string): string {
  return NAMES.get(userId) ?? `User ${userId}`;
}

export function namesOf(userIds: readonly string[]): string {
  return LIST.format(userIds.map(nameOf));
}

export function titleOf({ group, details, peer_id }: Conversation): string {
  return group ? (details?.name ?? "Group") : nameOf(peer_id);
}

export function whoIsTyping(userIds: readonly string[]): string {
  return `${namesOf(userIds)} ${userIds.length === 1 ? "is" : "are"} typing`;
}

export function textOf(part: ShownPart): string {
  if (part.type !== "group_change") return part.text ?? part.url ?? "";
  return part.data?.change === "created" ? "The group was created" : "The group was changed";
}

export function summaryOf(parts: readonly ShownPart[]): string {
  return parts.map((part) => part.title ?? textOf(part)).join(" ") || "Attachment";
}

export function timeOf(timestamp: string): string {
  const time = new Date(timestamp);
  return time.toDateString() === new Date().toDateString()
    ? time.toLocaleTimeString([], { timeStyle: "short" })
    : time.toLocaleDateString([], { day: "numeric", month: "short" });
}
