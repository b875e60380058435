import type { Item } from "./messages.js";
import { EMPTY_SUMMARY, type Summary, summaryAfter, summaryOf } from "./summary.js";
import { Timeline } from "./timeline.js";
import type { Group, Schemas } from "./types.js";

/**
 * What is held of one conversation, from the stream and from reads.
 *
 * A read's reply may be older than items that came while it was under way. Those items are
 * applied again on top of it, so that it cannot bring back what they changed.
 */
export class Thread {
  readonly timeline = new Timeline();
  /** A conversation with no messages is in no list, but may still have settings. */
  summary: Summary = { ...EMPTY_SUMMARY, isDoubtful: true };
  details: Group | undefined;
  historyCursor: string | undefined;
  wasOpened = false;
  readonly #recordings = new Set<Item[]>();

  constructor(private readonly userId: string) {}

  apply(item: Item): void {
    this.timeline.apply(item);
    this.summary = summaryAfter(this.summary, item, this.userId);
    for (const recording of this.#recordings) recording.push(item);
  }

  /** Undefined means that the server has no such conversation. */
  setSummary(details: Schemas["ConversationDetails"] | undefined): void {
    this.summary = details ? summaryOf(details) : EMPTY_SUMMARY;
    if (details?.last_message) this.timeline.add([details.last_message]);
    else this.timeline.addPage({ items: [] });
  }

  loadSummary(read: () => Promise<Schemas["ConversationDetails"] | undefined>): Promise<void> {
    return this.#load(read, (details, meanwhile) => {
      this.setSummary(details);
      for (const item of meanwhile) {
        this.timeline.apply(item);
        this.summary = summaryAfter(this.summary, item, this.userId);
      }
    });
  }

  /** Gives the cursor of the page before it. */
  loadPage(read: () => Promise<Schemas["Page_MessageItem"]>): Promise<string | undefined> {
    return this.#load(read, (page, meanwhile) => {
      this.timeline.addPage(page);
      for (const item of meanwhile) this.timeline.apply(item);
      return page.next_cursor ?? undefined;
    });
  }

  async #load<Reply, Result>(
    read: () => Promise<Reply>,
    merge: (reply: Reply, meanwhile: Item[]) => Result,
  ): Promise<Result> {
    const meanwhile: Item[] = [];
    this.#recordings.add(meanwhile);
    try {
      return merge(await read(), meanwhile);
    } finally {
      this.#recordings.delete(meanwhile);
    }
  }
}
