import type { Api } from "./api.js";

/** Who is typing to the user, and telling others that the user is. */
export class Typing {
  /** By peer and then by typist, the function that cancels their timer. */
  readonly #typists = new Map<string, Map<string, () => void>>();
  readonly #recentlyTold = new Set<string>();

  constructor(
    private readonly api: Api,
    private readonly onChange: () => void,
  ) {}

  in(peerId: string): string[] {
    return [...(this.#typists.get(peerId)?.keys() ?? [])];
  }

  started(peerId: string, userId: string): void {
    if (userId === this.api.userId) return;
    const typists = this.#typists.get(peerId) ?? new Map<string, () => void>();
    this.#typists.set(peerId, typists);
    typists.get(userId)?.();
    const stop = () => this.stopped(peerId, userId);
    typists.set(userId, this.api.lifetime.after(this.api.timing.typing, stop));
    this.onChange();
  }

  stopped(peerId: string, userId: string): void {
    const typists = this.#typists.get(peerId);
    const cancelTimer = typists?.get(userId);
    if (!typists || !cancelTimer) return;
    cancelTimer();
    typists.delete(userId);
    if (typists.size === 0) this.#typists.delete(peerId);
    this.onChange();
  }

  tell(peerId: string): void {
    if (this.#recentlyTold.has(peerId)) return;
    const { lifetime, timing, transport, userUrl } = this.api;
    this.#recentlyTold.add(peerId);
    lifetime.after(timing.typing / 2, () => this.#recentlyTold.delete(peerId));
    // A retry would come too late to be true.
    const url = `${userUrl}/conversations/${encodeURIComponent(peerId)}/typing`;
    transport.once(url, { method: "POST" }).catch(() => {});
  }
}
