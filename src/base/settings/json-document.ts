import {
  findNodeAtLocation,
  modify,
  type Node,
  type ParseError,
  parse,
  parseTree,
  printParseErrorCode,
  visit,
} from 'jsonc-parser';
import type { DocumentFormat, TextEdit } from './documents.ts';
import { isInexactInteger, literal } from './literals.ts';

const LENIENT = { allowTrailingComma: true, allowEmptyContent: true };

/** JSON, with or without comments. */
export const json: DocumentFormat = {
  parse(text) {
    const errors: ParseError[] = [];
    const source = withLiterals(text);
    const value = parse(source, errors, LENIENT) ?? {};
    if (errors.length === 0) return value;
    const line = source.slice(0, errors[0].offset).split('\n').length;
    const fault = printParseErrorCode(errors[0].error).replace(/\B[A-Z]/g, ' $&');
    throw new Error(`${fault.toLowerCase()} on line ${line}`);
  },

  edit(text, edits) {
    const root = parseTree(text, [], LENIENT);
    if (!root) {
      const members = edits.map((edit) => [edit.path[0], 'value' in edit ? edit.value : edit.append]);
      return [
        { start: text.length, end: text.length, text: `${JSON.stringify(Object.fromEntries(members), null, 2)}\n` },
      ];
    }
    const unit = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
    const replacements: TextEdit[] = [];
    const additions = new Map<Node, string[]>();
    const add = (holder: Node | undefined, members: string[]): void => {
      if (holder) additions.set(holder, [...(additions.get(holder) ?? []), ...members]);
    };
    for (const edit of edits) {
      const node = findNodeAtLocation(root, edit.path);
      if ('append' in edit) {
        add(
          node,
          edit.append.map((item) => JSON.stringify(item, null, unit)),
        );
      } else if (node) {
        replacements.push({ start: node.offset, end: node.offset + node.length, text: JSON.stringify(edit.value) });
      } else {
        const member = `${JSON.stringify(edit.path.at(-1))}: ${JSON.stringify(edit.value, null, unit)}`;
        add(findNodeAtLocation(root, edit.path.slice(0, -1)), [member]);
      }
    }
    return [...replacements, ...[...additions].flatMap(([holder, members]) => insertion(text, holder, members, unit))];
  },

  remove: (text, path) =>
    modify(text, path, undefined, {}).map(({ offset, length, content }) => ({
      start: offset,
      end: offset + length,
      text: content,
    })),

  renameKeys(text, parent, rename) {
    const root = parseTree(text, [], LENIENT);
    const holder = root && findNodeAtLocation(root, parent);
    return (holder?.type === 'object' ? (holder.children ?? []) : []).flatMap(({ children: [key] = [] }) => {
      const name = rename(key.value);
      return name === undefined ? [] : { start: key.offset, end: key.offset + key.length, text: JSON.stringify(name) };
    });
  },
};

function withLiterals(text: string): string {
  if (!/\d{16}/.test(text)) return text;
  let [result, from] = ['', 0];
  function onLiteralValue(_value: unknown, start: number, length: number): void {
    const written = text.slice(start, start + length);
    if (!isInexactInteger(written)) return;
    result += `${text.slice(from, start)}"${literal(written)}"`;
    from = start + length;
  }
  visit(text, { onLiteralValue }, LENIENT);
  return result + text.slice(from);
}

/** Replaces the string values for which `replace` gives another. */
export function stringEdits(
  text: string,
  replace: (value: string, place: (string | number)[]) => string | undefined,
): TextEdit[] {
  const edits: TextEdit[] = [];
  visit(
    text,
    {
      onLiteralValue(value, start, length, _line, _column, place) {
        const other = typeof value === 'string' ? replace(value, place()) : undefined;
        if (other !== undefined) edits.push({ start, end: start + length, text: JSON.stringify(other) });
      },
    },
    LENIENT,
  );
  return edits;
}

/** New members follow the last one, laid out as it is. */
function insertion(text: string, holder: Node, members: string[], unit: string): TextEdit | TextEdit[] {
  const indentAt = (offset: number): string =>
    /^[ \t]*/.exec(text.slice(text.lastIndexOf('\n', offset) + 1, offset))?.[0] ?? '';
  const last = holder.children?.at(-1);
  const at = last ? last.offset + last.length : holder.offset + 1;
  if (last && !text.slice(holder.offset, last.offset).includes('\n')) {
    return { start: at, end: at, text: members.map((member) => `, ${member.replace(/\n\s*/g, ' ')}`).join('') };
  }
  const indent = last ? indentAt(last.offset) : indentAt(holder.offset) + unit;
  const lines = members.map((member) => `\n${member}`.replaceAll('\n', `\n${indent}`)).join(',');
  // A comment at the end of the line stays with the member that it is about.
  const comment = last && /^([ \t]*,)?[ \t]*\/\/.*/.exec(text.slice(at));
  if (comment) {
    const [lineEnd, comma] = [at + comment[0].length, comment[1] === undefined ? ',' : ''];
    return [
      { start: at, end: at, text: comma },
      { start: lineEnd, end: lineEnd, text: lines },
    ];
  }
  const closing = text.slice(at, holder.offset + holder.length).includes('\n') ? '' : `\n${indentAt(holder.offset)}`;
  return { start: at, end: at, text: last ? `,${lines}` : lines + closing };
}
