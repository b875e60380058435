import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "tests",
  // The brake is shared by all sends.
  workers: 1,
  forbidOnly: true,
  timeout: 120_000,
  expect: { timeout: 30_000 },
  reporter: "list",
  use: {
    baseURL: process.env.FANFARE_DM_URL,
    timezoneId: "Europe/London",
    viewport: { width: 1360, height: 900 },
    screenshot: "only-on-failure",
    launchOptions: { executablePath: process.env.FANFARE_CHROMIUM },
  },
});
