import { type Item, positionOf } from "./messages.js";
import type { Message, Schemas } from "./types.js";

const BEGINNING = "";

/** The newest messages of one conversation, with no gaps. Applying an item twice does no harm. */
export class Timeline {
  /** Oldest first. The array is replaced and never changed. */
  messages: readonly Message[] = [];
  /** Every message from this position on is held. */
  heldFrom: string | undefined;

  get hasOlder(): boolean {
    return this.heldFrom !== BEGINNING;
  }

  addPage({ items, next_cursor }: Schemas["Page_MessageItem"]): void {
    this.add(items);
    if (!next_cursor) this.heldFrom = BEGINNING;
  }

  /** Takes messages that reach, with no gap, up to those that are held or to the newest. */
  add(messages: readonly Message[]): void {
    for (const message of messages) {
      const position = positionOf(message);
      if (this.heldFrom === undefined || position < this.heldFrom) this.heldFrom = position;
    }
    const ids = new Set(messages.map((message) => message.id));
    this.messages = this.messages
      .filter((held) => !ids.has(held.id))
      .concat(messages)
      .sort((first, second) => (positionOf(first) < positionOf(second) ? -1 : 1));
  }

  apply(item: Item): void {
    switch (item.kind) {
      case "message":
        this.#receive(item);
        break;
      case "edit":
        this.messages = this.messages.map((held) =>
          held.id === item.id ? { ...item, kind: "message", sent_at: held.sent_at } : held,
        );
        break;
      case "recall":
        this.messages = this.messages.filter((held) => held.id !== item.id);
        break;
      case "clear":
        this.messages = [];
        this.heldFrom = BEGINNING;
        break;
    }
  }

  #receive(message: Message): void {
    const position = positionOf(message);
    const last = this.messages.at(-1);
    // A late message may belong among those that are not loaded, and then comes with them.
    if (position < (this.heldFrom ?? BEGINNING)) return;
    if (last && position > positionOf(last)) this.messages = [...this.messages, message];
    else this.add([message]);
  }
}
