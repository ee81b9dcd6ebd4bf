import { revealed } from '../../base/text.ts';

/** The sender's words, set off by a bar so that none can pass for a line of baton's. */
export function messageLines(message: string | undefined): string[] {
  return message
    ? [
        'Message from the sender:',
        ...revealed(message)
          .split('\n')
          .map((line) => `  | ${line}`),
      ]
    : [];
}
