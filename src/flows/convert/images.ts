// An image that a vendor refuses stays in the history, and fails every later request.

import type { Tally } from '../../base/collections.ts';
import { MIB } from '../../base/limits.ts';
import { NO_IMAGE } from '../../session/content.ts';
import type { FinishedCall, Picture, PortableItem } from '../../session/conversation.ts';
import { measure } from '../../session/pictures.ts';
import type { Dialect } from '../../session/tools.ts';

// Anthropic's limits, which are the strictest. Those for one image hold for all agents, since most can use its models.
const MAX_BASE64_BYTES = 5 * MIB;
const MAX_SIDE = 8000;
const FEW_IMAGES = 20;
const MAX_SIDE_AMONG_MANY = 2000;
const MAX_IMAGES = 100;
/** Of a request's 32 MB. */
const MAX_TOTAL_BYTES = 24e6;

/**
 * Gives each image its true type, and puts a line of text for one that cannot go. The line keeps the item's id, so
 * lineage sees no difference. If the items continue a session, that is taken to hold many images already.
 */
export function* withAcceptedImages(
  items: Iterable<PortableItem>,
  dialect: Dialect | undefined,
  isContinuing: boolean,
  leftOut?: Tally,
): Generator<PortableItem> {
  if (dialect?.takesAnyImage) return yield* items;
  const empty = { count: 0, bytes: 0, side: 0 };
  let context = { ...empty, count: isContinuing ? FEW_IMAGES : 0 };

  function accepted({ base64 }: Picture): Picture | undefined {
    // Only a JPEG does not start with its size.
    const telling = base64.startsWith('/9j/') ? base64 : base64.slice(0, 64);
    const found = base64.length <= MAX_BASE64_BYTES && measure(Buffer.from(telling, 'base64'));
    if (!found || dialect?.refusedImages?.includes(found.mediaType)) return undefined;
    const others = dialect?.limitsManyImages ? context : empty;
    const count = others.count + 1;
    const bytes = others.bytes + base64.length;
    const side = Math.max(others.side, found.width, found.height);
    if (side > (count > FEW_IMAGES ? MAX_SIDE_AMONG_MANY : MAX_SIDE)) return undefined;
    if (count > MAX_IMAGES || bytes > MAX_TOTAL_BYTES) return undefined;
    context = { count, bytes, side };
    return { mediaType: found.mediaType, base64 };
  }
  function sifted(pictures: Picture[]): Picture[] {
    const kept = pictures.flatMap((picture) => accepted(picture) ?? []);
    leftOut?.add('images that a vendor would refuse', pictures.length - kept.length);
    return kept;
  }
  function mended(call: FinishedCall): FinishedCall {
    const images = sifted(call.images);
    return {
      ...call,
      images,
      output: images.length < call.images.length ? `${call.output}\n${NO_IMAGE}` : call.output,
    };
  }

  for (const item of items) {
    if (item.kind === 'compaction') context = empty;
    if (item.kind === 'image') {
      const [picture] = sifted([item]);
      const { id, time, role } = item;
      yield picture ? { ...item, ...picture } : { kind: 'message', role, text: NO_IMAGE, id, time };
    } else if ('calls' in item && item.calls.some(({ images }) => images.length > 0))
      yield { ...item, calls: item.calls.map(mended) };
    else yield item;
  }
}
