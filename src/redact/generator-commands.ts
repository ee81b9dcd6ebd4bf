/** Parts of the commands that make up a secret and print it. */
export const GENERATOR_COMMANDS = [
  'openssl rand ',
  'token_hex(',
  'token_urlsafe(',
  'randomBytes(',
  'pwgen ',
  'wg genkey',
  'wg genpsk',
  'generate_key(',
  'rails secret',
  '/dev/urandom',
];

const ANY_GENERATOR = new RegExp(GENERATOR_COMMANDS.join('|').replaceAll('(', '\\('));
/** A call's record ends within so many bytes of its command. */
const CALL_BYTES = 2048;

/** Whether the records before an offset may end with a generator's call, whose result is yet to come. */
export function awaitsOutput(bytes: Buffer, end: number): boolean {
  return ANY_GENERATOR.test(bytes.toString('latin1', Math.max(0, end - CALL_BYTES), end));
}
