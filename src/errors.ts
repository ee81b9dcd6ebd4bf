/** A failure that the user can act on. The message names the cause and the next step. */
export class BatonError extends Error {
  readonly exitCode: number = 1;
}

/** The command or call was put together wrongly. */
export class UsageError extends BatonError {
  override readonly exitCode = 2;
}

/** An agent is using the data that baton would change. */
export class BusyError extends BatonError {
  override readonly exitCode = 3;
}

/** The `code` of a system error, such as `ENOENT`. */
export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

export function errorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
