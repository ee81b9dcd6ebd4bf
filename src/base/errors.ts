/** A failure that the user can act on. The message names the cause and the next step. */
export class BatonError extends Error {
  /** Names the kind of failure for programs. Unlike the message, it stays the same from release to release. */
  readonly code: string = 'BATON_FAILED';
  readonly exitCode: number = 1;
}

/** The command or call was put together wrongly. */
export class UsageError extends BatonError {
  override readonly code: string = 'BATON_USAGE';
  override readonly exitCode = 2;
}

/** An agent is using the data that baton would change. */
export class BusyError extends BatonError {
  override readonly code = 'BATON_BUSY';
  override readonly exitCode = 3;
}

/** One of an agent's files is damaged, or is not in a form that baton knows. */
export class UnreadableDataError extends BatonError {
  override readonly code = 'BATON_UNREADABLE_DATA';
}

/** The `code` of a system error, such as `ENOENT`. */
export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

export function errorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A flag that had to be given, and its possible values. On a terminal, the user is asked instead. */
export class ChoiceError extends UsageError {
  override readonly code = 'BATON_CHOICE_NEEDED';
  readonly question: string;
  readonly flag: string;
  readonly choices: string[];

  constructor(question: string, flag: string, choices: string[]) {
    super(`${question} Give --${flag} with one of: ${choices.join(', ')}.`);
    this.question = question;
    this.flag = flag;
    this.choices = choices;
  }
}

export class DamagedBundleError extends BatonError {
  override readonly code = 'BATON_DAMAGED_BUNDLE';

  constructor(cause: string) {
    super(`The bundle is damaged: ${cause}. Nothing was changed. Ask for it again, or pack it again.`);
  }
}
