import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "./support/eventually.js";
import { Mock, textsOf } from "./support/mock.js";

test("both folders are loaded whole, with pinned conversations first", async (context) => {
  const mock = await Mock.start(context);
  for (let peer = 100; peer < 350; peer++) mock.receive(`${peer}`, "hello");
  mock.configure("100", { pinned: true });
  mock.configure("101", { muted: true });
  mock.configure("102", { folder: "requests" });
  const { conversations, requests, unread } = (await mock.connect()).getState();
  assert.deepEqual([conversations[0]?.peer_id, conversations[1]?.peer_id], ["100", "349"]);
  assert.equal(requests[0]?.peer_id, "102");
  assert.deepEqual(unread, { total: 248, requests: 1 });
});

test("a new message is counted with no request, and leaves the rest as it was", async (context) => {
  const mock = await Mock.start(context);
  mock.receive("8", "one");
  mock.receive("9", "other");
  const inbox = await mock.connect();
  const untouched = inbox.conversation("9");
  const callCount = mock.calls.length;
  mock.receive("8", "two");
  await eventually(() => assert.equal(inbox.getState().unread.total, 3));
  assert.equal(mock.calls.length, callCount);
  assert.equal(inbox.getState().conversations[1], untouched);
  assert.equal(inbox.getState(), inbox.getState());
});

test("a message that is in both the list and the stream counts once", async (context) => {
  const mock = await Mock.start(context);
  mock.intercept("GET /sync", (response, answer) => {
    response.end(JSON.stringify(answer()));
    mock.receive("8", "hello");
  });
  const inbox = await mock.connect();
  assert.equal(inbox.getState().unread.total, 1);
  assert.deepEqual(textsOf(inbox, "8"), ["hello"]);
});

test("a muted conversation that was in no list comes back muted", async (context) => {
  const mock = await Mock.start(context);
  mock.configure("8", { muted: true });
  const inbox = await mock.connect();
  mock.receive("8", "hello");
  await eventually(() => assert.equal(inbox.conversation("8").muted, true));
  assert.equal(inbox.getState().unread.total, 0);
});

test("history is paged back to its beginning", async (context) => {
  const mock = await Mock.start(context);
  for (const text of "abcd") mock.receive("8", text);
  const inbox = await mock.connect({ pageSize: 2 });
  mock.receive("8", "e");
  await eventually(() => assert.deepEqual(textsOf(inbox, "8"), [..."de"]));
  await Promise.all([inbox.loadOlder("8"), inbox.loadOlder("8")]);
  assert.deepEqual(textsOf(inbox, "8"), [..."bcde"]);
  assert.equal(inbox.conversation("8").hasOlder, true);
  await inbox.loadOlder("8");
  assert.deepEqual(textsOf(inbox, "8"), [..."abcde"]);
  assert.equal(inbox.conversation("8").hasOlder, false);
});

test("a slow page does not undo what the stream has given since", async (context) => {
  const mock = await Mock.start(context);
  const regret = mock.receive("8", "regret");
  const typo = mock.receive("8", "typo");
  mock.receive("8", "last");
  const inbox = await mock.connect();
  mock.intercept("GET /conversations/8/messages", async (response, answer) => {
    const stale = JSON.stringify(answer());
    mock.recall(regret);
    mock.edit(typo, "mended");
    mock.receive("8", "new");
    await eventually(() => assert.ok(textsOf(inbox, "8").includes("new")));
    response.end(stale);
  });
  await inbox.loadOlder("8");
  assert.deepEqual(textsOf(inbox, "8"), ["mended", "last", "new"]);
});

test("a slow summary does not undo what the stream has given since", async (context) => {
  const mock = await Mock.start(context);
  const inbox = await mock.connect();
  mock.intercept("GET /conversations/8", async (response, answer) => {
    const stale = JSON.stringify({ ...(answer() as object), pinned: true });
    mock.receive("8", "two");
    await eventually(() => assert.equal(inbox.conversation("8").unread, 2));
    response.end(stale);
  });
  mock.receive("8", "one");
  await eventually(() => assert.equal(inbox.conversation("8").pinned, true));
  assert.equal(inbox.conversation("8").unread, 2);
});

test("a late message takes its place by time, to the microsecond", async (context) => {
  const mock = await Mock.start(context);
  mock.receive("8", "first", { sent_at: "2020-01-01T00:00:01Z" });
  const inbox = await mock.connect();
  mock.receive("8", "third", { sent_at: "2020-01-01T00:00:01.000002Z" });
  mock.receive("8", "second", { sent_at: "2020-01-01T00:00:01.000001Z" });
  await eventually(() => assert.deepEqual(textsOf(inbox, "8"), ["first", "second", "third"]));
});

test("a message goes when it expires, and the one before takes its place", async (context) => {
  const mock = await Mock.start(context);
  mock.receive("8", "lasting");
  mock.receive("8", "offer", { expires_at: new Date(Date.now() + 2000).toISOString() });
  const inbox = await mock.connect();
  assert.deepEqual(textsOf(inbox, "8"), ["offer"]);
  mock.messages.pop();
  await eventually(() => assert.deepEqual(textsOf(inbox, "8"), ["lasting"]));
  assert.equal(inbox.getState().unread.total, 1);
});

test("items and events of a later release are ignored", async (context) => {
  const mock = await Mock.start(context);
  const inbox = await mock.connect();
  mock.write("event: presence\ndata: not JSON\n\n");
  mock.append({ kind: "unknown" });
  mock.receive("8", "hello");
  await eventually(() => assert.deepEqual(textsOf(inbox, "8"), ["hello"]));
  assert.equal(mock.callsOf("GET /stream").length, 1);
});
