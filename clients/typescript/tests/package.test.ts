import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Mock } from "./support/mock.js";

const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
const TSC = createRequire(import.meta.url).resolve("typescript/bin/tsc");

test("the packed client installs, compiles, runs and lets Node exit", async (context) => {
  const mock = await Mock.start(context);
  mock.receive("8", "hello");
  const cwd = await mkdtemp(join(tmpdir(), "fanfare-client-"));
  context.after(() => rm(cwd, { recursive: true }));
  const run = async (program: string, ...words: string[]) =>
    (await promisify(execFile)(program, words, { cwd, timeout: 120_000 })).stdout.trim();

  await writeFile(join(cwd, "package.json"), JSON.stringify({ type: "module" }));
  await writeFile(
    join(cwd, "main.ts"),
    `import { Inbox } from "@fanfare/client";
     const inbox = new Inbox({ url: "${mock.url}", userId: "7", getToken: () => "${mock.token}" });
     await inbox.ready();
     console.log(inbox.conversation("8").last_message?.parts[0]?.text);
     inbox.close();`,
  );
  // The other tests are reading the build, so it is not made again.
  const packed = await run("npm", "pack", PACKAGE, "--ignore-scripts", "--loglevel=error");
  await run("npm", "install", `./${packed}`, "--prefer-offline", "--no-audit", "--no-fund");
  await run(process.execPath, TSC, "main.ts", "--strict", "--module", "nodenext");
  assert.equal(await run(process.execPath, "main.js"), "hello");
});
