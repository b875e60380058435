import { expect } from "@playwright/test";
import { api, button, card, chat, freshId, ok, open, READ_KEY, report, test } from "./fanfare";

test("a moderator reads what was unsent, sees other reports, suspends and resolves", async ({
  page,
}) => {
  const spammer = freshId();
  const earlier = await chat(spammer, spammer + 1, "Cheap watches");
  await report(spammer + 1, earlier.id, "spam");
  await chat(spammer + 2, spammer, "Who is this?");
  const insult = await chat(spammer, spammer + 2, "<b>You fool</b>");
  const { id } = await report(spammer + 2, insult.id, "<i>insult</i>");
  const path = { id: spammer, message: insult.id };
  const unsent = await api.POST("/v1/users/{id}/messages/{message}/recall", { params: { path } });
  expect(unsent.response.status).toBe(204);

  await open(page, "/reports");
  await page.getByRole("link", { name: `User ${spammer}: <i>insult</i>` }).click();
  await expect(card(page, "Messages as they were reported").locator(".bubble")).toHaveText([
    /^Who is this\?/,
    /^<b>You fool<\/b>.*Reported$/,
  ]);
  await expect(card(page, "Other reports of this user").getByRole("listitem")).toHaveText([
    /spam.*Cheap watches/,
  ]);

  await button(page, "Suspend").click();
  await button(page, "Suspend them").click();
  await expect(card(page, "Account")).toContainText("Suspended");
  await expect(chat(spammer, spammer + 3, "More watches")).rejects.toThrow("suspended");

  await button(page, "Resolve").click();
  await button(page, "Resolve it").click();
  await expect(page.getByRole("alert")).toHaveText("Say what was decided.");
  await page.getByLabel("Resolution").fill("Suspended for a week");
  await button(page, "Resolve it").click();
  await expect(card(page, "Details")).toContainText("Suspended for a week");
  const stored = await ok(api.GET("/v1/reports/{id}", { params: { path: { id } } }));
  expect(stored.state).toBe("resolved");

  await button(page, "Reinstate").click();
  await button(page, "Reinstate them").click();
  await expect(card(page, "Account")).toContainText("Active");

  await page.goto("/console/reports");
  const rows = page.getByRole("link", { name: `User ${spammer}:` });
  await expect(rows).toHaveText([/spam/]);
  await page.getByLabel("Show").selectOption("resolved");
  await expect(rows).toHaveText([/insult/]);
});

test("reports need their own scope", async ({ page }) => {
  await open(page, "/reports", READ_KEY);
  await expect(page.getByRole("status")).toContainText("needs a key with the scope moderate");
  await expect(page.getByRole("link", { name: "Reports" })).toHaveCount(0);
});
