// Compiled and never run: requests are strict, and replies are open.

import type { InboxState, PartInput, Schemas } from "@fanfare/client";

// @ts-expect-error: there is no such priority
export const priority: Schemas["BroadcastRequest"]["priority"] = "urgent";
export const laterState: Schemas["Broadcast"]["state"] = "archived";
export const idInRequest: Schemas["MessageRequest"]["sender_id"] = 7;
// @ts-expect-error: replies write ids as strings
export const idInReply: Schemas["Message"]["sender_id"] = 7;

// @ts-expect-error: a device may not send this type
export const official: PartInput = { type: "official", text: "Hello" };
// @ts-expect-error: a picture needs its address
export const picture: PartInput = { type: "picture" };
// @ts-expect-error: the state is not for changing
export const reorder = (state: InboxState) => state.conversations.reverse();
