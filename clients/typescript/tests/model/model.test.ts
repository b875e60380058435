// A seeded mix of actions on a running stack, against a plain model. SEED picks another mix.

import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { test } from "node:test";
import { cuttingProxy } from "../support/proxy.js";
import { Random } from "../support/random.js";
import { agrees, loadEverything } from "./check.js";
import { Run } from "./run.js";
import { openInbox, setting } from "./stack.js";

const SEED = process.env.SEED ?? "15";
const STEPS = 400;

test("clients that follow, are cut off or are new agree with a plain model", async (context) => {
  const random = new Random(SEED);
  const proxy = await cuttingProxy(context, setting("FANFARE_DEVICE_URL"), new Random(`${SEED}.`));
  // Each run has users of its own, so that it can be repeated on one stack.
  const base = randomInt(1e6, 1e9) * 10_000;
  const owner = `${base + 107}`;
  const careful = `${base + 57}`;
  const users = [`${base + 7}`, owner, careful];
  const open = (user: string, url?: string) => {
    const inbox = openInbox(user, url);
    context.after(() => inbox.close());
    return inbox;
  };
  const devices = new Map(users.map((user) => [user, [open(user), open(user, proxy.url)]]));
  const run = new Run(random, owner, careful, devices);
  await run.getTogether();

  // It starts with only the last message of each conversation, and never loads more.
  let latecomer = open(careful);
  for (let step = 1; step <= STEPS; step++) {
    await run.act(step);
    if (step % 10 !== 0) continue;
    const user = random.pick(users);
    for (const inbox of [...(devices.get(user) ?? []), latecomer]) await agrees(run.model, inbox);

    if (step % 40 !== 0) continue;
    const newcomer = open(user);
    await newcomer.ready();
    await agrees(run.model, newcomer);
    await loadEverything(newcomer);
    await agrees(run.model, newcomer);
    newcomer.close();
    latecomer.close();
    latecomer = open(user);
  }

  for (const inbox of [...devices.values()].flat()) {
    await loadEverything(inbox);
    await agrees(run.model, inbox);
  }
  assert.ok(proxy.cuts > 50, `There were only ${proxy.cuts} cuts`);
});
