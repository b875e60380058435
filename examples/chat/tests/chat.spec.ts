import { expect } from "@playwright/test";
import { test, unique } from "./phones";

test("typing shows, and a message is unread until it is opened", async ({
  phones: { ana, ben },
}) => {
  await ben.open("Ana");
  await ben.showList();
  await expect(ben.conversation("Ana")).not.toContainText("unread");

  await ana.input.pressSequentially("Hel");
  await expect(ben.conversation("Ana")).toContainText("Ana is typing");
  const text = unique("Hello");
  await ana.send(text);
  await expect(ben.conversation("Ana")).toContainText(text);
  await expect(ben.conversation("Ana").locator(".unread")).toHaveText("1 unread");

  await ben.open("Ana");
  await expect(ben.message(text)).toBeVisible();
  await expect(ana.message(text)).toContainText("Seen");
  await ben.input.pressSequentially("Hi");
  await expect(ana.screen.locator(".typing")).toHaveText("Ben is typing");
  await ben.showList();
  await expect(ben.conversation("Ana")).not.toContainText("unread");
});

test("a send shows at once, and arrives once after an outage", async ({
  page,
  phones: { ana, ben },
}) => {
  await ben.open("Ana");
  await page.route("**/v1/messages", (route) => route.abort());
  const text = unique("From a tunnel");
  await ana.send(text);
  await expect(ana.message(text)).toContainText("Sending");
  await expect(ben.message(text)).toHaveCount(0);

  await page.unrouteAll();
  await expect(ana.message(text)).toContainText("Seen");
  await expect(ana.message(text)).toHaveCount(1);
  await expect(ben.message(text)).toHaveCount(1);
});

test("a refused send says so, and can be discarded", async ({ phones: { ana } }) => {
  const text = unique("Too long");
  await ana.send(`${text} ${"word ".repeat(15_000)}`);
  await expect(ana.message(text)).toContainText("Not sent");
  await ana.message(text).getByRole("button", { name: "Discard" }).click();
  await expect(ana.message(text)).toHaveCount(0);
});

test("a reply and a reaction in the group reach both, and outlast a reload", async ({
  page,
  phones: { ana, ben },
}) => {
  await ana.open("Saturday hikers");
  await ben.open("Saturday hikers");
  const question = unique("Who is driving?");
  const answer = unique("I am");
  await ana.send(question);
  await ben.message(question).getByRole("button", { name: "Reply" }).click();
  await expect(ben.input).toBeFocused();
  await ben.send(answer);
  await ana.react(answer, "👍");
  await expect(ben.message(answer).getByLabel("Reactions")).toHaveText("👍 Ana");

  await page.reload();
  for (const phone of [ana, ben]) {
    await phone.isLive();
    await phone.open("Saturday hikers");
    await expect(phone.message(answer).getByRole("blockquote")).toContainText(question);
    await expect(phone.message(answer).getByLabel("Reactions")).toHaveText("👍 Ana");
  }
  await ana.react(answer, "👍");
  await expect(ben.message(answer).getByLabel("Reactions")).toHaveCount(0);
});

test("a mass send arrives on both phones", async ({ page, phones: { ana, ben } }) => {
  const reply = page.waitForResponse("**/api/mass-send");
  await page.getByRole("button", { name: "Make a mass send" }).click();
  const { id } = await (await reply).json();
  await ana.screen.locator(".banner", { hasText: "Summit Outfitters" }).click();
  await ben.open("Summit Outfitters");
  for (const phone of [ana, ben]) {
    const arrived = phone.screen.locator(`[data-broadcast="${id}"]`);
    await expect(arrived).toContainText("The spring sale starts today");
  }
});

test("markup is shown as text, and a long word stays in its phone", async ({
  phones: { ana, ben },
}) => {
  const text = unique(`<b>bold</b> &amp; <img src="/logo.svg"> ${"w".repeat(200)}`);
  await ana.send(text);
  await expect(ben.conversation("Ana")).toContainText(text);
  await ben.open("Ana");
  await expect(ben.message(text)).toBeVisible();
  await expect(ben.screen.locator("b, img")).toHaveCount(0);
  const overflow = await ben.screen
    .getByRole("log")
    .evaluate((log) => log.scrollWidth - log.clientWidth);
  expect(overflow).toBe(0);
});
