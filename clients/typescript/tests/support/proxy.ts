import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import type { TestContext } from "node:test";
import type { Random } from "./random.js";

/** Starts a proxy that cuts each connection after a random number of the server's bytes. */
export async function cuttingProxy(context: TestContext, target: string, random: Random) {
  const { hostname, port } = new URL(target);
  const sockets = new Set<Socket>();
  const proxy = { url: "", cuts: 0 };

  const server = createServer({ noDelay: true }, (device) => {
    const upstream = connect({ host: hostname, port: Number(port), noDelay: true });
    // Most cuts come early, and a few late enough for a long page to pass.
    let allowance = random.chance(0.03) ? 300_000 : Math.floor(100 * 100 ** random.fraction());
    sockets.add(device);
    device.pipe(upstream);
    upstream.on("data", (chunk: Buffer) => {
      device.write(chunk.subarray(0, allowance));
      allowance -= chunk.length;
      if (allowance > 0) return;
      proxy.cuts++;
      upstream.destroy();
    });
    upstream.on("close", () => device.end());
    device.on("close", () => {
      sockets.delete(device);
      upstream.destroy();
    });
    // Each error is followed by a close.
    for (const socket of [device, upstream]) socket.on("error", () => {});
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  context.after(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  proxy.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return proxy;
}
