import type { Api } from "./api.js";
import { backoff } from "./timing.js";

/** Reads things again in the background, one at a time, until each has succeeded. */
export class Refresher {
  readonly #waiting = new Set<string>();
  #isRunning = false;

  constructor(
    private readonly api: Api,
    private readonly refresh: (id: string) => Promise<void>,
  ) {}

  request(id: string): void {
    this.#waiting.add(id);
    if (!this.#isRunning) void this.#run();
  }

  async #run(): Promise<void> {
    const { lifetime, timing } = this.api;
    this.#isRunning = true;
    let failures = 0;
    let lastError: unknown;
    while (this.#waiting.size > 0 && !lifetime.isOver) {
      // The wait gathers a burst into one read, and spreads the reads that a mass send causes.
      await lifetime.sleep(backoff(timing, failures, lastError));
      lastError = undefined;
      for (const id of [...this.#waiting]) {
        this.#waiting.delete(id);
        try {
          await this.refresh(id);
        } catch (error) {
          this.#waiting.add(id);
          lastError = error;
        }
      }
      failures = lastError ? failures + 1 : 0;
    }
    this.#isRunning = false;
  }
}
