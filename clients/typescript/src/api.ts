import createClient, { type Client } from "openapi-fetch";
import { Lifetime } from "./lifetime.js";
import type { paths } from "./schema.js";
import { DEFAULT_TIMING } from "./timing.js";
import { Transport } from "./transport.js";
import type { InboxOptions, Timing } from "./types.js";

/** One user's way to the device port, which every part of an inbox shares. */
export class Api {
  readonly lifetime = new Lifetime();
  readonly userId: string;
  readonly userUrl: string;
  readonly timing: Timing;
  readonly transport: Transport;
  /** Its calls are retried, and throw when they are refused. */
  readonly client: Client<paths>;

  constructor(options: InboxOptions) {
    if (!/^\d{1,20}$/.test(options.userId)) throw new TypeError("userId must be decimal digits");
    // A page may give a path, if its own server passes that on to Fanfare.
    const baseUrl = new URL(options.url, globalThis.location?.href).href.replace(/\/+$/, "");
    this.userId = BigInt(options.userId).toString();
    this.userUrl = `${baseUrl}/v1/users/${this.userId}`;
    this.timing = { ...DEFAULT_TIMING, ...options.timing };
    this.transport = new Transport(options, this.timing, this.lifetime);
    this.client = createClient({ baseUrl, fetch: (request) => this.transport.retrying(request) });
  }

  ofMessage(message: string) {
    return { path: { id: this.userId, message } };
  }

  ofPeer(peer: string) {
    return { path: { id: this.userId, peer } };
  }
}

export async function bodyOf<Body>(request: Promise<{ data?: Body }>): Promise<Body> {
  const { data } = await request;
  if (data === undefined) throw new Error("The reply has no body");
  return data;
}

/** `crypto.randomUUID` is missing from pages that are not served over HTTPS. */
export function randomKey(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
