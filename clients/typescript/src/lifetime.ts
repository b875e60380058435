/** Owns every timer and request of one inbox, so that closing it leaves nothing running. */
export class Lifetime {
  #isOver = false;
  readonly #cleanUps = new Set<() => void>();

  get isOver(): boolean {
    return this.#isOver;
  }

  end(): void {
    this.#isOver = true;
    for (const cleanUp of this.#cleanUps) cleanUp();
    this.#cleanUps.clear();
  }

  /** Returns a function that cancels the action. */
  after(milliseconds: number, action: () => void): () => void {
    if (this.#isOver) return () => {};
    const cancel = () => {
      clearTimeout(timer);
      this.#cleanUps.delete(cancel);
    };
    const timer = setTimeout(() => {
      cancel();
      action();
    }, milliseconds);
    this.#cleanUps.add(cancel);
    return cancel;
  }

  /** Resolves early if the lifetime ends. */
  sleep(milliseconds: number): Promise<void> {
    if (this.#isOver) return Promise.resolve();
    return new Promise((resolve) => {
      const wake = () => {
        this.#cleanUps.delete(wake);
        resolve();
      };
      this.#cleanUps.add(wake);
      this.after(milliseconds, wake);
    });
  }

  /** Aborts the work, and fails, once it has not called `progress` for this long. */
  async watch<Result>(
    milliseconds: number,
    work: (signal: AbortSignal, progress: () => void) => Promise<Result>,
  ): Promise<Result> {
    if (this.#isOver) throw closed();
    const controller = new AbortController();
    const { signal } = controller;
    const aborted = new Promise<never>((_, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason));
    });
    const close = () => controller.abort(closed());
    const timeOut = () => controller.abort(new Error(`Nothing came for ${milliseconds} ms`));
    let cancelTimeOut = this.after(milliseconds, timeOut);
    const progress = () => {
      cancelTimeOut();
      cancelTimeOut = this.after(milliseconds, timeOut);
    };
    this.#cleanUps.add(close);
    try {
      return await Promise.race([aborted, work(signal, progress)]);
    } finally {
      cancelTimeOut();
      this.#cleanUps.delete(close);
    }
  }
}

export function closed(): Error {
  return new Error("The inbox is closed");
}
