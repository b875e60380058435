// The requests that read an inbox.

import { type Api, bodyOf } from "./api.js";
import { unlessGone } from "./errors.js";
import type { Folder, Schemas } from "./types.js";

/** A cursor from which the stream gives all that happens after this call. */
export async function readCursor(api: Api): Promise<string> {
  const params = { path: { id: api.userId }, query: { limit: 1 } };
  return (await bodyOf(api.client.GET("/v1/users/{id}/sync", { params }))).cursor;
}

export async function readFolder(api: Api, folder: Folder): Promise<Schemas["Conversation"][]> {
  const conversations: Schemas["Conversation"][] = [];
  let cursor: string | undefined;
  do {
    const params = { path: { id: api.userId }, query: { folder, limit: 200, cursor } };
    const page = await bodyOf(api.client.GET("/v1/users/{id}/conversations", { params }));
    conversations.push(...page.items);
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
  return conversations;
}

export function readConversation(api: Api, peerId: string) {
  const params = api.ofPeer(peerId);
  return unlessGone(bodyOf(api.client.GET("/v1/users/{id}/conversations/{peer}", { params })));
}

export function readHistory(api: Api, peerId: string, limit: number, cursor?: string) {
  const params = { ...api.ofPeer(peerId), query: { limit, cursor } };
  return bodyOf(api.client.GET("/v1/users/{id}/conversations/{peer}/messages", { params }));
}

export function readMessage(api: Api, messageId: string) {
  const params = api.ofMessage(messageId);
  return unlessGone(bodyOf(api.client.GET("/v1/users/{id}/messages/{message}", { params })));
}

export function readGroup(api: Api, id: string) {
  return unlessGone(bodyOf(api.client.GET("/v1/groups/{id}", { params: { path: { id } } })));
}
