// Two users chat, and one of them watches on a device.

import createClient from "openapi-fetch";
import { Device, expect } from "./device.js";
import type { components, paths } from "./dm-api.js";

const api = createClient<paths>({
  baseUrl: process.env.FANFARE_DM_URL,
  headers: { Authorization: `Bearer ${process.env.FANFARE_API_KEY}` },
});
const [me, peer] = ["600", "601"];

async function send(
  sender_id: string,
  recipient_id: string,
  part: components["schemas"]["PartInput"],
) {
  const sent = await expect(
    api.POST("/v1/messages", {
      params: { header: { "Idempotency-Key": crypto.randomUUID() } },
      body: { sender_id, recipient_id, parts: [part] },
    }),
  );
  return sent?.id ?? "";
}

const device = new Device(api, me);
await expect(
  api.DELETE("/v1/users/{id}/conversations/{peer}", { params: { path: { id: me, peer } } }),
);
const typo = await send(me, peer, { type: "text", text: "Lunch at non?" });
const regret = await send(me, peer, { type: "text", text: "Your treat" });
await device.sync();

await expect(
  api.PATCH("/v1/users/{id}/messages/{message}", {
    params: { path: { id: me, message: typo } },
    body: { parts: [{ type: "text", text: "Lunch at noon?" }] },
  }),
);
await expect(
  api.POST("/v1/users/{id}/messages/{message}/recall", {
    params: { path: { id: me, message: regret } },
  }),
);
await expect(
  api.POST("/v1/users/{id}/conversations/{peer}/read", {
    params: { path: { id: peer, peer: me } },
    body: { message_id: typo, receipt: true },
  }),
);
await send(peer, me, { type: "custom", data: { kind: "voice", seconds: 4 } });
await device.sync(5);
console.log(device.screen(peer).join("\n"));

const history = await expect(
  api.GET("/v1/users/{id}/conversations/{peer}/messages", { params: { path: { id: me, peer } } }),
);
console.log(
  `The history, newest first, is from ${history?.items.map((it) => it.sender_id).join(" and ")}`,
);
