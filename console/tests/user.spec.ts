import { readFile } from "node:fs/promises";
import { expect } from "@playwright/test";
import {
  act,
  api,
  button,
  card,
  chat,
  freshId,
  ok,
  open,
  READ_KEY,
  range,
  reaches,
  send,
  test,
} from "./fanfare";

test("support sees why a send did not arrive, by keyboard, and delivers and marks nothing", async ({
  page,
}) => {
  const id = freshId();
  const audience = { users: [id] };
  await api.PUT("/v1/users/{id}/blocks/{sender}", { params: { path: { id, sender: 66 } } });
  await api.PUT("/v1/users/{id}/opt-outs/{category}", {
    params: { path: { id, category: "news" } },
  });
  for (const [sender_id, text] of [
    [8, "Lunch?"],
    [9, "Call me"],
  ] as const) {
    await ok(
      api.POST("/v1/messages", {
        body: { sender_id, recipient_id: id, parts: [{ type: "text", text }] },
      }),
    );
  }
  await reaches((await send("Unwanted", { audience, category: "news" })).id, "completed");
  const waiting = await send("Waiting", { audience, delivery: "on_read" });
  await reaches(waiting.id, "live");

  await open(page, "/users", READ_KEY);
  await expect(page.getByRole("heading", { level: 1 })).toBeFocused();
  await page.keyboard.press("Tab");
  await page.keyboard.type(` ${id} \n`);
  await expect(page.locator(".bubble")).toContainText("Call me");
  for (const key of ["Tab", "Tab", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await expect(page).toHaveURL(`/console/users/${id}/8`);
  await expect(page.locator(".bubble")).toContainText("Lunch?");
  await expect(card(page, "Deliveries")).toContainText(
    /Waiting.*when they next open the app.*Unwanted.*From 1 · news.*opted out/,
  );
  await expect(card(page, "Blocks")).toContainText("User 66");
  await expect(card(page, "Opt-outs")).toContainText("news");

  expect((await reaches(waiting.id, "live")).progress?.delivered).toBe(0);
  const params = { path: { id }, query: { deliver: false } };
  expect(await ok(api.GET("/v1/users/{id}/unread", { params }))).toEqual({ total: 2, requests: 0 });
});

test("support sees an account's state, and that a send skipped it for that", async ({ page }) => {
  const id = freshId();
  const set = (state: "suspended" | "closed") =>
    ok(api.PUT("/v1/users/{id}/state", { params: { path: { id } }, body: { state } }));
  await open(page, `/users/${id}`, READ_KEY);
  await expect(card(page, "Account")).toContainText(/Active.*can send and receive/);
  await set("suspended");
  await expect(card(page, "Account")).toContainText(/Suspended.*still receive/);

  await set("closed");
  await reaches((await send("Too late", { audience: { users: [id] } })).id, "completed");
  await page.reload();
  await expect(card(page, "Account")).toContainText(/Closed.*neither send nor receive/);
  await expect(card(page, "Deliveries")).toContainText(/Too late.*account was closed/);
  await page.screenshot({ path: "test-results/screens/user-closed.png" });
});

test("a user's page answers for sends that never reached them", async ({ page }) => {
  const id = freshId();
  const others = await send("For others", {
    audience: { users: [id + 1] },
    biz_code: `Others ${id}`,
  });
  const later = await send("Later", { audience: { users: [id] }, send_at: "2099-01-01T00:00:00Z" });
  const toAll = await send("For everyone", { audience: { all: true } });
  await reaches(toAll.id, "live");
  await act(toAll.id, "cancel");
  await reaches(others.id, "completed");

  await open(page, `/users/${id}`, READ_KEY);
  await expect(card(page, "Deliveries")).toContainText(
    /For everyone.*was cancelled, so no inbox has it now/,
  );
  const asking = card(page, "Ask about any send");
  await asking.getByLabel("Find it").fill(`others ${id}`);
  await expect(asking.getByRole("option")).toHaveCount(2);
  await asking.getByLabel("Send", { exact: true }).selectOption(others.id);
  await expect(asking).toContainText("They were not in its audience.");
  await asking.getByLabel("Find it").fill(`https://example.com/console/sends/${later.id}`);
  await expect(asking).toContainText("It has not started");
});

test("a long thread is read whole, stays with its person, and goes into a ticket", async ({
  page,
}) => {
  const [id, peer] = [freshId(), 77];
  const line = (number: number) => ({
    idempotency_key: number,
    sender_id: number % 2 ? id : peer,
    recipient_id: number % 2 ? peer : id,
    sent_at: new Date(Date.UTC(2025, 5, 1, 9, number)).toISOString(),
    parts: [{ type: "text", text: `Line ${number}` }],
  });
  await ok(
    api.POST("/v1/messages/import", {
      body: range(0, 300)
        .map((number) => JSON.stringify(line(number)))
        .join("\n"),
      bodySerializer: String,
    }),
  );
  const { id: message } = await chat(peer, id, "Typo");
  const parts = [{ type: "custom" as const, data: { order: 12 } }];
  await ok(
    api.PATCH("/v1/users/{id}/messages/{message}", {
      params: { path: { id: peer, message } },
      body: { parts },
    }),
  );

  await page.setViewportSize({ width: 375, height: 700 });
  await open(page, `/users/${id}`, READ_KEY);
  await expect(page.locator(".bubble")).toHaveCount(301);
  await chat(88, id, "Someone else");
  await button(page, "Look up").click();
  await expect(card(page, "Conversations")).toContainText("With 88");
  await expect(page.locator(".bubble")).toHaveCount(301);

  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(page, "Save").click(),
  ]);
  const text = await readFile(await download.path(), "utf8");
  expect(text).toContain(
    `are not shown.\n\nUser 77 · 1 Jun 2025, 10:00:00 BST\n    Line 0\n\nUser ${id} · `,
  );
  expect(text).toMatch(/Line 299\n\nUser 77 · .* · edited .*\n {4}Data: {"order":12}$/);
  await page.getByRole("link", { name: "With 88" }).click();
  await expect(page.locator(".bubble")).toBeInViewport();
});
