export const MIB = 1024 * 1024;

/** Work travels in batches of about this size, each one zstd frame. Larger ones fall out of the processor's cache. */
export const BATCH_BYTES = 1 * MIB;

export const MAX_RECORD_BYTES = 256 * MIB;
/** Memory follows the values in a record, however few bytes spell them. */
export const MAX_RECORD_VALUES = 1_000_000;
export const MAX_MANIFEST_BYTES = 64 * MIB;
/** In one import or inspection, where each takes some 8 kB. */
export const MAX_SESSIONS = 20_000;
export const MAX_ENTRIES = 1_000_000;
export const MAX_NESTING = 500;
