// One device's copy of a user's messages, kept up to date by the sync loop.

import type { Client } from "openapi-fetch";
import type { components, paths } from "./dm-api.js";

type Schemas = components["schemas"];
export type Api = Client<paths>;

export async function expect<T>(request: Promise<{ data?: T; error?: Schemas["Problem"] }>) {
  const { data, error } = await request;
  if (error) throw new Error(error.detail);
  return data;
}

export class Device {
  private cursor?: string;
  private readonly messages = new Map<string, Schemas["Message"]>();
  /** By peer: the last of this user's messages that they have seen. */
  private readonly seen = new Map<string, string>();

  constructor(
    private readonly api: Api,
    private readonly user: string,
  ) {}

  /** Takes what is new, and waits up to this many seconds if nothing is. */
  async sync(wait = 0): Promise<void> {
    const params = { path: { id: this.user }, query: { cursor: this.cursor, wait } };
    const { data: page, error } = await this.api.GET("/v1/users/{id}/sync", { params });
    if (error?.code === "cursor_invalid") {
      this.cursor = undefined;
      this.messages.clear();
      return this.sync();
    }
    if (error) throw new Error(error.detail);
    for (const item of page.items) this.apply(item);
    this.cursor = page.cursor;
    if (page.has_more) await this.sync();
  }

  private apply(item: Schemas["Item"]): void {
    switch (item.kind) {
      case "message":
        this.messages.set(item.id, item);
        break;
      case "edit":
        if (this.messages.has(item.id)) this.messages.set(item.id, item);
        break;
      case "recall":
        this.messages.delete(item.id);
        break;
      case "clear":
        for (const { id } of this.with(item.peer_id)) this.messages.delete(id);
        break;
      case "seen":
        this.seen.set(item.peer_id, item.message_id);
        break;
      default:
      // This screen has no badges or settings, and later releases may add kinds.
    }
  }

  private with(peer: string): Schemas["Message"][] {
    return [...this.messages.values()].filter((message) => message.peer_id === peer);
  }

  screen(peer: string): string[] {
    return this.with(peer).map(({ id, sender_id, parts, edited_at }) => {
      const texts = parts.map((part) => part.text ?? `[${part.type}, ${part.data?.seconds} s]`);
      const notes = [edited_at && " (edited)", this.seen.get(peer) === id && " (seen)"];
      return `${sender_id}: ${texts.join(" ")}${notes.filter(Boolean).join("")}`;
    });
  }
}
