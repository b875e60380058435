import { Api } from "./api.js";
import { isTemporary, unlessGone } from "./errors.js";
import { follow } from "./follow.js";
import { Groups } from "./groups.js";
import { closed } from "./lifetime.js";
import { type Item, isKnown, partsOf } from "./messages.js";
import { Outbox } from "./outbox.js";
import { Queues } from "./queues.js";
import { readMessage } from "./reads.js";
import { Store } from "./store.js";
import { Threads } from "./threads.js";
import type {
  Content,
  Conversation,
  InboxOptions,
  InboxState,
  Message,
  Schemas,
  SendResult,
  Settings,
} from "./types.js";
import { Typing } from "./typing.js";
import { View } from "./view.js";

const MESSAGE = "/v1/users/{id}/messages/{message}";
const CONVERSATION = "/v1/users/{id}/conversations/{peer}";

/**
 * One user's conversations, kept up to date until `close`.
 *
 * A send shows at once. Every other action shows when the stream reports it, and rejects with a
 * `FanfareError` if it is refused.
 */
export class Inbox {
  readonly userId: string;
  readonly groups: Groups;
  readonly #api: Api;
  readonly #store: Store;
  readonly #threads: Threads;
  readonly #outbox: Outbox;
  readonly #typing: Typing;
  readonly #view: View;
  readonly #queues = new Queues();

  /** Connects at once. */
  constructor(options: InboxOptions) {
    const api = new Api(options);
    const changed = () => this.#store.changed();
    this.userId = api.userId;
    this.groups = new Groups(api);
    this.#api = api;
    this.#store = new Store((connection) => this.#view.state(connection));
    this.#threads = new Threads(api, options.pageSize ?? 50, changed);
    this.#outbox = new Outbox(api, (peerId) => this.#threads.loadNewest(peerId), changed);
    this.#typing = new Typing(api, changed);
    this.#view = new View(this.#threads, this.#outbox, this.#typing);

    void follow(api, {
      startAfresh: () => this.#threads.startAfresh(),
      sync: ({ items }) => {
        for (const item of items.filter(isKnown)) this.#apply(item);
        this.#store.setStatus("live");
      },
      typing: ({ peer_id, user_id }) => this.#typing.started(peer_id, user_id),
      interrupted: (error) => {
        const isFirst = this.#store.status === "connecting";
        this.#store.setStatus(isFirst ? "connecting" : "reconnecting", error);
      },
    });
  }

  /** Returns a function that unsubscribes. This and `getState` fit `useSyncExternalStore`. */
  readonly subscribe = (listener: (state: InboxState) => void): (() => void) =>
    this.#store.subscribe(listener);

  readonly getState = (): InboxState => this.#store.state;

  /** Gives an empty conversation if there is none yet. */
  conversation(peerId: string): Conversation {
    return this.#view.conversation(peerId);
  }

  /** Resolves once the inbox is live. Rejects if it is closed or refused, as for a bad token. */
  ready(): Promise<void> {
    return new Promise((resolve, reject) => {
      const check = ({ status, error }: InboxState) => {
        if (status === "live") resolve();
        else if (status === "closed") reject(closed());
        else if (error && !isTemporary(error)) reject(error);
        else return;
        unsubscribe();
      };
      const unsubscribe = this.subscribe(check);
      check(this.getState());
    });
  }

  /** Ends the stream, and fails every request that is under way. */
  close(): void {
    this.#api.lifetime.end();
    this.#store.setStatus("closed");
  }

  /** Loads a page of history. Call it on opening a conversation, and on scrolling up. */
  async loadOlder(peerId: string): Promise<void> {
    if (this.#store.status === "connecting") await this.ready();
    await this.#threads.loadOlder(peerId);
  }

  /** Finds a message that may not be loaded, such as what a reply answers, unless it has gone. */
  async findMessage(messageId: string): Promise<Message | undefined> {
    for (const { timeline } of this.#threads.byPeer.values()) {
      const held = timeline.messages.find((message) => message.id === messageId);
      if (held) return held;
    }
    return readMessage(this.#api, messageId);
  }

  /** Shows in `outgoing` at once. Sends to one peer keep their order. */
  send(peerId: string, content: Content, options: { replyTo?: string } = {}): Promise<SendResult> {
    return this.#outbox.send(peerId, content, options.replyTo);
  }

  /** Tries a failed send again with its first key, so it cannot arrive twice. */
  resend(clientRef: string): Promise<SendResult> {
    return this.#outbox.resend(clientRef);
  }

  /** Forgets a failed send. */
  discard(clientRef: string): void {
    this.#outbox.discard(clientRef);
  }

  edit(messageId: string, content: Content): Promise<void> {
    const request = { params: this.#api.ofMessage(messageId), body: { parts: partsOf(content) } };
    return this.#inOrder(messageId, (client) => client.PATCH(MESSAGE, request));
  }

  /** Removes the user's own message for everyone. */
  unsend(messageId: string): Promise<void> {
    const params = this.#api.ofMessage(messageId);
    return this.#inOrder(messageId, (client) =>
      unlessGone(client.POST(`${MESSAGE}/recall`, { params })),
    );
  }

  /** Removes a message for this user only. */
  delete(messageId: string): Promise<void> {
    const params = this.#api.ofMessage(messageId);
    return this.#inOrder(messageId, (client) => unlessGone(client.DELETE(MESSAGE, { params })));
  }

  /** Null takes the reaction back. */
  react(messageId: string, reaction: string | null): Promise<void> {
    const params = this.#api.ofMessage(messageId);
    return this.#inOrder(messageId, (client) =>
      reaction === null
        ? client.DELETE(`${MESSAGE}/reaction`, { params })
        : client.PUT(`${MESSAGE}/reaction`, { params, body: { reaction } }),
    );
  }

  /** Counts a click in a broadcast's results. */
  click(messageId: string): Promise<void> {
    const params = this.#api.ofMessage(messageId);
    return this.#inOrder(messageId, (client) => client.POST(`${MESSAGE}/click`, { params }));
  }

  /** Marks up to the newest loaded message by default. With `receipt`, the peer is told. */
  markRead(peerId: string, options: { upTo?: string; receipt?: boolean } = {}): Promise<void> {
    // Naming the message keeps a late retry from covering one that the user has not seen.
    const message_id = options.upTo ?? this.conversation(peerId).last_message?.id;
    const request = {
      params: this.#api.ofPeer(peerId),
      body: { message_id, receipt: options.receipt },
    };
    return this.#inOrder(peerId, (client) =>
      unlessGone(client.POST(`${CONVERSATION}/read`, request)),
    );
  }

  /** Mutes or pins a conversation, or undoes that. */
  configure(peerId: string, settings: Settings): Promise<void> {
    return this.#patch(peerId, settings);
  }

  /** Moves a request into the inbox. */
  accept(peerId: string): Promise<void> {
    return this.#patch(peerId, { folder: "inbox" });
  }

  /** Removes a conversation's messages for this user only. */
  clear(peerId: string): Promise<void> {
    const params = this.#api.ofPeer(peerId);
    return this.#inOrder(peerId, (client) => client.DELETE(CONVERSATION, { params }));
  }

  /** Call it on each key press. It is throttled, and never fails. */
  typing(peerId: string): void {
    this.#typing.tell(peerId);
  }

  #apply(item: Item): void {
    this.#threads.apply(item);
    if (item.kind !== "message") return;
    this.#typing.stopped(item.peer_id, item.sender_id);
    if (item.client_ref) this.#outbox.remove(item.client_ref);
  }

  #patch(peerId: string, body: Schemas["SettingsPatch"]): Promise<void> {
    const params = this.#api.ofPeer(peerId);
    return this.#inOrder(peerId, (client) => client.PATCH(CONVERSATION, { params, body }));
  }

  async #inOrder(id: string, request: (client: Api["client"]) => Promise<unknown>): Promise<void> {
    await this.#queues.run(id, () => request(this.#api.client));
  }
}
