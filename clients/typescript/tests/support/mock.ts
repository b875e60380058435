import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { Inbox, type InboxOptions, type Schemas } from "@fanfare/client";
import { MockInbox, USER } from "./mock-inbox.js";

export interface Call {
  /** The method and the path, without `/v1` or `/v1/users/7`. */
  route: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  body: unknown;
  at: number;
}

/** Stands in for the server. `answer` does what the server would, and gives the reply's body. */
type Interceptor = (response: ServerResponse, answer: () => unknown) => unknown;

/** A device port on loopback. A cursor is the length of the log. */
export class Mock extends MockInbox {
  url = "";
  token = "first";
  readonly calls: Call[] = [];
  /** Each open stream, with its cursor. */
  readonly streams = new Map<ServerResponse, number>();
  readonly #interceptors: { route: string; interceptor: Interceptor }[] = [];
  readonly #sent = new Map<unknown, Schemas["Sent"]>();

  private constructor(private readonly context: TestContext) {
    super();
    this.onItem = () => this.#feedStreams();
  }

  static async start(context: TestContext): Promise<Mock> {
    const mock = new Mock(context);
    const server = createServer(async (request, response) => {
      const { pathname, searchParams: query } = new URL(request.url ?? "", mock.url);
      const route = `${request.method} ${pathname.replace(/^\/v1(\/users\/7)?/, "")}`;
      const body = JSON.parse((await text(request).catch(() => "")) || "null");
      mock.#serve({ route, query, body, headers: request.headers, at: Date.now() }, response);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    context.after(() => server.close().closeAllConnections());
    mock.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    return mock;
  }

  open(options: Partial<InboxOptions> = {}): Inbox {
    const inbox = new Inbox({
      url: this.url,
      userId: USER,
      getToken: () => this.token,
      ...options,
      timing: { firstRetry: 5, longestRetry: 20, ...options.timing },
    });
    this.context.after(() => inbox.close());
    return inbox;
  }

  async connect(options: Partial<InboxOptions> = {}): Promise<Inbox> {
    const inbox = this.open(options);
    await inbox.ready();
    return inbox;
  }

  callsOf(route: string): Call[] {
    return this.calls.filter((call) => call.route === route);
  }

  /** Takes over the next call of this route. */
  intercept(route: string, interceptor: Interceptor): void {
    this.#interceptors.push({ route, interceptor });
  }

  refuse(route: string, status: number, code: string, headers = {}): void {
    this.intercept(route, (response) => refuse(response, status, code, headers));
  }

  write(event: string): void {
    for (const stream of this.streams.keys()) stream.write(event);
  }

  endStreams(): void {
    for (const stream of this.streams.keys()) stream.end();
    this.streams.clear();
  }

  #serve(call: Call, response: ServerResponse): void {
    this.calls.push(call);
    const index = this.#interceptors.findIndex(({ route }) => route === call.route);
    if (call.headers.authorization !== `Bearer ${this.token}`) {
      refuse(response, 401, "token_expired");
    } else if (index >= 0) {
      this.#interceptors.splice(index, 1)[0]?.interceptor(response, () => this.#answer(call));
    } else if (call.route === "GET /stream") {
      response.writeHead(200, { "Content-Type": "text/event-stream" });
      response.on("close", () => this.streams.delete(response));
      this.#feed(response, Number(call.query.get("cursor")));
    } else {
      const body = this.#answer(call);
      response.writeHead(body ? 200 : 204).end(JSON.stringify(body));
    }
  }

  #answer({ route, query, headers, body }: Call): unknown {
    const [, peerId, isHistory] = /^GET \/conversations\/(\d+)(\/messages)?$/.exec(route) ?? [];
    if (peerId) return isHistory ? this.#history(peerId, query) : this.summary(peerId);
    if (route === "GET /sync") return { items: [], cursor: `${this.log.length}`, has_more: false };
    if (route === "GET /conversations") {
      const listed = this.folder(query.get("folder"));
      const start = Number(query.get("cursor"));
      const end = start + Number(query.get("limit"));
      return { items: listed.slice(start, end), next_cursor: listed[end] ? `${end}` : null };
    }
    if (route !== "POST /messages") return undefined;
    const key = headers["idempotency-key"];
    const { recipient_id, ...fields } = body as { recipient_id: string };
    if (!this.#sent.has(key)) this.#sent.set(key, this.receive(recipient_id, "", fields));
    return this.#sent.get(key);
  }

  #history(peerId: string, query: URLSearchParams) {
    const cursor = query.get("cursor");
    const older = this.with(peerId).filter(({ id }) => !cursor || id < cursor);
    const items = older.reverse().splice(0, Number(query.get("limit")));
    return { items, next_cursor: older.length > 0 ? items.at(-1)?.id : null };
  }

  #feedStreams(): void {
    for (const [stream, cursor] of this.streams) this.#feed(stream, cursor);
  }

  #feed(stream: ServerResponse, from: number): void {
    const cursor = this.log.length;
    const page = { items: this.log.slice(from), cursor: `${cursor}`, has_more: false };
    stream.write(`event: sync\nid: ${cursor}\ndata: ${JSON.stringify(page)}\n\n`);
    this.streams.set(stream, cursor);
  }
}

function refuse(response: ServerResponse, status: number, code: string, headers = {}): void {
  response.writeHead(status, headers).end(JSON.stringify({ status, code, detail: code }));
}

export function textsOf(inbox: Inbox, peerId: string) {
  return inbox.conversation(peerId).messages.map((message) => message.parts[0]?.text);
}
