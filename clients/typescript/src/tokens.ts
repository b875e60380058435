import type { InboxOptions } from "./types.js";

/** Holds one token for all requests, so that many refusals at once renew it once. */
export class Tokens {
  #current: Promise<string> | undefined;
  readonly #getToken: InboxOptions["getToken"];

  constructor(getToken: InboxOptions["getToken"]) {
    this.#getToken = getToken;
  }

  /** Gives the token, and a function to call if it is refused. */
  async take(signal: AbortSignal): Promise<{ token: string; discard: () => void }> {
    this.#current ??= Promise.resolve().then(this.#getToken);
    const taken = this.#current;
    const discard = () => {
      if (this.#current === taken) this.#current = undefined;
    };
    // A callback that never answers must not hold up later attempts too.
    signal.addEventListener("abort", discard);
    try {
      return { token: await taken, discard };
    } catch (error) {
      discard();
      throw error;
    } finally {
      signal.removeEventListener("abort", discard);
    }
  }
}
