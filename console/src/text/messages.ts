// What is said about a message, on the screen and in a saved transcript.

import type { Schemas } from "../api/client";
import { headline } from "./describe";
import { exactTime } from "./format";

export type Message = Schemas["MessageItem"];

type GroupChange = { change: string; user_ids: string[]; by: string | null };

export function headingOf({ sender_id, sent_at, edited_at }: Message): string {
  return `User ${sender_id} · ${exactTime(sent_at)}${edited_at ? ` · edited ${exactTime(edited_at)}` : ""}`;
}

/** Nothing, unless the message tells of a change to a group. Callers cannot send such a part. */
export function groupChangeOf({ parts: [part] }: Pick<Message, "parts">): string | undefined {
  if (part?.type !== "group_change") return undefined;
  const { change, user_ids, by } = part.data as unknown as GroupChange;
  const actor = by ? `User ${by}` : "The backend";
  const whom = user_ids.join(", ");
  const sentences: Record<string, string> = {
    created: `${actor} made the group, with ${whom}`,
    added: `${actor} added ${whom}`,
    left: `User ${whom} left`,
    removed: `${actor} removed ${whom}`,
    role: `${actor} changed the role of ${whom}`,
    details: `${actor} changed the group's details`,
    ended: `${actor} ended the group`,
  };
  return sentences[change] ?? `${actor} changed the group`;
}

export function summaryOf(message: Pick<Message, "parts">): string {
  return groupChangeOf(message) ?? headline(message);
}

/** A reply has only the id of what it answers, which may have been unsent or be on another page. */
export function answeredBy({ reply_to }: Message, known: Map<string, Message>): string | undefined {
  if (!reply_to) return undefined;
  const answered = known.get(reply_to);
  return answered
    ? `In reply to user ${answered.sender_id}: ${summaryOf(answered)}`
    : "In reply to a message that is not shown here";
}

export function messagesById(messages: Message[]): Map<string, Message> {
  return new Map(messages.map((message) => [message.id, message]));
}

/** Each reaction once, with who chose it. */
export function reactionsOf({ reactions }: Message): { reaction: string; users: string[] }[] {
  const grouped = Map.groupBy(reactions ?? [], ({ reaction }) => reaction);
  return [...grouped].map(([reaction, all]) => ({ reaction, users: all.map((it) => it.user_id) }));
}
