import type { Api } from "./api.js";
import { asError, FanfareError } from "./errors.js";
import { readStream, type StreamHandlers } from "./stream.js";
import { backoff } from "./timing.js";

export interface Follower extends StreamHandlers {
  /** Replaces all that is held, and gives the cursor to follow from. */
  startAfresh(): Promise<string>;
  interrupted(error: Error | undefined): void;
}

/** Keeps a stream open until the inbox is closed, each time from the last whole event. */
export async function follow(api: Api, follower: Follower): Promise<void> {
  const { lifetime, timing } = api;
  let cursor: string | undefined;
  let failures = 0;

  while (!lifetime.isOver) {
    let error: Error | undefined;
    let liveSince: number | undefined;
    try {
      cursor ??= await follower.startAfresh();
      await readStream(api, cursor, {
        typing: follower.typing,
        sync(page) {
          follower.sync(page);
          cursor = page.cursor;
          liveSince ??= Date.now();
          if (page.items.length > 0) failures = 0;
        },
      });
    } catch (thrown) {
      error = asError(thrown);
    }
    if (lifetime.isOver) return;

    const isCursorInvalid = error instanceof FanfareError && error.code === "cursor_invalid";
    if (isCursorInvalid) cursor = undefined;
    // A stream that ends as soon as it opens counts as a failure, or it would be opened in a loop.
    if (liveSince !== undefined && Date.now() - liveSince > 10 * timing.firstRetry) failures = 0;
    follower.interrupted(isCursorInvalid ? undefined : error);
    await lifetime.sleep(backoff(timing, failures++, error));
  }
}
