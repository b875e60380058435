import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "./support/eventually.js";
import { Mock, textsOf } from "./support/mock.js";
import { cuttingProxy } from "./support/proxy.js";
import { Random } from "./support/random.js";

const PEERS = ["8", "9", "10"];
const PATIENCE = { timeout: 120_000 };

function act(mock: Mock, random: Random, text: string): void {
  const peerId = random.pick(PEERS);
  const messages = mock.with(peerId);
  if (messages.length === 0 || random.chance(0.5)) mock.receive(peerId, text);
  else if (random.chance(0.05)) mock.clear(peerId);
  else if (random.chance(0.1)) mock.configure(peerId, { muted: random.chance(0.5) });
  else if (random.chance(0.3)) mock.recall(random.pick(messages));
  else if (random.chance(0.45)) mock.read(random.pick(messages));
  else mock.edit(random.pick(messages), text);
}

for (const seed of ["1", "2", "3", "4"]) {
  test(`cuts at random bytes lose and double nothing: ${seed}`, PATIENCE, async (context) => {
    const random = new Random(seed);
    const mock = await Mock.start(context);
    const proxy = await cuttingProxy(context, mock.url, new Random(`cuts ${seed}`));
    for (let step = 0; step < 50; step++) act(mock, random, `early ${step}`);
    const inbox = mock.open({ url: proxy.url, pageSize: 3 });

    const underWay: Promise<unknown>[] = [];
    for (let step = 0; step < 300 || proxy.cuts < 40; step++) {
      // Some cuts fall inside these characters, which take several bytes each.
      act(mock, random, `${step} 🎺🎺🎺 ファンファーレ`);
      if (random.chance(0.05)) underWay.push(inbox.loadOlder(random.pick(PEERS)));
      if (random.chance(0.05)) underWay.push(inbox.send(random.pick(PEERS), `sent ${step}`));
      await sleep(2, undefined, { signal: context.signal });
    }
    await Promise.all(underWay);

    await eventually(async () => {
      for (const peerId of PEERS) {
        while (inbox.conversation(peerId).hasOlder) await inbox.loadOlder(peerId);
        const { unread, muted, outgoing } = inbox.conversation(peerId);
        const expected = mock.summary(peerId);
        const texts = mock.with(peerId).map((message) => message.parts[0]?.text);
        assert.deepEqual(textsOf(inbox, peerId), texts);
        assert.deepEqual([unread, muted, outgoing], [expected.unread, expected.muted, []]);
      }
    });
  });
}
