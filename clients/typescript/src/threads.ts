import type { Api } from "./api.js";
import { Expiry } from "./expiry.js";
import { type Item, isGroupChange } from "./messages.js";
import { readConversation, readCursor, readFolder, readGroup, readHistory } from "./reads.js";
import { Refresher } from "./refresher.js";
import { Thread } from "./thread.js";

/** All of a user's conversations. It decides when one must be read from the server. */
export class Threads {
  byPeer = new Map<string, Thread>();
  readonly #loadingOlder = new Map<string, Promise<void>>();
  readonly #summaries: Refresher;
  readonly #groups: Refresher;
  readonly #histories: Refresher;
  readonly #expiry: Expiry;

  constructor(
    private readonly api: Api,
    private readonly pageSize: number,
    private readonly onChange: () => void,
  ) {
    this.#summaries = new Refresher(api, (peerId) => this.#loadSummary(peerId));
    this.#groups = new Refresher(api, (groupId) => this.#loadGroup(groupId));
    this.#histories = new Refresher(api, (peerId) => this.loadOlder(peerId));
    this.#expiry = new Expiry(api.lifetime, ({ id, peer_id }) =>
      this.apply({ kind: "recall", id, peer_id, broadcast_id: id }),
    );
  }

  /** Gives the cursor to follow from. Taking it first leaves no gap after the lists. */
  async startAfresh(): Promise<string> {
    const cursor = await readCursor(this.api);
    const folders = await Promise.all([
      readFolder(this.api, "inbox"),
      readFolder(this.api, "requests"),
    ]);
    // Reads that are under way finish into the former threads, where nothing sees them.
    const former = this.byPeer;
    this.byPeer = new Map();
    for (const conversation of folders.flat()) {
      const peerId = conversation.peer_id;
      this.#thread(peerId).setSummary(conversation);
      if (conversation.group) this.#groups.request(peerId);
      if (former.get(peerId)?.wasOpened) this.#histories.request(peerId);
      this.#changed(peerId);
    }
    this.onChange();
    return cursor;
  }

  apply(item: Item): void {
    const thread = this.#thread(item.peer_id);
    const wasGroup = thread.summary.group;
    thread.apply(item);
    const isChange = item.kind === "message" && isGroupChange(item);
    if (isChange || (thread.summary.group && !wasGroup)) this.#groups.request(item.peer_id);
    this.#changed(item.peer_id);
  }

  /** Calls that overlap share one page. */
  loadOlder(peerId: string): Promise<void> {
    const loading =
      this.#loadingOlder.get(peerId) ??
      this.#loadOlder(peerId).finally(() => this.#loadingOlder.delete(peerId));
    this.#loadingOlder.set(peerId, loading);
    return loading;
  }

  async loadNewest(peerId: string): Promise<void> {
    await this.#thread(peerId).loadPage(() => readHistory(this.api, peerId, this.pageSize));
    this.#changed(peerId);
  }

  async #loadOlder(peerId: string): Promise<void> {
    const thread = this.#thread(peerId);
    const { timeline } = thread;
    const heldFrom = timeline.heldFrom;
    thread.wasOpened = true;
    // Paging starts at the newest, so the first pages may have only what the stream has given.
    while (timeline.hasOlder && timeline.heldFrom === heldFrom) {
      thread.historyCursor = await thread.loadPage(() =>
        readHistory(this.api, peerId, this.pageSize, thread.historyCursor),
      );
      if (thread !== this.byPeer.get(peerId)) return this.#loadOlder(peerId);
      this.#changed(peerId);
    }
  }

  async #loadSummary(peerId: string): Promise<void> {
    const thread = this.#thread(peerId);
    if (!thread.summary.isDoubtful) return;
    const wasGroup = thread.summary.group;
    await thread.loadSummary(() => readConversation(this.api, peerId));
    if (thread.summary.group && !wasGroup) this.#groups.request(peerId);
    this.#changed(peerId);
  }

  async #loadGroup(groupId: string): Promise<void> {
    const thread = this.#thread(groupId);
    thread.details = await readGroup(this.api, groupId);
    this.onChange();
  }

  #thread(peerId: string): Thread {
    const thread = this.byPeer.get(peerId) ?? new Thread(this.api.userId);
    this.byPeer.set(peerId, thread);
    return thread;
  }

  #changed(peerId: string): void {
    const thread = this.#thread(peerId);
    if (thread.summary.isDoubtful) this.#summaries.request(peerId);
    this.#expiry.watch(thread.timeline.messages);
    this.onChange();
  }
}
