// How a request reaches Fanfare: with a token, a deadline and retries.

import { hasStatus, isTemporary, refusalOf } from "./errors.js";
import type { Lifetime } from "./lifetime.js";
import { backoff } from "./timing.js";
import { Tokens } from "./tokens.js";
import type { InboxOptions, Timing } from "./types.js";

export class Transport {
  readonly #tokens: Tokens;
  readonly #fetch: NonNullable<InboxOptions["fetch"]>;

  constructor(
    options: InboxOptions,
    private readonly timing: Timing,
    private readonly lifetime: Lifetime,
  ) {
    this.#tokens = new Tokens(options.getToken);
    // A browser's fetch fails if it is called as a method of another object.
    const send = options.fetch ?? fetch;
    this.#fetch = (request) => send(request);
  }

  /** Repeats the request while its failure may pass. Every route in use is safe to repeat. */
  async retrying(request: Request): Promise<Response> {
    const deadline = Date.now() + this.timing.giveUp;
    const init = {
      method: request.method,
      headers: request.headers,
      body: (await request.text()) || null,
    };
    for (let failures = 0; ; failures++) {
      try {
        return await this.once(request.url, init);
      } catch (error) {
        const wait = backoff(this.timing, failures, error);
        if (this.lifetime.isOver || !isTemporary(error) || Date.now() + wait > deadline) {
          throw error;
        }
        await this.lifetime.sleep(wait);
      }
    }
  }

  /** Reads the whole reply, so that one which is cut short counts as a failure. */
  once(url: string, init: RequestInit): Promise<Response> {
    return this.lifetime.watch(this.timing.request, async (signal) => {
      const response = await this.open(url, init, signal);
      return new Response((await response.text()) || null, { status: response.status });
    });
  }

  /** Gives a successful reply whose body is still to be read. */
  async open(url: string, init: RequestInit, signal: AbortSignal): Promise<Response> {
    try {
      return await this.#withToken(url, init, signal);
    } catch (error) {
      if (!hasStatus(error, 401)) throw error;
      return await this.#withToken(url, init, signal);
    }
  }

  async #withToken(url: string, init: RequestInit, signal: AbortSignal): Promise<Response> {
    const { token, discard } = await this.#tokens.take(signal);
    const request = new Request(url, { ...init, signal });
    request.headers.set("Authorization", `Bearer ${token}`);
    const response = await this.#fetch(request);
    if (response.ok) return response;
    if (response.status === 401) discard();
    throw await refusalOf(response);
  }
}
