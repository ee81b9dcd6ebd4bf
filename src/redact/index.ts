import type { Syntax } from '../jsonl/formats.ts';
import { withoutBase64Noise } from './mask/guards.ts';
import { createScanner as createRuleScanner, type ScannerOptions } from './scan/scanner.ts';
import type { Scan } from './types.ts';

export { knownSecrets, packageFolders } from './known.ts';
export { createMasker } from './mask/masker.ts';
export { MASK_PATTERN } from './masks.ts';
export type { ScannerOptions } from './scan/scanner.ts';
export { Secrets } from './secrets.ts';
export type { Finding, KnownSecret, Masked, MaskPlace, MaskTable, Passed, Scan } from './types.ts';
export { UUID } from './values.ts';

/** The first pass. Packing and `inspect` both scan with it, and it knows an image by the masker's own rules. */
export function createScanner(options?: ScannerOptions): (bytes: Buffer, syntax: Syntax) => Scan {
  const scan = createRuleScanner(options);
  return (bytes, syntax) => {
    const result = scan(bytes, syntax);
    return { ...result, findings: withoutBase64Noise(result.findings, bytes, syntax === 'json') };
  };
}
