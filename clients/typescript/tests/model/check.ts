// Comparing a client with the model.

import assert from "node:assert/strict";
import type { Conversation, Inbox, Message } from "@fanfare/client";
import { eventually } from "../support/eventually.js";
import type { Model } from "./model.js";

export function textOf({ parts: [part] }: Message): string {
  return part?.text ?? `${part?.data?.change}`;
}

function shown(conversation: Conversation) {
  return {
    peer: conversation.peer_id,
    group: conversation.group,
    members: conversation.details?.members.map((member) => member.user_id).sort(),
    unread: conversation.unread,
    muted: conversation.muted,
    pinned: conversation.pinned,
    seen: conversation.seen_message_id,
    outgoing: conversation.outgoing.length,
    messages: conversation.messages.map((message) => ({
      id: message.id,
      text: textOf(message),
      sender: message.sender_id,
      replyTo: message.reply_to ?? undefined,
      reactions: (message.reactions ?? []).map(({ user_id, reaction }) => [user_id, reaction]),
    })),
  };
}

function expectedFolder(model: Model, inbox: Inbox, isRequests: boolean) {
  const listed = [...model.screen(inbox.userId)]
    .filter(([, { messages, isRequest }]) => messages.length > 0 && isRequest === isRequests)
    .sort(
      ([, first], [, second]) =>
        Number(second.pinned) - Number(first.pinned) ||
        model.placeOf(second.messages.at(-1)) - model.placeOf(first.messages.at(-1)),
    );
  return listed.map(([peer, conversation]) => {
    const members = model.groups.get(peer);
    const { hasOlder, messages: held } = inbox.conversation(peer);
    const due = conversation.messages.slice(hasOlder ? -Math.max(held.length, 1) : 0);
    return {
      peer,
      group: members !== undefined,
      members: members?.includes(inbox.userId) ? members.toSorted() : undefined,
      unread: conversation.unreadCount,
      muted: conversation.muted,
      pinned: conversation.pinned,
      seen: conversation.seen?.id,
      outgoing: 0,
      messages: due.map(({ id, text, sender, replyTo, reactions }) => ({
        id,
        text,
        sender,
        replyTo,
        reactions: [...reactions],
      })),
    };
  });
}

/** The client may hold only the newest messages of a conversation, but with no gap. */
export function agrees(model: Model, inbox: Inbox): Promise<void> {
  return eventually(() => {
    const conversations = expectedFolder(model, inbox, false);
    const requests = expectedFolder(model, inbox, true);
    const total = conversations.reduce((sum, { muted, unread }) => sum + (muted ? 0 : unread), 0);
    const state = inbox.getState();
    assert.deepEqual(state.conversations.map(shown), conversations);
    assert.deepEqual(state.requests.map(shown), requests);
    assert.deepEqual(state.unread, { total, requests: requests.length });
  });
}

export async function loadEverything(inbox: Inbox): Promise<void> {
  const { conversations, requests } = inbox.getState();
  for (const { peer_id } of [...conversations, ...requests]) {
    while (inbox.conversation(peer_id).hasOlder) await inbox.loadOlder(peer_id);
  }
}
