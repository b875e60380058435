import { apiKey, apiUrl } from "./settings.js";

/**
 * Calls dm-api with the API key, which never leaves the backend.
 * @template [Reply={ id: string }]
 * @param {"GET" | "POST" | "PUT"} method
 * @param {string} path
 * @param {{ body?: object, idempotencyKey?: string }} [options]
 * @returns {Promise<Reply>}
 */
export async function callFanfare(method, path, { body, idempotencyKey } = {}) {
  const response = await fetch(new URL(path, apiUrl), {
    method,
    headers: {
      Authorization: `Bearer ${apiKey}`,
      "Content-Type": "application/json",
      ...(idempotencyKey && { "Idempotency-Key": idempotencyKey }),
    },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(30_000),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`${method} ${path} got ${response.status}: ${text}`);
  return JSON.parse(text || "null");
}
