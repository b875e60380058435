import { readFile } from "node:fs/promises";
import { expect } from "@playwright/test";
import { api, button, card, chat, freshId, ok, open, READ_KEY, react, test } from "./fanfare";

test("a user's page shows groups, replies and reactions", async ({ page }) => {
  const [ana, bo] = [freshId(), freshId()];
  const body = { owner_id: ana, member_ids: [bo], name: "<b>Hikers</b>" };
  const group = await ok(api.POST("/v1/groups", { body }));
  const question = await chat(ana, group.id, "Saturday?");
  await chat(bo, group.id, "I am in", question.id);
  await react(bo, question.id, "👍");

  await open(page, `/users/${bo}`, READ_KEY);
  await expect(card(page, "Groups")).toContainText("Group <b>Hikers</b>Member · 2 members");
  const thread = page.getByRole("region", { name: `Messages with ${group.id}` });
  await expect(thread).toContainText("made the group");
  await expect(thread.getByRole("list", { name: "Reactions" })).toHaveText(`👍 ${bo}`);
  await expect(thread.locator(".own")).toHaveText([
    new RegExp(`^In reply to user ${ana}: Saturday\\?I am in`),
  ]);

  const saving = page.waitForEvent("download");
  await button(page, "Save").click();
  const saved = await readFile(await (await saving).path(), "utf8");
  expect(saved).toContain(`with group ${group.id}`);
  expect(saved).toContain(`    Saturday?\n    👍 from ${bo}`);
});

test("requests are shown apart from the inbox", async ({ page }) => {
  const id = freshId();
  await chat(id + 1, id, "From a friend");
  const params = { path: { id } };
  await ok(api.PUT("/v1/users/{id}/preferences", { params, body: { messages_from: "followed" } }));
  await chat(id + 2, id, "From a stranger");

  await open(page, `/users/${id}`, READ_KEY);
  await expect(card(page, "Conversations").locator(".bubble")).toHaveText([/^From a friend/]);
  await button(page, "Show their requests").click();
  await expect(card(page, "Requests").locator(".bubble")).toHaveText([/^From a stranger/]);
});
