// Works the two phones as a person would. Tests share their users, so each writes texts of its own.

import { randomUUID } from "node:crypto";
import { test as base, expect, type Locator, type Page } from "@playwright/test";

export class Phone {
  readonly screen: Locator;
  readonly input: Locator;

  constructor(page: Page, name: string) {
    this.screen = page.getByRole("region", { name: `${name}'s phone` });
    this.input = this.screen.getByRole("textbox");
  }

  conversation(title: string) {
    const heading = this.screen.page().locator("strong").getByText(title, { exact: true });
    return this.screen.locator(".conversations button").filter({ has: heading });
  }

  message(text: string) {
    const paragraph = this.screen.page().locator(".bubble > p", { hasText: text });
    return this.screen.locator(".message").filter({ has: paragraph });
  }

  async isLive() {
    await expect(this.screen.locator(".connection")).toHaveText("Live");
  }

  async showList() {
    const back = this.screen.getByRole("button", { name: "Back to chats" });
    if (await back.isVisible()) await back.click();
  }

  async open(title: string) {
    await this.showList();
    await this.conversation(title).click();
  }

  async send(text: string) {
    await this.input.fill(text);
    await this.input.press("Enter");
  }

  async react(text: string, reaction: string) {
    await this.message(text).getByRole("button", { name: "React" }).click();
    await this.message(text).getByRole("button", { name: reaction }).click();
  }
}

export function unique(text: string) {
  return `${text} ${randomUUID().slice(0, 8)}`;
}

export const test = base.extend<{ phones: { ana: Phone; ben: Phone } }>({
  phones: async ({ page }, use) => {
    const errors: Error[] = [];
    page.on("pageerror", (error) => errors.push(error));
    await page.goto("/");
    const ana = new Phone(page, "Ana");
    const ben = new Phone(page, "Ben");
    await ana.isLive();
    await ben.isLive();
    await use({ ana, ben });
    expect(errors).toEqual([]);
  },
});
