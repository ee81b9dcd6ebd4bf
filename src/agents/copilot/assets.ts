import type { Json } from '../../jsonl/json.ts';
import { binariesIn } from './filter.ts';

/**
 * For a cut. An image is stored once, in an event before the first one that uses it, which may be in another turn.
 * So each such event goes, and its bytes are put in the events that stay.
 */
export function inlineAssets(): (event: Json, stays: boolean) => boolean {
  const assets = new Map<string | undefined, string | undefined>();
  return (event, stays) => {
    const data = event.get('data');
    if (event.text('type') === 'session.binary_asset') {
      assets.set(data?.text('assetId'), data?.text('data'));
      return false;
    }
    for (const holder of stays ? binariesIn(data) : []) {
      const bytes = assets.get(holder.text('assetId'));
      if (bytes === undefined) continue;
      holder.set('data', bytes);
      for (const key of ['assetId', 'byteLength']) holder.delete(key);
    }
    return stays;
  };
}
