// A conversation as plain text, for a ticket.

import { exactTime } from "../../text/format";
import {
  answeredBy,
  groupChangeOf,
  headingOf,
  type Message,
  messagesById,
  reactionsOf,
} from "../../text/messages";

export const WHAT_IS_MISSING =
  "Messages that were unsent, recalled, or deleted by this user are not shown.";

export function peerOf(peer: string, messages: Message[]): string {
  return `${messages[0]?.group ? "group" : "user"} ${peer}`;
}

/** Each line of a message is indented, so that none can pass for another message's heading. */
function textOf(message: Message, known: Map<string, Message>): string {
  const change = groupChangeOf(message);
  if (change) return `${change} · ${exactTime(message.sent_at)}`;
  const lines = [
    answeredBy(message, known),
    ...message.parts.flatMap(({ title, text, url, image_url, data }) => [
      title,
      text,
      url,
      image_url && `Picture: ${image_url}`,
      data != null && `Data: ${JSON.stringify(data)}`,
    ]),
    ...reactionsOf(message).map(({ reaction, users }) => `${reaction} from ${users.join(", ")}`),
  ];
  return `${headingOf(message)}\n${lines.filter(Boolean).join("\n").replace(/^/gm, "    ")}`;
}

/** `messages` are oldest first. */
export function transcriptText(
  user: string,
  peer: string,
  messages: Message[],
  hasOlder: boolean,
): string {
  const heading = [
    `The conversation of user ${user} with ${peerOf(peer, messages)}, oldest first.`,
    WHAT_IS_MISSING,
    hasOlder && "Older messages are left out.",
  ];
  const known = messagesById(messages);
  return [
    heading.filter(Boolean).join("\n"),
    ...messages.map((message) => textOf(message, known)),
  ].join("\n\n");
}
