export { knownSecrets, packageFolders } from './known.ts';
export { createMasker } from './mask/masker.ts';
export { MASK_PATTERN } from './masks.ts';
export { createScanner, type ScannerOptions } from './scan/scanner.ts';
export { Secrets } from './secrets.ts';
export type { Finding, KnownSecret, Masked, MaskPlace, MaskTable, Passed, Scan } from './types.ts';
export { UUID } from './values.ts';
