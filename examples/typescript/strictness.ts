// Compiled and never run: requests are strict, and replies are open.

import type { components } from "./dm-api.js";

type Schemas = components["schemas"];

// @ts-expect-error: there is no such priority
export const priority: Schemas["BroadcastRequest"]["priority"] = "urgent";
export const laterState: Schemas["Broadcast"]["state"] = "archived";
export const idInRequest: Schemas["MessageRequest"]["sender_id"] = 7;
// @ts-expect-error: replies write ids as strings
export const idInReply: Schemas["Message"]["sender_id"] = 7;
