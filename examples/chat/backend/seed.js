// Gives the page something to show. Every step is safe to repeat.

import { ANA, BEN, CHLOE } from "../people.js";
import { callFanfare } from "./fanfare.js";

/**
 * @param {string} step Names the message, so that it is stored once.
 * @param {{ id: string }} sender
 * @param {{ id: string }} recipient
 * @param {string} text
 * @param {{ id: string }} [repliedTo]
 */
function say(step, sender, recipient, text, repliedTo) {
  return callFanfare("POST", "/v1/messages", {
    idempotencyKey: `chat-example-${step}`,
    body: {
      sender_id: sender.id,
      recipient_id: recipient.id,
      reply_to: repliedTo?.id,
      parts: [{ type: "text", text }],
    },
  });
}

async function seedChat() {
  const question = await say("question", BEN, ANA, "Are we still on for the ridge on Saturday?");
  await say("forecast", BEN, ANA, "The forecast says sun all day.");
  const answer = await say("answer", ANA, BEN, "Yes! I'll pick you up at seven.", question);
  await callFanfare("PUT", `/v1/users/${BEN.id}/messages/${answer.id}/reaction`, {
    body: { reaction: "🎉" },
  });
  await say("map", ANA, BEN, "Can you bring the map?");
  await say("flask", CHLOE, BEN, "I still have your flask. You'll get it on Saturday.");
}

function createGroup() {
  return callFanfare("POST", "/v1/groups", {
    idempotencyKey: "chat-example-group",
    body: { owner_id: ANA.id, member_ids: [BEN.id, CHLOE.id], name: "Saturday hikers" },
  });
}

/** A group's idempotency key lasts 30 days, and a local stack may last longer. */
async function findGroup() {
  /** @type {{ items: { group_id: string }[] }} */
  const { items } = await callFanfare("GET", `/v1/users/${ANA.id}/groups`);
  return items[0] && { id: items[0].group_id };
}

export async function seed() {
  let group = await findGroup();
  if (!group) {
    // This runs only before the group exists, so a restart keeps the reactions that were changed.
    await seedChat();
    group = await createGroup();
  }
  await say("route", ANA, group, "The north trail is open again.");
  await say("lunch", CHLOE, group, "Then lunch is at the lake. I'll bring sandwiches.");
}
