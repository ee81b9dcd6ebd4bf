// What a command prints when it makes up a secret: on the next line, or in the record of the tool's result.
import { matchAt, matchEnd } from '../escapes.ts';
import { GENERATOR_COMMANDS } from '../generator-commands.ts';
import { isGenerated } from './judge.ts';
import { generated, phraseRule } from './phrases.ts';
import { valueBetween } from './read-value.ts';
import { LINE_END, NEWLINE, type Page, QUOTE, type Rule, type Span, sticky } from './rule.ts';

const PRINTED = String.raw`([\w+/-]{16,256}={0,2})${LINE_END}`;
const REST_OF_LINE = String.raw`(?:[^\n\\]|\\{1,64}"){1,100}${NEWLINE}`;

const COMMAND_CHAR = String.raw`(?:[^\n"\\]|\\.)`;
const COMMAND_FIELD = String.raw`"(?:command|cmd)\\?": ?(?:\[(?:${QUOTE}[\w/.-]{1,24}${QUOTE}, ?){0,3})?\\?"`;
/** The group is the command up to the generator. */
const IN_COMMAND = sticky(`(?<=${COMMAND_FIELD}(${COMMAND_CHAR}{0,300}))`);
const WRITES_TO_FILE = sticky(String.raw`[^\n"\\;&]{0,100}?(?<!2)>`);
/** A call's id stands before its command, or in Codex after it. */
const ID_AFTER = sticky(`${COMMAND_CHAR}{0,1000}","call_id":"([^"\\n]{1,200})"`);
const ID_BEFORE = sticky(String.raw`(?<="(?:id|call_id|callID)":"([^"\n]{1,200})"[^\n]{0,600}?)`);
const OUTPUT_START = String.raw`(?:"(?:content|text|output|stdout)\\?": ?\\?"|\\n)(?:Output: )?`;
const LABEL = String.raw`(?:[A-Z][A-Z\d_]{0,40}=)?`;
const OUTPUT_LINE = new RegExp(`${OUTPUT_START}${LABEL}${PRINTED}`, 'gd');
const COMMIT = /^[\da-f]{40}$/;
/** How far after a command its result is looked for. */
const REACH = 16_384;
const MOST_RECORDS = 8;

/** Whether the generator's output reaches the tool's result, and not only a file or another command. */
function isPrinted(text: string, at: number, commandStart: string): boolean {
  const isCaptured = /\$\([^)]*$/.test(commandStart) && !/\b(?:echo|printf) [^;&|]*$/.test(commandStart);
  return !isCaptured && matchEnd(WRITES_TO_FILE, text, at) < 0;
}

/** The rest of the call's own record, where some agents keep the result, and the later records that name the call. */
function* resultsOf(text: string, id: string | undefined): Generator<Span> {
  let start = 0;
  for (let count = 0; count < MOST_RECORDS; count++) {
    const end = text.indexOf('\n', start) + 1 || text.length;
    yield { start, end };
    const mention = id ? text.indexOf(`"${id}"`, end) : -1;
    if (mention < 0) return;
    start = text.lastIndexOf('\n', mention) + 1;
  }
}

function findInResults({ text, sightings }: Page, at: number): void {
  const id = (matchAt(ID_AFTER, text, at) ?? matchAt(ID_BEFORE, text, at))?.[1];
  const following = text.slice(at, at + REACH);
  for (const { start, end } of resultsOf(following, id)) {
    const offset = at + start;
    for (const match of following.slice(start, end).matchAll(OUTPUT_LINE)) {
      const [from, to] = match.indices?.[1] ?? [0, 0];
      const found = valueBetween(text, offset + from, offset + to);
      const isCommit = COMMIT.test(found.value) && !/^[^"]{0,40}\b20\b/.test(following);
      if (!isCommit && isGenerated(found.value, 16))
        sightings.push({ ...found, kind: 'secret', context: offset + match.index });
    }
  }
}

const inToolResult: Rule = {
  triggers: GENERATOR_COMMANDS,
  check(page, at): number {
    const command = page.syntax === 'json' ? matchAt(IN_COMMAND, page.text, at) : null;
    if (command && isPrinted(page.text, at, command[1])) findInResults(page, at);
    return at + 1;
  },
};

export function generatorRules(): Rule[] {
  return [phraseRule(['secret', GENERATOR_COMMANDS.join('|'), REST_OF_LINE + PRINTED, generated]), inToolResult];
}
