// Every screen with lifelike data, in light, in dark and on a phone. The pictures are left in test-results.

import AxeBuilder from "@axe-core/playwright";
import { expect, type Page } from "@playwright/test";
import {
  api,
  button,
  card,
  chat,
  ok,
  open,
  range,
  reaches,
  react,
  report,
  send,
  test,
  upload,
} from "./fanfare";

const [SHOP, FIRST] = [12, 4_100_000];
const LOOKS = [
  ["light", "light", 1360],
  ["dark", "dark", 1360],
  ["phone", "light", 375],
] as const;

async function inspect(page: Page, screen: string) {
  await expect(page.locator(".loading")).toHaveCount(0);
  for (const [look, colorScheme, width] of LOOKS) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    await page.setViewportSize({ width, height: 860 });
    // The console has no frames, so the check needs no page of its own to gather them in.
    const axe = new AxeBuilder({ page }).setLegacyMode().options({ resultTypes: ["violations"] });
    // The dark look changes nothing but colours.
    if (look === "dark") axe.withRules(["color-contrast", "link-in-text-block"]);
    const { violations } = await axe.analyze();
    expect
      .soft(violations.map((it) => `${screen}, ${look}: ${it.id} at ${it.nodes[0]?.html}`))
      .toEqual([]);
    expect
      .soft(await page.evaluate(() => document.documentElement.scrollWidth))
      .toBeLessThanOrEqual(width);
    // A window as tall as the page keeps the fixed bars at its edges.
    const height = await page.evaluate(() => document.documentElement.scrollHeight);
    if (screen !== "review") await page.setViewportSize({ width, height });
    await page.screenshot({ path: `test-results/screens/${screen}-${look}.png`, caret: "initial" });
  }
}

async function click(message: string, users: number[]) {
  for (const id of users) {
    await api.POST("/v1/users/{id}/messages/{message}/click", {
      params: { path: { id, message } },
    });
  }
}

async function populate() {
  const rows = range(FIRST, 24_000).map((id) => `${id},${id % 9 ? "Ana" : ""},SPRING-${id % 9973}`);
  const list = await upload(
    "Spring customers",
    `user_id,first_name,coupon\n${rows.join("\n")}`,
    "first_name,coupon",
  );
  await ok(
    api.PUT("/v1/categories/{category}", {
      params: { path: { category: "offers" } },
      body: { cap: { messages: 3, per: "7d" } },
    }),
  );
  for (const id of range(FIRST + 1, 14)) {
    await api.PUT("/v1/users/{id}/opt-outs/{category}", {
      params: { path: { id, category: "offers" } },
    });
  }
  const [sender_id, audience] = [SHOP, { list: list.id }];
  const terms = await send("We have updated our terms of sale", {
    sender_id,
    audience: { users: range(FIRST, 640) },
    biz_code: "legal",
  });
  await reaches(terms.id, "completed");
  await click(terms.id, range(FIRST, 71));
  const wrong = await send("Free shipping all wekend", {
    sender_id,
    audience: { users: range(FIRST, 300) },
    category: "offers",
  });
  await reaches(wrong.id, "completed");
  await api.POST("/v1/broadcasts/{id}/recall", { params: { path: { id: wrong.id } } });
  await send("Summer preview: see it first", {
    sender_id,
    audience,
    category: "offers",
    send_at: "2099-06-01T08:00:00Z",
  });
  await send("Your weekly picks are here", {
    sender_id,
    audience,
    delivery: "on_read",
    category: "digest",
  });
  const parts = [
    {
      type: "rich" as const,
      title: "The spring sale starts today",
      text: "Hi {{first_name}}, take 20% off with {{coupon}}.",
      url: "https://example.com/spring",
    },
  ];
  const personalize = { list: list.id, defaults: { first_name: "there", coupon: "SPRING" } };
  const sale = await send("", {
    sender_id,
    audience,
    parts,
    personalize,
    category: "offers",
    biz_code: "spring-sale",
    rate: 400,
  });
  for (const [sender_id, recipient_id, text] of [
    [77, FIRST + 3, "Did you get the coupon?"],
    [FIRST + 3, 77, "No, nothing yet"],
    [77, FIRST + 3, "Mine came this morning. Ask support!"],
  ] as const) {
    await ok(
      api.POST("/v1/messages", {
        body: { sender_id, recipient_id, parts: [{ type: "text", text }] },
      }),
    );
  }
  return { list, sale };
}

test("a group and a report are accessible and fit, in each look", async ({ page }) => {
  test.setTimeout(10 * 60_000);
  const [ana, bo, cy] = [5_200_001, 5_200_002, 5_200_003];
  const body = { owner_id: ana, member_ids: [bo, cy], name: "Saturday hikers" };
  const group = await ok(api.POST("/v1/groups", { body }));
  const question = await chat(ana, group.id, "Who is coming to the ridge this week?");
  await chat(bo, group.id, "I am, if we start early", question.id);
  await react(bo, question.id, "👍");
  await react(cy, question.id, "👍");
  const offer = await chat(cy, group.id, "Forget hiking, and double your savings in a week");
  await report(ana, offer.id, "spam");
  const { id } = await report(bo, offer.id, "scam", "They posted this in two other groups.");

  await open(page, `/users/${bo}`);
  await expect(card(page, "Conversations")).toContainText("Saturday hikers");
  await inspect(page, "group");
  await page.goto("/console/reports");
  await expect(card(page, "Queue")).toContainText("scam");
  await inspect(page, "reports");
  await page.goto(`/console/reports/${id}`);
  await expect(button(page, "Suspend")).toBeVisible();
  await inspect(page, "report");
});

test("on a narrow screen with large text, no word is broken and nothing is wider than it", async ({
  page,
}) => {
  const { id } = await send(`Z${"\u0301".repeat(60)}algo`, { audience: { users: [FIRST - 1] } });
  await reaches(id, "completed");
  await page.setViewportSize({ width: 320, height: 700 });
  await open(page, "/sends");
  for (const [name, path] of Object.entries({
    sends: "/sends",
    send: `/sends/${id}`,
    compose: "/compose",
    user: `/users/${FIRST - 1}`,
  })) {
    await page.goto(`/console${path}`);
    await page.evaluate(() => document.documentElement.style.setProperty("font-size", "150%"));
    await expect(page.locator(".card").first()).toBeVisible();
    await expect(page.locator(".loading")).toHaveCount(0);
    const broken = await page.locator("nav a, .badge").evaluateAll((all) =>
      all
        .filter(({ lastChild }) => {
          const word = document.createRange();
          if (lastChild) word.selectNode(lastChild);
          return word.getClientRects().length > 1;
        })
        .map(({ textContent }) => textContent),
    );
    expect
      .soft([name, broken, await page.evaluate(() => document.documentElement.scrollWidth)])
      .toEqual([name, [], 320]);
    await page.screenshot({ path: `test-results/screens/${name}-large-text.png`, fullPage: true });
  }
});

test("every screen is accessible and fits, in each look", async ({ page }) => {
  // It checks 21 pictures, on cores that the Rust tests are using too.
  test.setTimeout(15 * 60_000);
  const { list, sale } = await populate();
  await page.goto("/console/");
  await expect(page.getByLabel("API key")).toBeVisible();
  await inspect(page, "sign-in");

  await open(page, `/sends?sender=${SHOP}`);
  await expect(card(page, "Broadcasts")).toContainText("spring-sale");
  await inspect(page, "sends");

  await page.goto("/console/compose");
  await page.getByLabel("Sender").fill(String(SHOP));
  await page
    .getByLabel("Text", { exact: true })
    .fill("Last day, {{first_name}}: {{coupon}} ends tonight.");
  await page.getByLabel("List", { exact: true }).selectOption(list.id);
  await button(page, "Leave some out").click();
  await page.getByLabel("Who").last().selectOption("clickers_of");
  await page.getByLabel("Send", { exact: true }).selectOption(sale.id);
  await page.getByLabel("Take them from").selectOption(list.id);
  await page.getByLabel("Default for {{first_name}}").fill("there");
  await page.getByLabel("Default for {{coupon}}").fill("SPRING");
  await page.getByLabel("Category").fill("offers");
  await page.getByLabel("As seen by user").fill(String(FIRST));
  await expect(page.locator(".bubble")).toContainText("Last day, Ana");
  await inspect(page, "compose");
  await button(page, "Review and send").click();
  await expect(button(page, "Send to 23,986 people")).toBeEnabled();
  await inspect(page, "review");

  await page.goto("/console/lists");
  const buffer = Buffer.from("Customer ID,First Name,City\n4100001,Ana,Porto\n4100002,Bo,Oslo");
  await page
    .getByLabel("File")
    .setInputFiles({ name: "Newsletter.csv", mimeType: "text/csv", buffer });
  await expect(page.getByLabel("City")).toBeVisible();
  await inspect(page, "lists");
  await page.goto(`/console/users/${FIRST + 3}/77`);
  await expect(card(page, "Deliveries")).toContainText("The spring sale");
  await inspect(page, "user");

  await page.goto(`/console/sends/${sale.id}`);
  await click(sale.id, range(FIRST + 20, 420));
  await expect(card(page, "Report")).toContainText(/Clicked[1-9]/);
  await inspect(page, "send");
  await api.POST("/v1/broadcasts/{id}/cancel", { params: { path: { id: sale.id } } });
});
