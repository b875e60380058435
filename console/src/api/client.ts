import createClient from "openapi-fetch";
import { currentKey, setKey } from "./key";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];
export type Broadcast = Schemas["Broadcast"];

export const api = createClient<paths>();

api.use({
  onRequest({ request }) {
    if (!request.headers.has("Authorization")) {
      request.headers.set("Authorization", `Bearer ${currentKey()}`);
    }
  },
  onResponse({ response }) {
    if (response.status === 401) setKey(null);
  },
});

/** A request that failed. Without a status it got no reply, so a write may have happened. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly status?: number,
    readonly code?: string,
  ) {
    super(message);
  }

  get isRefusal(): boolean {
    return this.status !== undefined && this.status < 500 && this.status !== 429;
  }
}

type Reply<T> = { data?: T; error?: Schemas["Problem"]; response: Response };

/** The reply, once it is known to be a success. */
export async function succeeded<T>(request: Promise<Reply<T>>): Promise<Reply<T>> {
  const reply = await request.catch(() => {
    throw new Failure("Fanfare did not answer. Check your connection.");
  });
  const { ok, status } = reply.response;
  if (ok) return reply;
  const detail = reply.error?.detail ?? `the server answered ${status}`;
  throw new Failure(detail.charAt(0).toUpperCase() + detail.slice(1), status, reply.error?.code);
}

export async function body<T>(request: Promise<Reply<T>>): Promise<T> {
  const { data, response } = await succeeded(request);
  if (data === undefined) throw new Failure("Fanfare's reply was empty.", response.status);
  return data;
}

export function byId(id: string): { params: { path: { id: string } } } {
  return { params: { path: { id } } };
}
