/** Runs tasks with the same key in order, so that a retry cannot pass a later request. */
export class Queues {
  readonly #last = new Map<string, Promise<unknown>>();

  run<Result>(key: string, task: () => Promise<Result>): Promise<Result> {
    const result = (this.#last.get(key) ?? Promise.resolve()).then(task);
    const forget = () => {
      if (this.#last.get(key) === finished) this.#last.delete(key);
    };
    const finished = result.then(forget, forget);
    this.#last.set(key, finished);
    return result;
  }
}
