import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "./support/eventually.js";
import { Mock, textsOf } from "./support/mock.js";

const SEND = "POST /messages";

function keysOf(mock: Mock) {
  return new Set(mock.callsOf(SEND).map(({ headers }) => headers["idempotency-key"]));
}

test("a send shows at once and only once, however its attempts fail", async (context) => {
  const mock = await Mock.start(context);
  const inbox = await mock.connect({ timing: { request: 500 } });
  mock.refuse(SEND, 503, "unavailable");
  mock.intercept(SEND, () => {});
  mock.intercept(SEND, (response, answer) => {
    answer();
    response.destroy();
  });
  const bubbles = new Set<number>();
  inbox.subscribe(() => {
    const { messages, outgoing } = inbox.conversation("8");
    bubbles.add(messages.length + outgoing.length);
  });

  const sending = inbox.send("8", "hello");
  assert.equal(inbox.getState().conversations[0]?.outgoing[0]?.status, "sending");
  assert.deepEqual(await sending, { ok: true, id: mock.messages[0]?.id });
  await eventually(() => assert.deepEqual(textsOf(inbox, "8"), ["hello"]));
  assert.equal(mock.callsOf(SEND).length, 4);
  assert.equal(keysOf(mock).size, 1);
  assert.deepEqual([...bubbles], [1]);
});

test("a later send waits for one that is being retried", async (context) => {
  const mock = await Mock.start(context);
  const inbox = await mock.connect();
  mock.refuse(SEND, 503, "unavailable");
  await Promise.all([inbox.send("8", "one"), inbox.send("8", "two")]);
  await eventually(() => assert.deepEqual(textsOf(inbox, "8"), ["one", "two"]));
});

test("a refused send stays until it is sent again or discarded", async (context) => {
  const mock = await Mock.start(context);
  const inbox = await mock.connect();
  mock.refuse(SEND, 403, "cannot_message");
  mock.refuse(SEND, 429, "too_many_requests", { "Retry-After": "3600" });
  assert.equal((await inbox.send("8", "one")).ok, false);
  assert.equal((await inbox.send("8", "two")).ok, false);
  const [first, second] = inbox.conversation("8").outgoing;
  assert.ok(first?.status === "failed" && second?.status === "failed");

  inbox.discard(second.client_ref);
  assert.equal((await inbox.resend(first.client_ref)).ok, true);
  await eventually(() => assert.deepEqual(textsOf(inbox, "8"), ["one"]));
  assert.deepEqual(inbox.conversation("8").outgoing, []);
  assert.equal(keysOf(mock).size, 2);
});

test("a send that the stream never gives does not stay outgoing", async (context) => {
  const mock = await Mock.start(context);
  const inbox = await mock.connect();
  mock.intercept(SEND, (response) => response.end(JSON.stringify({ id: "cleared-at-once" })));
  await inbox.send("8", "hello");
  await eventually(() => assert.deepEqual(inbox.getState().conversations, []));
});

test("a delete whose first reply was lost succeeds", async (context) => {
  const mock = await Mock.start(context);
  const inbox = await mock.connect();
  mock.intercept("DELETE /messages/some", (response) => response.destroy());
  mock.refuse("DELETE /messages/some", 404, "not_found");
  await inbox.delete("some");
});

test("a refused action rejects with its code, and is not repeated", async (context) => {
  const mock = await Mock.start(context);
  const inbox = await mock.connect();
  mock.refuse("PATCH /messages/some", 403, "not_sender");
  await assert.rejects(inbox.edit("some", "mine"), { status: 403, code: "not_sender" });
});

test("a refusal that is cut short is asked for again", async (context) => {
  const mock = await Mock.start(context);
  const inbox = await mock.connect();
  mock.intercept("PATCH /messages/some", (response) => {
    response.writeHead(403).write('{"code": "not', () => response.socket?.end());
  });
  mock.refuse("PATCH /messages/some", 403, "not_sender");
  await assert.rejects(inbox.edit("some", "mine"), { code: "not_sender" });
});

test("typing is throttled, and shows until a message or a pause", async (context) => {
  const mock = await Mock.start(context);
  const inbox = await mock.connect({ timing: { typing: 1000 } });
  for (let count = 0; count < 5; count++) inbox.typing("8");
  for (const user_id of ["8", "9"]) {
    mock.write(`event: typing\ndata: ${JSON.stringify({ peer_id: "50", user_id })}\n\n`);
  }
  await eventually(() => assert.deepEqual(inbox.conversation("50").typing, ["8", "9"]));
  mock.receive("50", "hello", { sender_id: "9" });
  await eventually(() => assert.deepEqual(inbox.conversation("50").typing, ["8"]));
  await eventually(() => assert.deepEqual(inbox.conversation("50").typing, []));
  assert.equal(mock.callsOf("POST /conversations/8/typing").length, 1);
});
