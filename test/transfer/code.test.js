import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { chooseWords, completeCode, parseCode, suggestCode } from '../../src/transfer/code.ts';
import { wordsAt } from '../../src/transfer/words.ts';

describe('codes', () => {
  it('are drawn from two alternating lists of 256 words', () => {
    expect(new Set([...wordsAt(0), ...wordsAt(1)]).size).toBe(512);
    const words = chooseWords(5).split('-');
    expect(words.map((word, place) => wordsAt(place).includes(word))).toEqual(Array(5).fill(true));
  });

  it.each([1, 17, 2.5, Number.NaN])('cannot have %s words', (count) => {
    expect(() => chooseWords(count)).toThrow(/from 2 to 16/);
  });

  it.each([
    '7 October  STORMY',
    '\uFEFF 7-october-stormy\r\n',
    '7–october—stormy.',
    '7 - october - stormy-',
    '“7-october-stormy”',
    '`baton receive 7-october-stormy`',
    'baton receive 7-october-stormy --local',
    'wormhole --relay-url ws://host:4000/v1 receive 7-october-stormy',
    '７-october\u200B-stormy',
  ])('reads %j', (typed) => {
    expect(parseCode(typed)).toBe('7-october-stormy');
  });

  it('keeps an exact code, and a word that is also the command', () => {
    expect(parseCode(' 7-Big.Secret\n', true)).toBe('7-Big.Secret');
    expect(parseCode('"7-receive-this"')).toBe('7-receive-this');
  });

  it.each(['', '7', '7-', 'october-stormy', '7-a\u001b[2J', `7-${'a'.repeat(300)}`])('refuses %j', (typed) => {
    expect(() => parseCode(typed)).toThrow(/not a code/);
  });
});

describe('typos', () => {
  it.each([
    ['6-exodus-unwinf', '6-exodus-unwind'],
    ['6-exodsu-unwnid', '6-exodus-unwind'],
    ['6-gitarrist-stormy-october', '6-guitarist-stormy-october'],
  ])('%s is probably %s', (typed, meant) => {
    expect(suggestCode(typed)).toBe(meant);
  });

  it.each(['6-exodus-unwind', '7-stormy-october', '9-correct-horse', '1-a-b', '3-our-story', '5-test-code'])(
    '%s is left alone',
    (code) => expect(suggestCode(code)).toBeUndefined(),
  );

  it('are caught wherever one letter is wrong', () => {
    const slip = fc.tuple(fc.nat(255), fc.nat(255), fc.nat(), fc.constantFrom('', 'q', 'qq'));
    const caught = ([first, second, place, wrong]) => {
      const word = wordsAt(1)[second];
      const at = place % word.length;
      const typed = word.slice(0, at) + (wrong === 'qq' ? `q${word[at]}` : wrong) + word.slice(at + 1);
      fc.pre(!wordsAt(1).includes(typed));
      return suggestCode(`4-${wordsAt(0)[first]}-${typed}`) !== undefined;
    };
    fc.assert(fc.property(slip, caught), { seed: 7, numRuns: 200 });
  });
});

it.each([
  ['7', []],
  ['7-Oct', ['7-october-']],
  ['7 october sto', ['7 october stockman', '7 october stopwatch', '7 october stormy']],
  ['7-october-zz', []],
])('completes %j', (typed, lines) => {
  expect(completeCode(typed)).toEqual(lines);
});
