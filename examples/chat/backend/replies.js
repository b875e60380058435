// Who gets a reply, and how it is written.

import { chatUrl, deviceUrl } from "./settings.js";

/** @typedef {{ status: number, type: string, body: string | Buffer }} Reply */

/**
 * The example has no sign-in, so other sites in the same browser must be kept out. The host
 * gives away one that points its own name at this machine, and the origin one that calls across.
 * @param {import("node:http").IncomingMessage} request
 */
export function isOwnRequest({ headers: { host, origin } }) {
  return host === chatUrl.host && (origin === undefined || origin === chatUrl.origin);
}

/**
 * @param {object} value
 * @returns {Reply}
 */
export function json(value) {
  return { status: 200, type: "application/json", body: JSON.stringify(value) };
}

/**
 * @param {number} status
 * @param {string} sentence
 * @returns {Reply}
 */
export function problem(status, sentence) {
  return { status, type: "text/plain; charset=utf-8", body: sentence };
}

/**
 * @param {import("node:http").ServerResponse} response
 * @param {Reply} reply
 */
export function write(response, { status, type, body }) {
  response.writeHead(status, {
    "Content-Type": type,
    "Cache-Control": "no-store",
    "Content-Security-Policy": `default-src 'self'; connect-src 'self' ${deviceUrl.origin}; frame-ancestors 'none'`,
    "X-Content-Type-Options": "nosniff",
  });
  response.end(body);
}
