import type { InboxState, Status } from "./types.js";

type Connection = Pick<InboxState, "status" | "error">;

/** Computes the state when it is asked for, and tells listeners once for a burst of changes. */
export class Store {
  readonly #listeners = new Set<(state: InboxState) => void>();
  #connection: Connection = { status: "connecting", error: undefined };
  #state: InboxState | undefined;
  #isScheduled = false;

  constructor(private readonly compute: (connection: Connection) => InboxState) {}

  get status(): Status {
    return this.#connection.status;
  }

  get state(): InboxState {
    this.#state ??= this.compute(this.#connection);
    return this.#state;
  }

  subscribe(listener: (state: InboxState) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  setStatus(status: Status, error?: Error): void {
    if (status === this.status && error === this.#connection.error) return;
    this.#connection = { status, error };
    this.changed();
  }

  changed(): void {
    this.#state = undefined;
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    queueMicrotask(() => {
      this.#isScheduled = false;
      for (const listener of this.#listeners) {
        // Each has a task of its own, so that one which throws does not stop the others.
        queueMicrotask(() => this.#listeners.has(listener) && listener(this.state));
      }
    });
  }
}
