import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "tests",
  // Every test uses the same two users.
  workers: 1,
  forbidOnly: true,
  timeout: 120_000,
  expect: { timeout: 30_000 },
  reporter: "list",
  use: {
    baseURL: process.env.FANFARE_CHAT_URL,
    locale: "en-GB",
    viewport: { width: 1280, height: 800 },
    actionTimeout: 30_000,
    screenshot: "only-on-failure",
    launchOptions: { executablePath: process.env.FANFARE_CHROMIUM },
  },
  webServer: {
    command: "node server.js",
    url: process.env.FANFARE_CHAT_URL,
    // After `make demo`, the backend is already running.
    reuseExistingServer: true,
  },
});
