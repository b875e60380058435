// The files that `npm run build` writes to dist.

import { readFile } from "node:fs/promises";
import { extname } from "node:path";

const BUILT = new URL("../dist/", import.meta.url);
const FILE_PATH = /^\/(assets\/)?[\w-]+\.\w+$/;
const CONTENT_TYPES = new Map([
  [".html", "text/html; charset=utf-8"],
  [".js", "text/javascript"],
  [".css", "text/css"],
  [".svg", "image/svg+xml"],
  [".woff2", "font/woff2"],
]);

/**
 * @param {string} pathname
 * @returns {Promise<import("./replies.js").Reply | undefined>}
 */
export async function readPageFile(pathname) {
  const path = pathname === "/" ? "/index.html" : pathname;
  const type = CONTENT_TYPES.get(extname(path));
  if (!type || !FILE_PATH.test(path)) return undefined;
  const body = await readFile(new URL(`.${path}`, BUILT)).catch(() => undefined);
  return body && { status: 200, type, body };
}
