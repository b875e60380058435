export { FanfareError } from "./errors.js";
export type { Groups } from "./groups.js";
export { Inbox } from "./inbox.js";
export type * from "./types.js";
