// The example's backend. Chat does not pass through it: the page talks to the device port.

import { createServer } from "node:http";
import { sendToBoth } from "./backend/mass-send.js";
import { readPageFile } from "./backend/page.js";
import { isOwnRequest, json, problem, write } from "./backend/replies.js";
import { seed } from "./backend/seed.js";
import { chatUrl, deviceUrl } from "./backend/settings.js";
import { signToken } from "./backend/token.js";
import { EXAMPLE_USERS } from "./people.js";

/** @param {import("node:http").IncomingMessage} request */
async function answer(request) {
  if (!isOwnRequest(request)) return problem(403, `Open this page at ${chatUrl.origin}.`);
  const { pathname, searchParams } = new URL(request.url ?? "/", chatUrl);

  switch (`${request.method} ${pathname}`) {
    case "GET /api/settings":
      return json({ deviceUrl: deviceUrl.origin });
    case "POST /api/token": {
      // A product takes the user from its own session, and never from the request's parameters.
      const user = EXAMPLE_USERS.find(({ id }) => id === searchParams.get("user"));
      if (!user) return problem(403, "Only the two example users can have a token.");
      return json({ token: await signToken(user.id) });
    }
    case "POST /api/mass-send":
      return json(await sendToBoth());
    default: {
      const file = request.method === "GET" ? await readPageFile(pathname) : undefined;
      return file ?? problem(404, "There is no such page.");
    }
  }
}

await seed();

createServer(async (request, response) => {
  try {
    write(response, await answer(request));
  } catch (error) {
    console.error(error);
    write(response, problem(500, "The example's backend failed. Its log says why."));
  }
}).listen(Number(chatUrl.port), "127.0.0.1", () => {
  console.log(`The chat page is at ${chatUrl.origin}`);
});
