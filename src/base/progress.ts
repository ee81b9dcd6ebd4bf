export interface Progress {
  phase: 'scanning' | 'packing' | 'sending' | 'receiving' | 'unpacking' | 'writing';
  /** Bytes, or for `writing`, changes. `total` is an estimate while scanning. */
  done: number;
  total: number;
}

/** What every long-running call accepts. */
export interface Controls {
  signal?: AbortSignal;
  onProgress?(progress: Progress): void;
}
