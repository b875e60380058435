// What callers give and get. Records keep the field names of the HTTP API, and ids are strings.

import type { components } from "./schema.js";

/** Every type of dm-api's OpenAPI document, by name. */
export type Schemas = components["schemas"];

/** Has `id`, `peer_id`, `sender_id`, `sent_at`, `parts`, and maybe `reply_to` or `reactions`. */
export type Message = Schemas["Message"];
export type Part = Schemas["Part"];
/** Has `id`, `name`, `image_url`, `data` and `members`. */
export type Group = Schemas["Group"];
export type Role = Schemas["RoleInput"];
export type Folder = Schemas["FolderInput"];
/** Any of `name`, `image_url` and `data`. Null removes one. */
export type GroupDetails = Schemas["GroupPatch"];
export type NewGroup = Omit<Schemas["GroupRequest"], "owner_id">;
export type Settings = { muted?: boolean; pinned?: boolean };

/** The parts that a device may send. */
export type PartInput = Pick<
  Schemas["PartInput"],
  "text" | "image_url" | "url" | "title" | "data"
> &
  (
    | { type: "text"; text: string }
    | { type: "picture"; image_url: string }
    | { type: "link"; url: string }
    | { type: "rich"; title: string }
    | { type: "custom"; data: Record<string, unknown> }
  );

/** A string stands for one part of the type `text`. */
export type Content = string | readonly PartInput[];

export interface InboxOptions {
  /** The address of dm-api's device port. */
  url: string;
  userId: string;
  /** Fetches a token from your backend. It is called at first, and when the last one is refused. */
  getToken: () => string | Promise<string>;
  /** How many messages one page of history has. The default is 50. */
  pageSize?: number;
  timing?: Partial<Timing>;
  fetch?: (request: Request) => Promise<Response>;
}

/** All are in milliseconds. */
export interface Timing {
  /** The longest wait before a first retry. It doubles with each failure. */
  firstRetry: number;
  longestRetry: number;
  /** A stream that is silent for this long counts as cut. */
  silence: number;
  /** A request with no reply for this long counts as failed. */
  request: number;
  /** A request that still fails after this long is given up. The stream never is. */
  giveUp: number;
  /** How long someone shows as typing. */
  typing: number;
}

/** `connecting` lasts until the inbox is live for the first time. */
export type Status = "connecting" | "live" | "reconnecting" | "closed";

/** All that a screen shows. It is never changed in place, and unchanged parts keep their identity. */
export interface InboxState {
  readonly status: Status;
  /** Why the inbox is not live, if something has failed. */
  readonly error: Error | undefined;
  /** The folder `inbox`: pinned conversations first, then the latest first. */
  readonly conversations: readonly Conversation[];
  /** The folder `requests`, in the same order. */
  readonly requests: readonly Conversation[];
  /** `total` counts messages outside requests and muted conversations. `requests` counts conversations. */
  readonly unread: Readonly<Schemas["Unread"]>;
}

export interface Conversation {
  readonly peer_id: string;
  readonly group: boolean;
  readonly folder: Schemas["Folder"];
  readonly muted: boolean;
  readonly pinned: boolean;
  readonly unread: number;
  readonly last_message: Message | undefined;
  /** The last of the user's messages that the peer has seen. */
  readonly seen_message_id: string | undefined;
  /** The newest messages, oldest first, with no gaps. `loadOlder` adds to them. */
  readonly messages: readonly Message[];
  /** Whether `loadOlder` may find more. */
  readonly hasOlder: boolean;
  /** Sends that are not in `messages` yet. Show them after those. */
  readonly outgoing: readonly Outgoing[];
  /** The ids of the users who are typing. */
  readonly typing: readonly string[];
  /** A group's name and members, once they are loaded and while the user is a member. */
  readonly details: Group | undefined;
}

export interface Outgoing {
  /** The message that replaces this one has the same `client_ref`. */
  readonly client_ref: string;
  readonly peer_id: string;
  readonly parts: readonly PartInput[];
  readonly reply_to: string | undefined;
  readonly created_at: string;
  /** A `failed` send stays until `resend` or `discard`. */
  readonly status: "sending" | "sent" | "failed";
  readonly error: Error | undefined;
}

/** A refusal is a result and not an exception, since the conversation shows it too. */
export type SendResult = { ok: true; id: string } | { ok: false; error: Error };
