import { defineConfig } from "vite";

export default defineConfig({
  base: "/console/",
  // The content security policy allows no `data:` URL.
  build: { assetsInlineLimit: 0, chunkSizeWarningLimit: 700 },
  server: { host: "127.0.0.1", proxy: { "/v1": process.env.FANFARE_DM_URL ?? "" } },
});
