import type { AST } from 'toml-eslint-parser';
import type { DocumentFormat, TextEdit } from './documents.ts';
import { literal } from './literals.ts';

type Parser = typeof import('toml-eslint-parser');
type Table = AST.TOMLTopLevelTable | AST.TOMLTable | AST.TOMLInlineTable;

/** Loaded on first use, since most runs read no TOML. */
const parser = (): Parser => require('toml-eslint-parser');

export const toml: DocumentFormat = {
  parse(text) {
    const program = parser().parseTOML(text);
    parser().traverseNodes(program, { enterNode: keepExact, leaveNode() {} });
    return JSON.parse(JSON.stringify(parser().getStaticTOMLValue(program)));
  },

  edit(text, edits) {
    const { tables, values } = outline(text);
    const inserted: TextEdit[] = [];
    const newTables: string[] = [];
    const filled = new Set<Table>();
    for (const edit of edits) {
      const node = values.get(pathKey(edit.path));
      if ('append' in edit) {
        const last = node?.type === 'TOMLArray' ? node.elements.at(-1) : undefined;
        const items = edit.append.map(inline).join(', ');
        if (node) inserted.push(last ? insertAt(last.range[1], `, ${items}`) : insertAt(node.range[0] + 1, items));
        else newTables.push(...edit.append.map((item) => tableText(edit.path, item as object, '[[', ']]')));
      } else if (node) {
        inserted.push({ start: node.range[0], end: node.range[1], text: inline(edit.value) });
      } else {
        const depth = edit.path.findLastIndex((_, end) => tables.has(pathKey(edit.path.slice(0, end))));
        const table = tables.get(pathKey(edit.path.slice(0, depth))) as Table;
        const assignment = `${dotted(edit.path.slice(depth))} = ${inline(edit.value)}`;
        if (table.type === 'TOMLInlineTable') {
          const last = table.body.at(-1);
          const comma = last || filled.has(table) ? ',' : '';
          inserted.push(insertAt(last?.range[1] ?? table.range[0] + 1, `${comma} ${assignment}`));
          filled.add(table);
        } else if (isTable(edit.value)) {
          newTables.push(tableText(edit.path, edit.value));
        } else {
          inserted.push(newLineIn(text, table, assignment));
        }
      }
    }
    const gap = text.trim() === '' && inserted.length === 0 ? '' : text.endsWith('\n') || text === '' ? '\n' : '\n\n';
    return newTables.length > 0 ? [...inserted, insertAt(text.length, gap + newTables.join('\n'))] : inserted;
  },

  remove(text, path) {
    const members = outline(text).keys.flatMap((key) =>
      pathKey(key.path) === pathKey(path) ? key.node.parent.parent : [],
    );
    return members.map(({ range: [start, end], parent }) => {
      if (parent.type !== 'TOMLInlineTable') return { start, end, text: '' };
      const [before, after] = [/,\s*$/.exec(text.slice(parent.range[0], start)), /^\s*,/.exec(text.slice(end))];
      return { start: start - (after ? 0 : (before?.[0].length ?? 0)), end: end + (after?.[0].length ?? 0), text: '' };
    });
  },

  renameKeys(text, parent, rename) {
    return outline(text).keys.flatMap(({ path, node }) => {
      const name = pathKey(path.slice(0, -1)) === pathKey(parent) ? rename(path[parent.length]) : undefined;
      if (name === undefined) return [];
      const staysLiteral = text[node.range[0]] === "'" && !/['\p{Cc}]/u.test(name);
      return { start: node.range[0], end: node.range[1], text: staysLiteral ? `'${name}'` : JSON.stringify(name) };
    });
  },
};

function keepExact(node: AST.TOMLNode): void {
  if (node.type !== 'TOMLValue') return;
  const hold = (text: string): unknown => Object.assign(node, { kind: 'string', value: literal(text) });
  if ('datetime' in node) hold(node.datetime);
  else if (node.kind === 'integer' && !Number.isSafeInteger(node.value)) hold(String(node.bigint));
  else if (node.kind === 'float' && !Number.isFinite(node.value)) hold(node.number);
}

interface Outline {
  tables: Map<string, Table>;
  values: Map<string, AST.TOMLContentNode>;
  /** Every written part of every key, with the path up to it. */
  keys: { path: string[]; node: AST.TOMLBare | AST.TOMLQuoted }[];
}

function outline(text: string): Outline {
  const found: Outline = { tables: new Map(), values: new Map(), keys: [] };
  function follow(base: string[], key: AST.TOMLKey): string[] {
    return key.keys.reduce((above, node) => {
      const path = above.concat(node.type === 'TOMLBare' ? node.name : node.value);
      found.keys.push({ path, node });
      return path;
    }, base);
  }
  function visit(table: Table, path: string[]): void {
    found.tables.set(pathKey(path), table);
    for (const member of table.body) {
      const below = follow(path, member.key);
      if (member.type === 'TOMLTable') {
        visit(member, below);
        continue;
      }
      found.values.set(pathKey(below), member.value);
      if (member.value.type === 'TOMLInlineTable') visit(member.value, below);
    }
  }
  visit(parser().parseTOML(text).body[0], []);
  return found;
}

const pathKey = (path: string[]): string => JSON.stringify(path);
const insertAt = (at: number, text: string): TextEdit => ({ start: at, end: at, text });
const isTable = (value: unknown): value is object =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const dotted = (path: string[]): string =>
  path.map((key) => (/^[\w-]+$/.test(key) ? key : JSON.stringify(key))).join('.');

function newLineIn(text: string, table: AST.TOMLTopLevelTable | AST.TOMLTable, line: string): TextEdit {
  const last =
    table.body.findLast(({ type }) => type === 'TOMLKeyValue') ?? (table.type === 'TOMLTable' ? table.key : undefined);
  if (!last) return insertAt(0, `${line}\n`);
  return insertAt(last.range[1] + text.slice(last.range[1]).search(/\r?\n|$/), `\n${line}`);
}

function inline(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inline).join(', ')}]`;
  if (!isTable(value)) return JSON.stringify(value);
  return `{ ${Object.entries(value)
    .map(([key, member]) => `${dotted([key])} = ${inline(member)}`)
    .join(', ')} }`;
}

function tableText(path: string[], table: object, open = '[', close = ']'): string {
  const members = Object.entries(table);
  const lines = members
    .filter(([, value]) => !isTable(value))
    .map(([key, value]) => `${dotted([key])} = ${inline(value)}\n`);
  const nested = members.filter(([, value]) => isTable(value)).map(([key, value]) => tableText([...path, key], value));
  const needsHeader = lines.length > 0 || nested.length === 0 || open !== '[';
  return [...(needsHeader ? [`${open}${dotted(path)}${close}\n${lines.join('')}`] : []), ...nested].join('\n');
}
