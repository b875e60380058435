// What each user should see, kept by rules that share nothing with the client.

export interface Message {
  id: string;
  text: string;
  sender: string;
  /** False for a broadcast, and for a change to a group. */
  isChat: boolean;
  replyTo: string | undefined;
  /** By user, oldest first. */
  reactions: Map<string, string>;
}

export class Conversation {
  /** Oldest first. Every copy of a message is the same object. */
  messages: Message[] = [];
  readonly unread = new Set<Message>();
  muted = false;
  pinned = false;
  isRequest = false;
  seen: Message | undefined;

  get unreadCount(): number {
    return this.messages.filter((message) => this.unread.has(message)).length;
  }

  remove(message: Message): void {
    this.messages = this.messages.filter((held) => held !== message);
  }
}

export class Model {
  /** The members of each. The first is the owner. */
  readonly groups = new Map<string, string[]>();
  readonly #screens = new Map<string, Map<string, Conversation>>();
  readonly #order: Message[] = [];

  screen(user: string): Map<string, Conversation> {
    const screen = this.#screens.get(user) ?? new Map<string, Conversation>();
    this.#screens.set(user, screen);
    return screen;
  }

  between(user: string, peer: string): Conversation {
    const conversation = this.screen(user).get(peer) ?? new Conversation();
    this.screen(user).set(peer, conversation);
    return conversation;
  }

  /** Takes each copy's user and peer. */
  add(fields: Omit<Message, "reactions">, copies: [string, string][]): void {
    const message = { ...fields, reactions: new Map() };
    this.#order.push(message);
    for (const [user, peer] of copies) {
      const conversation = this.between(user, peer);
      conversation.messages.push(message);
      const isIncoming = message.sender !== user && !this.groups.has(message.sender);
      if (isIncoming) conversation.unread.add(message);
    }
  }

  unsend(message: Message): void {
    for (const screen of this.#screens.values()) {
      for (const conversation of screen.values()) conversation.remove(message);
    }
  }

  mark(user: string, peer: string, upTo: Message, receipt: boolean): void {
    const { messages, unread } = this.between(user, peer);
    const covered = messages.slice(0, messages.indexOf(upTo) + 1);
    for (const message of covered) unread.delete(message);
    const seen = covered.findLast((message) => message.isChat && message.sender === peer);
    if (!receipt || !seen) return;
    const theirs = this.between(peer, user);
    if (this.placeOf(seen) > this.placeOf(theirs.seen)) theirs.seen = seen;
  }

  knows(id: string): boolean {
    return this.#order.some((message) => message.id === id);
  }

  placeOf(message: Message | undefined): number {
    return message ? this.#order.indexOf(message) : -1;
  }
}
