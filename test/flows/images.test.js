import { expect, test } from 'vitest';
import { Tally } from '../../src/base/collections.ts';
import { withAcceptedImages } from '../../src/flows/convert/images.ts';
import { convert } from '../../src/index.ts';
import { assistant, user, writeSession } from '../support/agents/claude.js';
import { store as pi } from '../support/agents/pi.js';
import { machine, PNG } from '../support/machine.js';
import { noisyPng } from '../support/png.js';

const GIF = 'R0lGODlhAQABAIAAAP8AAAAAACwAAAAAAQABAAACAkQBADs=';
const tall = (pixels) => noisyPng(1, pixels).toString('base64');
const heavy = (bytes) => PNG.padEnd(bytes, 'A');
const image = (base64) => ({ kind: 'image', role: 'user', mediaType: 'image/webp', base64 });
const times = (count, value) => Array(count).fill(value);
const MANY = { limitsManyImages: true };

/** The type of each image that goes, and `-` for each that does not. */
function fates(images, dialect = {}, isContinuing = false) {
  const leftOut = new Tally();
  const items = images.map((each) => (each.kind ? each : image(each)));
  const all = [...withAcceptedImages(items, dialect, isContinuing, leftOut)].filter(
    ({ kind }) => kind !== 'compaction',
  );
  expect(leftOut.of('images that a vendor would refuse')).toBe(all.filter(({ text }) => text).length);
  return all.map(({ mediaType }) => mediaType?.slice('image/'.length) ?? '-');
}

test('an image goes under its true type, unless it is broken, too large or of a refused type', () => {
  const images = [PNG, GIF, 'AAAA', tall(8000), tall(8001), heavy(6e6)];
  expect(fates(images)).toEqual(['png', 'gif', '-', 'png', '-', '-']);
  expect(fates([PNG, GIF], { refusedImages: ['image/gif'] })).toEqual(['png', '-']);
  expect(fates(images, { takesAnyImage: true })).toEqual(times(6, 'webp'));
});

test("the images of one request stay within Anthropic's limits, and a compaction makes room", () => {
  const large = tall(2001);
  expect(fates([...times(20, PNG), large, PNG], MANY).slice(19)).toEqual(['png', '-', 'png']);
  expect(fates([large, ...times(20, PNG), { kind: 'compaction' }, large], MANY).slice(19)).toEqual(['png', '-', 'png']);
  expect(fates(times(7, heavy(4e6)), MANY).slice(5)).toEqual(['png', '-']);
  expect(fates([large, PNG], MANY, true)).toEqual(['-', 'png']);
  expect(fates(times(30, large), {}, true)).not.toContain('-');
});

test('a conversion that left an image out is known again, and its source can be moved', async () => {
  const alex = machine();
  const source = { type: 'base64', media_type: 'image/png', data: tall(8001) };
  const { id } = writeSession(alex, [
    user([
      { type: 'text', text: 'Look' },
      { type: 'image', source },
    ]),
    assistant('Seen'),
  ]);
  const run = async (more) =>
    (await convert({ host: alex.host, ids: [id], agent: 'claude', to: 'pi', ...more })).sessions[0];
  const made = await run();
  expect(pi.text(alex, made.id)).toContain('An image was here');
  expect(await run({ move: true })).toMatchObject({ status: 'unchanged', id: made.id, source: { removed: true } });
});
