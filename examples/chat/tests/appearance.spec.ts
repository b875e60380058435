// The page in light, in dark and on a phone. The pictures are left in test-results.

import AxeBuilder from "@axe-core/playwright";
import { expect, type Page } from "@playwright/test";
import { test } from "./phones";

const LOOKS = [
  ["light", "light", 1280],
  ["dark", "dark", 1280],
  ["narrow", "light", 320],
] as const;

async function inspect(page: Page, scene: string) {
  for (const [look, colorScheme, width] of LOOKS) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    await page.setViewportSize({ width, height: 800 });
    await page.screenshot({ path: `test-results/screens/${scene}-${look}.png`, fullPage: true });
    const { violations } = await new AxeBuilder({ page })
      .options({ resultTypes: ["violations"] })
      .analyze();
    const found = violations.map(
      ({ id, nodes }) => `${scene}, ${look}: ${id} at ${nodes[0]?.html}`,
    );
    expect.soft(found).toEqual([]);
    expect.soft(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
  }
}

test("the page is accessible and fits, in each look", async ({ page, phones: { ana, ben } }) => {
  test.setTimeout(5 * 60_000);
  await expect(ana.screen.locator(".message").first()).toBeVisible();
  await page.getByRole("button", { name: "Make a mass send" }).click();
  await expect(ana.screen.locator(".banner")).toContainText("Summit Outfitters");
  await expect(ben.conversation("Summit Outfitters")).toContainText("unread");
  await inspect(page, "first");

  await ana.open("Summit Outfitters");
  await ben.open("Saturday hikers");
  await ben.screen.getByRole("button", { name: "Reply" }).last().click();
  await ben.screen.getByRole("button", { name: "React" }).last().click();
  await inspect(page, "group");
});
