import { randomUUID } from "node:crypto";
import { EXAMPLE_USERS, SHOP } from "../people.js";
import { callFanfare } from "./fanfare.js";

/** With a list or an account's followers as its audience, the same call reaches millions. */
export async function sendToBoth() {
  const { id } = await callFanfare("POST", "/v1/broadcasts", {
    idempotencyKey: randomUUID(),
    body: {
      sender_id: SHOP.id,
      audience: { users: EXAMPLE_USERS.map((user) => user.id) },
      parts: [
        {
          type: "rich",
          title: "The spring sale starts today",
          text: "Take 20% off boots and backpacks until Sunday.",
        },
      ],
    },
  });
  return { id };
}
