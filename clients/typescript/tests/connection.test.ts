import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "./support/eventually.js";
import { Mock, textsOf } from "./support/mock.js";

test("a stream that ends is taken up from its last cursor", async (context) => {
  const mock = await Mock.start(context);
  const inbox = await mock.connect();
  mock.receive("8", "before");
  mock.endStreams();
  mock.receive("8", "between");
  await eventually(() => assert.deepEqual(textsOf(inbox, "8"), ["before", "between"]));
  const cursors = mock.callsOf("GET /stream").map(({ query }) => query.get("cursor"));
  assert.deepEqual(cursors, ["0", "1"]);
});

test("comments keep a stream open, and silence ends it", async (context) => {
  const mock = await Mock.start(context);
  await mock.connect({ timing: { silence: 1000 } });
  for (let count = 0; count < 30; count++) {
    mock.write(":\n\n");
    await sleep(50);
  }
  assert.equal(mock.callsOf("GET /stream").length, 1);
  await eventually(() => assert.equal(mock.callsOf("GET /stream").length, 2));
  await eventually(() => assert.equal(mock.streams.size, 1));
});

test("a refused stream waits for as long as it is asked to", async (context) => {
  const mock = await Mock.start(context);
  mock.refuse("GET /stream", 429, "rate_limited", { "Retry-After": "1" });
  await mock.connect();
  const [first, second] = mock.callsOf("GET /stream");
  assert.ok(first && second && second.at - first.at >= 990);
});

test("the waits between failures grow", async (context) => {
  context.mock.method(Math, "random", () => 0.5);
  const mock = await Mock.start(context);
  for (let count = 0; count < 4; count++) mock.refuse("GET /stream", 503, "unavailable");
  await mock.connect({ timing: { firstRetry: 80, longestRetry: 1000 } });
  const [, , , fourth, fifth] = mock.callsOf("GET /stream");
  assert.ok(fourth && fifth && fifth.at - fourth.at >= 310);
});

test("many refusals of one token renew it once", async (context) => {
  const mock = await Mock.start(context);
  const getToken = context.mock.fn(() => mock.token);
  const inbox = await mock.connect({ getToken });
  mock.token = "second";
  mock.endStreams();
  await Promise.all([inbox.clear("8"), inbox.clear("9"), inbox.send("8", "hello")]);
  await eventually(() => assert.equal(mock.streams.size, 1));
  assert.equal(getToken.mock.callCount(), 2);
});

test("a callback that fails or hangs is called again", async (context) => {
  const mock = await Mock.start(context);
  const answers = [() => Promise.reject(new Error("offline")), () => new Promise<string>(() => {})];
  await mock.connect({
    getToken: () => answers.shift()?.() ?? mock.token,
    timing: { request: 300 },
  });
  assert.equal(answers.length, 0);
});

test("a token that is never accepted is reported", async (context) => {
  const mock = await Mock.start(context);
  const inbox = mock.open({ getToken: () => "wrong" });
  await assert.rejects(inbox.ready(), { name: "FanfareError", status: 401 });
  assert.equal(inbox.getState().status, "connecting");
});

test("an invalid cursor drops what is held, and reloads what was open", async (context) => {
  const mock = await Mock.start(context);
  for (const text of ["one", "two", "lost"]) mock.receive("8", text);
  mock.receive("9", "lost");
  const inbox = await mock.connect();
  await inbox.loadOlder("8");
  mock.messages.length = 2;
  mock.refuse("GET /stream", 409, "cursor_invalid");
  mock.endStreams();
  await eventually(() => assert.deepEqual(textsOf(inbox, "8"), ["one", "two"]));
  assert.equal(inbox.getState().conversations.length, 1);
  assert.equal(inbox.getState().unread.total, 2);
});

test("closing ends the stream and fails what is under way", async (context) => {
  const mock = await Mock.start(context);
  const inbox = await mock.connect();
  mock.intercept("DELETE /conversations/8", () => inbox.close());
  await assert.rejects(inbox.clear("8"), /closed/);
  await assert.rejects(inbox.ready(), /closed/);
  await eventually(() => assert.equal(mock.streams.size, 0));
});
