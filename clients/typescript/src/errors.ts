/** A reply that refuses a request. A failure of the network is a plain `Error`. */
export class FanfareError extends Error {
  override readonly name = "FanfareError";

  constructor(
    readonly status: number,
    /** Such as `cannot_message`. It is `unknown` if a proxy answered in Fanfare's place. */
    readonly code: string,
    detail: string,
    /** How many milliseconds the reply asked to wait. */
    readonly retryAfter = 0,
  ) {
    super(detail);
  }
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof FanfareError && error.status === status;
}

export function isTemporary(error: unknown): boolean {
  if (!(error instanceof FanfareError)) return true;
  return error.status >= 500 || error.status === 429 || error.status === 408;
}

export function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(String(thrown));
}

/** Throws if the body is cut short, so that the request is repeated and its code is learnt. */
export async function refusalOf(response: Response): Promise<FanfareError> {
  const problem: { code?: string; detail?: string } | null = await response
    .json()
    .catch((error) => {
      if (error instanceof SyntaxError || response.headers.has("Retry-After")) return null;
      throw error;
    });
  return new FanfareError(
    response.status,
    problem?.code ?? "unknown",
    problem?.detail ?? `The reply had the status ${response.status}`,
    1000 * (Number(response.headers.get("Retry-After")) || 0),
  );
}

/** Turns a 404 into undefined. */
export async function unlessGone<Result>(request: Promise<Result>): Promise<Result | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}
