import { createParser } from "eventsource-parser";
import type { Api } from "./api.js";
import type { Schemas } from "./types.js";

export interface StreamHandlers {
  sync(page: Schemas["SyncPage"]): void;
  typing(event: { peer_id: string; user_id: string }): void;
}

/** Reads one connection to its end. An event that is cut short is never handed on. */
export function readStream(api: Api, cursor: string, handlers: StreamHandlers): Promise<void> {
  const parser = createParser({
    onEvent({ event, data }) {
      if (event === "sync" || event === "typing") handlers[event](JSON.parse(data));
    },
  });
  const url = `${api.userUrl}/stream?${new URLSearchParams({ cursor })}`;
  const init = { headers: { Accept: "text/event-stream" } };

  return api.lifetime.watch(api.timing.silence, async (signal, progress) => {
    const response = await api.transport.open(url, init, signal);
    if (!response.body) throw new Error("The stream has no body");
    const reader = response.body.getReader();
    const decoder = new TextDecoder();
    // Node stops passing on an abort once it has collected the request, so this cancels too.
    const cancel = () => reader.cancel().catch(() => {});
    signal.addEventListener("abort", cancel);
    try {
      for (;;) {
        const { done, value } = await reader.read();
        if (done || signal.aborted) return;
        progress();
        parser.feed(decoder.decode(value, { stream: true }));
      }
    } finally {
      cancel();
    }
  });
}
