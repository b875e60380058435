import { defineConfig } from "vite";

export default defineConfig({
  build: {
    // The content security policy allows no `data:` URL.
    assetsInlineLimit: 0,
    rolldownOptions: {
      // The libraries' "use client" means something only to a server that renders.
      onwarn: (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning),
    },
  },
});
