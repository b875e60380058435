import type { Message, Schemas } from "@fanfare/client";

export const USER = "7";

/** What the mock server holds for its one user. */
export class MockInbox {
  readonly log: Schemas["Item"][] = [];
  /** Oldest first. */
  messages: Message[] = [];
  onItem = () => {};
  readonly #unread = new Set<string>();
  readonly #settings = new Map<string, { muted: boolean; pinned: boolean; folder: string }>();
  #count = 0;

  receive(peerId: string, text: string, fields: Partial<Message> = {}): Message {
    const number = String(++this.#count).padStart(6, "0");
    const message: Message = {
      id: `message-${number}`,
      peer_id: peerId,
      sender_id: peerId,
      sent_at: `2020-01-01T00:00:00.${number}Z`,
      parts: [{ type: "text", text }],
      recommended_account: false,
      ...fields,
    };
    this.messages.push(message);
    if (message.sender_id !== USER) this.#unread.add(message.id);
    this.append({ ...message, kind: "message" });
    return message;
  }

  edit(message: Message, text: string): void {
    message.parts = [{ type: "text", text }];
    this.append({ ...message, kind: "edit" });
  }

  recall({ id, peer_id }: Message): void {
    this.messages = this.messages.filter((message) => message.id !== id);
    this.append({ kind: "recall", id, peer_id, broadcast_id: id });
  }

  clear(peerId: string): void {
    this.messages = this.messages.filter((message) => message.peer_id !== peerId);
    this.append({ kind: "clear", peer_id: peerId });
  }

  read({ id, peer_id }: Message): void {
    for (const message of this.with(peer_id)) if (message.id <= id) this.#unread.delete(message.id);
    this.append({ kind: "read", peer_id, message_id: id, unread: this.summary(peer_id).unread });
  }

  configure(peerId: string, changes: { muted?: boolean; pinned?: boolean; folder?: string }): void {
    const { muted, pinned, folder } = { ...this.summary(peerId), ...changes };
    this.#settings.set(peerId, { muted, pinned, folder });
    this.append({ kind: "settings", peer_id: peerId, muted, pinned, folder });
  }

  append(item: Schemas["Item"]): void {
    this.log.push(item);
    this.onItem();
  }

  with(peerId: string): Message[] {
    return this.messages.filter((message) => message.peer_id === peerId);
  }

  summary(peerId: string) {
    const messages = this.with(peerId);
    return {
      peer_id: peerId,
      unread: messages.filter(({ id }) => this.#unread.has(id)).length,
      last_message: messages.at(-1),
      ...(this.#settings.get(peerId) ?? { muted: false, pinned: false, folder: "inbox" }),
    };
  }

  /** Latest first. */
  folder(name: string | null) {
    const peerIds = new Set(this.messages.map((message) => message.peer_id).reverse());
    return [...peerIds].map((id) => this.summary(id)).filter(({ folder }) => folder === name);
  }
}
