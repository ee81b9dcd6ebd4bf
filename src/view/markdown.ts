import MarkdownIt, { type StateInline, type Token } from 'markdown-it';
import { anyOf } from '../base/text.ts';
import { MASK_PATTERN } from '../redact/masks.ts';
import { linesOfDiff } from './diffs.ts';
import { diffHtml, escaped, marked, preformatted, visible } from './html.ts';

// A reviewer must see all that the model will. So whatever Markdown would hide, such as an address, is written out.

/** Anything longer is pasted data rather than prose. */
const LONGEST_MARKDOWN = 100_000;
/** A mask with a bracket after it is no link. Nor are the marks of `__init__.py`, `src/*.ts` and `a*b` emphasis. */
const LITERALS = [MASK_PATTERN, /_+/, /(?<=\/)\*+/, /\*+(?=\/|\.\w)/, /(?<=\w)\*(?=\w)/];
const LITERAL_HERE = new RegExp(anyOf(...LITERALS).source, 'y');

const markdown = new MarkdownIt({ html: false, breaks: true }).disable(['reference', 'entity', 'escape']);
markdown.validateLink = () => true;
markdown.normalizeLink = (address) => address;
markdown.normalizeLinkText = (text) => text;
markdown.inline.ruler.before('emphasis', 'literal', keepLiteral);

function keepLiteral(state: StateInline, silent: boolean): boolean {
  LITERAL_HERE.lastIndex = state.pos;
  const [literal] = LITERAL_HERE.exec(state.src) ?? [];
  if (!literal || state.pos + literal.length > state.posMax) return false;
  if (!silent) state.pending += literal;
  state.pos += literal.length;
  return true;
}

function addressOf(token: Token, attribute: string): string {
  const text = [token.attrGet(attribute), token.attrGet('title')].filter(Boolean).join(' ');
  return ` <span class="address">(${marked(text)})</span>`;
}

const RULES: Record<string, (token: Token, tokens: Token[], index: number) => string> = {
  text: ({ content }) => marked(content),
  code_inline: ({ content }) => `<code>${marked(content)}</code>`,
  code_block: ({ content }) => `<pre>\n${marked(content.trimEnd())}</pre>`,
  fence({ content, info }) {
    const code = /^(diff|patch)$/.test(info)
      ? diffHtml(linesOfDiff(content))
      : `<pre>\n${marked(content.trimEnd())}</pre>`;
    return `<figure>${info && `<figcaption>${marked(info)}</figcaption>`}${code}</figure>\n`;
  },
  image: (token) =>
    `<span class="address">image, not loaded:</span> ${marked(token.content)}${addressOf(token, 'src')}`,
  link_open(token) {
    const address = String(token.attrGet('href'));
    const isWeb = /^https?:\/\//i.test(address) && !MASK_PATTERN.test(address);
    return isWeb ? `<a href="${escaped(address)}" target="_blank" rel="noreferrer">` : '<a>';
  },
  link_close({ markup }, tokens, index) {
    let opening = index;
    while (tokens[opening].type !== 'link_open') opening--;
    return `</a>${markup === 'autolink' ? '' : addressOf(tokens[opening], 'href')}`;
  },
  // The page's policy forbids the style attribute that would align a cell, and its own headings come first.
  th_open: (token) => `<th${alignmentOf(token)}>`,
  td_open: (token) => `<td${alignmentOf(token)}>`,
  bullet_list_open: () => '<ul dir="auto">\n',
  ordered_list_open: () => '<ol dir="auto">\n',
  blockquote_open: () => '<blockquote dir="auto">\n',
  table_open: () => '<table dir="auto">\n',
  list_item_open: ({ info }) => (info ? `<li value="${Number(info)}">` : '<li>'),
  heading_open: ({ tag }) => `<p class="heading ${tag}" role="heading" aria-level="3">`,
  heading_close: () => '</p>\n',
};
for (const [name, rule] of Object.entries(RULES))
  markdown.renderer.rules[name] = (tokens, index) => rule(tokens[index], tokens, index);

function alignmentOf(token: Token): string {
  const [side] = /right|center/.exec(String(token.attrGet('style'))) ?? [];
  return side ? ` class="${side}"` : '';
}

/** Markdown drops the extra cells of a table's row, and what is nested too deeply. */
function losesText(source: string, tokens: Token[]): boolean {
  const letters = (text: string): number => text.replace(/\P{L}+/gu, '').length;
  const mayLose = tokens.some(({ type, level }) => type === 'table_open' || level > 20);
  return mayLose && letters(tokens.map(({ content, info }) => content + info).join('')) < letters(source);
}

export function rendered(text: string): string {
  if (text.length > LONGEST_MARKDOWN) return preformatted(text);
  const source = visible(text);
  const tokens = markdown.parse(source, {});
  if (losesText(source, tokens)) return preformatted(text);
  return `<div class="text prose">${markdown.renderer.render(tokens, markdown.options, {})}</div>`;
}
