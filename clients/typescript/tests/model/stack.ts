// The product's backend, as far as the model test needs one.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { Inbox } from "@fanfare/client";
import { SignJWT } from "jose";

export function setting(name: string): string {
  const value = process.env[name];
  assert.ok(value, `${name} is not set. Run "make up", and export what is in .local/env`);
  return value;
}

export async function backend<Reply>(method: string, path: string, body?: object): Promise<Reply> {
  const response = await fetch(`${setting("FANFARE_DM_URL")}/v1${path}`, {
    method,
    headers: {
      Authorization: `Bearer ${setting("FANFARE_API_KEY")}`,
      "Content-Type": "application/json",
      "Idempotency-Key": randomUUID(),
    },
    body: JSON.stringify(body),
  });
  const text = await response.text();
  assert.ok(response.ok, `${method} ${path}: ${text}`);
  return JSON.parse(text || "null");
}

/** Its tokens are so short that streams end, and tokens are renewed, within a run. */
export function openInbox(userId: string, url = setting("FANFARE_DEVICE_URL")): Inbox {
  const secret = new TextEncoder().encode(setting("FANFARE_TOKEN_SECRETS"));
  const getToken = () =>
    new SignJWT({ scope: "inbox send" })
      .setProtectedHeader({ alg: "HS256" })
      .setSubject(userId)
      .setAudience("fanfare")
      .setIssuedAt()
      .setExpirationTime("5s")
      .sign(secret);
  const timing = { firstRetry: 20, longestRetry: 100 };
  return new Inbox({ url, userId, getToken, pageSize: 7, timing });
}
