import { MessageChannel, type MessagePort } from 'node:worker_threads';

let closedPort: MessagePort | undefined;

/**
 * Frees the memory of bytes that nothing will read again, and leaves them empty. Left to V8, the spent buffers of a
 * transfer set off one full collection after another. A part of a larger buffer is left alone.
 *
 * A write of the bytes must have called back first, since the system would go on reading the freed memory.
 */
export function release({ buffer, byteLength }: Uint8Array): void {
  if (byteLength === 0 || byteLength !== buffer.byteLength) return;
  if (!closedPort) {
    closedPort = new MessageChannel().port1;
    closedPort.close();
  }
  // Node 20 lacks ArrayBuffer.transfer. A closed port takes the memory over, and drops it.
  closedPort.postMessage(undefined, [buffer as ArrayBuffer]);
}
