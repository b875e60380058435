import { setTimeout as sleep } from "node:timers/promises";

/** Repeats the check until it stops throwing. */
export async function eventually<Result>(
  check: () => Result | Promise<Result>,
  patience = 20_000,
): Promise<Result> {
  const deadline = Date.now() + patience;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(10);
    }
  }
}
