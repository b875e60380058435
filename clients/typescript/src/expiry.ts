import type { Lifetime } from "./lifetime.js";
import type { Message } from "./types.js";

/** If the server still gives a message after its time, the device's clock is ahead. */
const RECHECK_AFTER = 30_000;
/** A longer timer would fire at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** Calls back when a message reaches its `expires_at`, for which the stream has no item. */
export class Expiry {
  readonly #watched = new Set<string>();

  constructor(
    private readonly lifetime: Lifetime,
    private readonly expire: (message: Message) => void,
  ) {}

  watch(messages: readonly Message[]): void {
    for (const message of messages) {
      if (!message.expires_at || this.#watched.has(message.id)) continue;
      const left = Date.parse(message.expires_at) - Date.now();
      if (left > LONGEST_TIMER) continue;
      this.#watched.add(message.id);
      this.lifetime.after(left > 0 ? left : RECHECK_AFTER, () => {
        this.#watched.delete(message.id);
        this.expire(message);
      });
    }
  }
}
