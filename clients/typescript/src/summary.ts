// A conversation's unread count and settings, and how an item changes them.
//
// A summary from the server has no cursor, so the stream may go on to give items that it already
// includes. Where that could matter, the item makes the summary doubtful, and it is read again.

import { type Item, isGroupChange, positionOf } from "./messages.js";
import type { Conversation, Schemas } from "./types.js";

export interface Summary
  extends Pick<Conversation, "group" | "folder" | "muted" | "pinned" | "unread"> {
  readonly seen_message_id: string | undefined;
  /** The position of the latest message that `unread` accounts for. */
  readonly countedUpTo: string;
  readonly isDoubtful: boolean;
}

export const EMPTY_SUMMARY: Summary = {
  group: false,
  folder: "inbox",
  muted: false,
  pinned: false,
  unread: 0,
  seen_message_id: undefined,
  countedUpTo: "",
  isDoubtful: false,
};

export function summaryOf(details: Schemas["ConversationDetails"]): Summary {
  return {
    group: details.group ?? false,
    folder: details.folder,
    muted: details.muted,
    pinned: details.pinned,
    unread: details.unread,
    seen_message_id: details.seen_message_id ?? undefined,
    countedUpTo: details.last_message ? positionOf(details.last_message) : "",
    isDoubtful: false,
  };
}

export function summaryAfter(summary: Summary, item: Item, userId: string): Summary {
  switch (item.kind) {
    case "message": {
      const isIncoming = item.sender_id !== userId && !isGroupChange(item);
      const position = positionOf(item);
      if (position <= summary.countedUpTo) {
        return isIncoming ? { ...summary, isDoubtful: true } : summary;
      }
      return {
        ...summary,
        group: item.group ?? summary.group,
        unread: summary.unread + Number(isIncoming),
        countedUpTo: position,
      };
    }
    case "recall":
      // The item does not say whether the message was unread, nor which one is now the last.
      return { ...summary, isDoubtful: true };
    case "read":
      // What is left may include a message to all users that the stream has yet to give.
      return { ...summary, unread: item.unread, isDoubtful: summary.isDoubtful || item.unread > 0 };
    case "clear":
      return { ...summary, unread: 0 };
    case "settings":
      return { ...summary, muted: item.muted, pinned: item.pinned, folder: item.folder };
    case "seen":
      return { ...summary, seen_message_id: item.message_id };
    case "edit":
      return summary;
  }
}
