import { stripVTControlCharacters } from 'node:util';

/** Text that cannot steer a terminal: no escape sequences, control characters or direction overrides. */
export function printable(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, '');
}

export function oneLine(text: string): string {
  return printable(text).replace(/\s+/g, ' ').trim();
}

export function formatBytes(bytes: number): string {
  const units = ['B', 'kB', 'MB', 'GB', 'TB', 'PB'];
  const step = Math.min(units.length - 1, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  const value = bytes / 1000 ** step;
  return `${step === 0 || value >= 100 ? Math.round(value) : value.toFixed(1)} ${units[step]}`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Spells out every character that cannot be seen, for text that someone has to judge. Lines and tabs stay. */
export function revealed(text: string): string {
  const unseen = /(?![\n\t])[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;
  return text.replaceAll('\r\n', '\n').replace(unseen, (each) => `\\u{${each.codePointAt(0)?.toString(16)}}`);
}

/** Matches what any of the patterns does. They have no flags. */
export function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map(({ source }) => source).join('|'));
}

/** `3 images, 1 binary file`, from counts by plural phrase. */
export function counted(counts: Record<string, number>): string {
  function singular(phrase: string): string {
    if (/,| and /.test(phrase)) return `of the ${phrase}`;
    const [noun, ...rest] = phrase.split(/(?= (?:that|of|with|to|hidden) )/);
    const clause = rest.join('').replace(/^ that (\w+)/, (_, verb) => ` that ${verb === 'were' ? 'was' : `${verb}s`}`);
    return noun.replace(/ies$/, 'y').replace(/s$/, '') + clause;
  }
  return Object.entries(counts)
    .map(([phrase, count]) => `${count} ${count === 1 ? singular(phrase) : phrase}`)
    .join('; ');
}
