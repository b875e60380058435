import { type Api, bodyOf, randomKey } from "./api.js";
import { asError } from "./errors.js";
import { partsOf } from "./messages.js";
import { Queues } from "./queues.js";
import { Refresher } from "./refresher.js";
import type { Content, Outgoing, SendResult } from "./types.js";

/** Sends that the stream has not given back yet. A send's `client_ref` is its idempotency key too. */
export class Outbox {
  readonly byClientRef = new Map<string, Outgoing>();
  readonly #queues = new Queues();
  readonly #overdue: Refresher;

  constructor(
    private readonly api: Api,
    loadNewest: (peerId: string) => Promise<void>,
    private readonly onChange: () => void,
  ) {
    this.#overdue = new Refresher(api, async (clientRef) => {
      const outgoing = this.byClientRef.get(clientRef);
      if (!outgoing) return;
      await loadNewest(outgoing.peer_id);
      this.remove(clientRef);
    });
  }

  send(peerId: string, content: Content, replyTo: string | undefined): Promise<SendResult> {
    return this.#start({
      client_ref: randomKey(),
      peer_id: peerId,
      parts: partsOf(content),
      reply_to: replyTo,
      created_at: new Date().toISOString(),
      status: "sending",
      error: undefined,
    });
  }

  async resend(clientRef: string): Promise<SendResult> {
    const outgoing = this.byClientRef.get(clientRef);
    if (outgoing?.status !== "failed") {
      return { ok: false, error: new Error("No failed send has this client_ref") };
    }
    return this.#start({ ...outgoing, status: "sending", error: undefined });
  }

  discard(clientRef: string): void {
    if (this.byClientRef.get(clientRef)?.status === "failed") this.remove(clientRef);
  }

  remove(clientRef: string): void {
    if (this.byClientRef.delete(clientRef)) this.onChange();
  }

  async #start(outgoing: Outgoing): Promise<SendResult> {
    const clientRef = outgoing.client_ref;
    this.byClientRef.set(clientRef, outgoing);
    this.onChange();
    try {
      const { id } = await this.#queues.run(outgoing.peer_id, () => this.#post(outgoing));
      this.#update({ ...outgoing, status: "sent" });
      // The stream leaves out a message that was removed at once, or sent before a fresh start.
      const patience = 4 * this.api.timing.firstRetry;
      this.api.lifetime.after(patience, () => this.#overdue.request(clientRef));
      return { ok: true, id };
    } catch (thrown) {
      const error = asError(thrown);
      this.#update({ ...outgoing, status: "failed", error });
      return { ok: false, error };
    }
  }

  #post({ client_ref, peer_id, parts, reply_to }: Outgoing) {
    const sender_id = this.api.userId;
    return bodyOf(
      this.api.client.POST("/v1/messages", {
        params: { header: { "Idempotency-Key": client_ref } },
        body: { sender_id, recipient_id: peer_id, parts: [...parts], reply_to, client_ref },
      }),
    );
  }

  /** The stream may have given the message before the reply came. */
  #update(outgoing: Outgoing): void {
    if (!this.byClientRef.has(outgoing.client_ref)) return;
    this.byClientRef.set(outgoing.client_ref, outgoing);
    this.onChange();
  }
}
