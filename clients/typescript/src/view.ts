// Turns what is held into the immutable state that a screen shows.

import { positionOf } from "./messages.js";
import type { Outbox } from "./outbox.js";
import { EMPTY_SUMMARY } from "./summary.js";
import type { Threads } from "./threads.js";
import type { Conversation, InboxState } from "./types.js";
import type { Typing } from "./typing.js";

export class View {
  readonly #conversations = new Map<string, Conversation>();
  #state: InboxState | undefined;

  constructor(
    private readonly threads: Threads,
    private readonly outbox: Outbox,
    private readonly typing: Typing,
  ) {}

  state(connection: Pick<InboxState, "status" | "error">): InboxState {
    const sentTo = [...this.outbox.byClientRef.values()].map((outgoing) => outgoing.peer_id);
    const listed = [...new Set([...this.threads.byPeer.keys(), ...sentTo])]
      .map((peerId) => this.conversation(peerId))
      .map((conversation) => ({ conversation, position: this.#positionOf(conversation) }))
      .filter(({ position }) => position !== "")
      .sort(
        (first, second) =>
          Number(second.conversation.pinned) - Number(first.conversation.pinned) ||
          (first.position < second.position ? 1 : -1),
      )
      .map(({ conversation }) => conversation);
    const conversations = listed.filter(({ folder }) => folder === "inbox");
    const requests = listed.filter(({ folder }) => folder === "requests");
    const total = conversations.reduce((sum, { muted, unread }) => sum + (muted ? 0 : unread), 0);

    // The state itself is always new, since a conversation in neither list may have changed.
    const former = this.#state;
    this.#state = {
      ...connection,
      conversations: reuse(former?.conversations, conversations),
      requests: reuse(former?.requests, requests),
      unread: reuse(former?.unread, { total, requests: requests.length }),
    };
    return this.#state;
  }

  conversation(peerId: string): Conversation {
    const former = this.#conversations.get(peerId);
    const thread = this.threads.byPeer.get(peerId);
    const summary = thread?.summary ?? EMPTY_SUMMARY;
    const messages = reuse(former?.messages, thread?.timeline.messages ?? []);
    const outgoing = [...this.outbox.byClientRef.values()].filter(
      ({ peer_id, client_ref }) =>
        peer_id === peerId && !messages.some((message) => message.client_ref === client_ref),
    );
    const conversation = reuse(former, {
      peer_id: peerId,
      group: summary.group,
      folder: summary.folder,
      muted: summary.muted,
      pinned: summary.pinned,
      unread: summary.unread,
      seen_message_id: summary.seen_message_id,
      last_message: messages.at(-1),
      messages,
      hasOlder: thread?.timeline.hasOlder ?? false,
      outgoing: reuse(former?.outgoing, outgoing),
      typing: reuse(former?.typing, this.typing.in(peerId)),
      details: thread?.details,
    });
    this.#conversations.set(peerId, conversation);
    return conversation;
  }

  /** It is empty for a conversation that has nothing to show. */
  #positionOf({ peer_id, last_message, outgoing, hasOlder }: Conversation): string {
    // One whose only loaded message has gone keeps its place while the one before is read.
    const counted = hasOlder ? this.threads.byPeer.get(peer_id)?.summary.countedUpTo : "";
    const stored = last_message ? positionOf(last_message) : (counted ?? "");
    return [stored, ...outgoing.map((send) => send.created_at)].sort().at(-1) ?? "";
  }
}

/** Gives the former object or array if it has the same fields, so that a screen can skip it. */
function reuse<Value extends object>(former: Value | undefined, next: Value): Value {
  if (former === undefined || former === next) return next;
  const keys = Object.keys(next) as (keyof Value)[];
  const isSame =
    keys.length === Object.keys(former).length && keys.every((key) => former[key] === next[key]);
  return isSame ? former : next;
}
