import { expect, test } from "@playwright/test";
import { decodeJwt } from "jose";
import { callFanfare } from "../backend/fanfare.js";
import { seed } from "../backend/seed.js";
import { apiKey, tokenSecret } from "../backend/settings.js";
import { ANA, BEN, CHLOE } from "../people.js";

test("only the two example users get a token", async ({ request }) => {
  const { token } = await (await request.post(`/api/token?user=${ANA.id}`)).json();
  expect(decodeJwt(token)).toMatchObject({ sub: ANA.id, aud: "fanfare", scope: "inbox send" });
  for (const path of [`/api/token?user=${CHLOE.id}`, "/api/token"]) {
    expect((await request.post(path)).status()).toBe(403);
  }
});

test("a request with another host or origin is refused", async ({ request }) => {
  const strangers: Record<string, string>[] = [
    { Host: "other.example" },
    { Origin: "http://other.example" },
    { Origin: "null" },
  ];
  for (const headers of strangers) {
    for (const path of [`/api/token?user=${ANA.id}`, "/api/mass-send"]) {
      expect((await request.post(path, { headers })).status()).toBe(403);
    }
    expect((await request.get("/", { headers })).status()).toBe(403);
  }
});

test("only the built page is served, and a GET sends nothing", async ({ request }) => {
  for (const path of ["/server.js", "/..%2Fserver.js", "/assets/", "/api/mass-send"]) {
    expect((await request.get(path)).status()).toBe(404);
  }
});

test("the key and the secret are in nothing that the browser gets", async ({ request }) => {
  const html = await (await request.get("/")).text();
  const assets = html.match(/\/assets\/[^"]+/g) ?? [];
  expect(assets).not.toEqual([]);
  for (const path of ["/", "/api/settings", ...assets]) {
    const text = await (await request.get(path)).text();
    expect([path, text.includes(apiKey), text.includes(tokenSecret)]).toEqual([path, false, false]);
  }
});

test("seeding again adds nothing", async () => {
  async function groupsAndMessages() {
    type Page = { items: { group_id: string }[] };
    const groups = await callFanfare<Page>("GET", `/v1/users/${ANA.id}/groups`);
    const conversations = `/v1/users/${ANA.id}/conversations`;
    return {
      groups,
      chat: await callFanfare("GET", `${conversations}/${BEN.id}/messages`),
      group: await callFanfare("GET", `${conversations}/${groups.items[0]?.group_id}/messages`),
    };
  }
  const before = await groupsAndMessages();
  await seed();
  expect(await groupsAndMessages()).toEqual(before);
});
