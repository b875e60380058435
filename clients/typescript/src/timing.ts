import { FanfareError } from "./errors.js";
import type { Timing } from "./types.js";

export const DEFAULT_TIMING: Timing = {
  firstRetry: 500,
  longestRetry: 30_000,
  // The server writes a comment every 20 seconds, so this allows for one that is lost.
  silence: 50_000,
  request: 15_000,
  giveUp: 120_000,
  typing: 6_000,
};

/** The wait is random, so that devices which were cut off together do not come back together. */
export function backoff(timing: Timing, earlierFailures: number, error?: unknown): number {
  const longest = Math.min(timing.longestRetry, timing.firstRetry * 2 ** earlierFailures);
  const asked = error instanceof FanfareError ? error.retryAfter : 0;
  return asked + Math.random() * longest;
}
