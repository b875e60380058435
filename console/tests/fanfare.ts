// What every test has: the API behind the console's back, and a page that is watched.

import { test as base, expect, type Page } from "@playwright/test";
import createClient from "openapi-fetch";
import type { components, paths } from "../src/api/schema";

export const KEY = process.env.FANFARE_API_KEY ?? "";
export const READ_KEY = process.env.FANFARE_READ_KEY ?? "";
const ORIGIN = process.env.FANFARE_DM_URL ?? "";

export const api = createClient<paths>({
  baseUrl: ORIGIN,
  headers: { Authorization: `Bearer ${KEY}` },
});

export async function ok<T>(request: Promise<{ data?: T; error?: unknown }>): Promise<T> {
  const { data, error } = await request;
  if (data === undefined) throw new Error(JSON.stringify(error));
  return data;
}

/** Fails any test in which the page throws, breaks its policy, asks another host or puts a key in a URL. */
export const test = base.extend({
  page: async ({ page }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => faults.push(dialog.message()));
    page.on(
      "console",
      (line) => line.text().includes("Content Security Policy") && faults.push(line.text()),
    );
    page.on("request", (request) => {
      const url = request.url();
      if (new URL(url).origin !== ORIGIN && !url.startsWith("data:")) faults.push(url);
      if (url.includes(KEY) || url.includes(READ_KEY)) faults.push(url);
    });
    await use(page);
    expect(faults).toEqual([]);
  },
});

export async function open(page: Page, path: string, key = KEY) {
  await page.goto(`/console${path}`);
  await page.getByLabel("API key").fill(key);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("button", { name: "Sign out" })).toBeVisible();
}

export function button(page: Page, name: string) {
  return page.getByRole("button", { name, exact: true });
}

export function card(page: Page, name: string) {
  return page.getByRole("region", { name, exact: true });
}

/** An id that no other test has used, with room for a million after it. */
export function freshId(): number {
  return 1_000_000 * Math.ceil(Math.random() * 1e9);
}

export function range(first: number, count: number): number[] {
  return Array.from({ length: count }, (_, offset) => first + offset);
}

export function send(text: string, options: Partial<components["schemas"]["BroadcastRequest"]>) {
  const body = { sender_id: 1, parts: [{ type: "text" as const, text }], audience: {}, ...options };
  return ok(api.POST("/v1/broadcasts", { body }));
}

export function upload(name: string, file: string, keep?: string) {
  return ok(
    api.POST("/v1/lists", {
      params: { query: { name, keep } },
      body: file,
      bodySerializer: String,
    }),
  );
}

export async function reaches(id: string, state: string) {
  const read = () => ok(api.GET("/v1/broadcasts/{id}", { params: { path: { id } } }));
  await expect.poll(async () => (await read()).state).toBe(state);
  return read();
}

export async function sendsOf(sender_id: number) {
  return (await ok(api.GET("/v1/broadcasts", { params: { query: { sender_id } } }))).items;
}

export async function inbox(id: number) {
  const { items } = await ok(api.GET("/v1/users/{id}/sync", { params: { path: { id } } }));
  return items.flatMap((item) => (item.kind === "message" ? [item.parts[0]?.text] : []));
}

export async function writeToChosenUsers(page: Page, sender: number) {
  await open(page, "/compose");
  await page.getByLabel("Sender").fill(String(sender));
  await page.getByLabel("Text", { exact: true }).fill("Hello");
  await page.getByLabel("Who").selectOption("users");
  await page.getByLabel("User ids").fill(`${sender + 1}, ${sender + 2}`);
}

export async function startAt(page: Page, moment: string) {
  const [date = "", time = ""] = moment.split("T");
  await page.getByLabel("Start date").fill(date);
  await page.getByLabel("Start time").fill(time);
}

export function chat(
  sender_id: number,
  recipient_id: number | string,
  text: string,
  reply_to?: string,
) {
  return ok(
    api.POST("/v1/messages", {
      body: { sender_id, recipient_id, parts: [{ type: "text", text }], reply_to },
    }),
  );
}

export async function react(id: number, message: string, reaction: string) {
  const { response } = await api.PUT("/v1/users/{id}/messages/{message}/reaction", {
    params: { path: { id, message } },
    body: { reaction },
  });
  expect(response.status).toBe(204);
}

export function report(id: number, message_id: string, reason: string, note?: string) {
  const body = { message_id, reason, note };
  return ok(api.POST("/v1/users/{id}/reports", { params: { path: { id } }, body }));
}

export function act(id: string, verb: "pause" | "cancel") {
  return ok(api.POST(`/v1/broadcasts/{id}/${verb}`, { params: { path: { id } } }));
}

export function patch(id: string, body: components["schemas"]["BroadcastPatch"]) {
  return ok(api.PATCH("/v1/broadcasts/{id}", { params: { path: { id } }, body }));
}
