// Facts about one message.

import type { Content, Message, PartInput, Schemas } from "./types.js";

/** The sync items that this release knows. */
export type Item = Exclude<Schemas["Item"], Schemas["UnknownItem"]>;

const KINDS = new Set(["message", "edit", "recall", "read", "clear", "settings", "seen"]);

export function isKnown(item: Schemas["Item"]): item is Item {
  return KINDS.has(item.kind);
}

/** A string that sorts as the server sorts messages. `Date` would lose the microseconds. */
export function positionOf({ sent_at, id }: Pick<Message, "sent_at" | "id">): string {
  return `${sent_at.replace("Z", "")} ${id}`;
}

export function isGroupChange(message: Message): boolean {
  return message.parts[0]?.type === "group_change";
}

export function partsOf(content: Content): PartInput[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : [...content];
}
