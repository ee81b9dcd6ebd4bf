// The first message of a conversion says where it comes from. Each summary repeats it, since a model sees nothing before one.

export interface Origin {
  /** The agent's name as people write it. */
  label: string;
  id: string;
}

const NOTICE = /^\[Converted by baton from (.{1,2000}?)\. The earlier replies were written there[^\]]*\]\s*/;
const EARLIER = ', and before that from ';
const MOST_ORIGINS = 8;

/** `origins` has the latest first. */
export function noticeOf(origins: Origin[], textOnly: boolean): string {
  const names = origins.slice(0, MOST_ORIGINS).map(({ label, id }) => `${label} session ${id}`);
  const tools = textOnly
    ? 'Its tool activity is left out, so look at the files before relying on them'
    : 'Their tool calls have run already, and may name tools that you do not have';
  return `[Converted by baton from ${names.join(EARLIER)}. The earlier replies were written there, not by you. ${tools}.]`;
}

/** Empty unless the text starts with a notice. */
export function originsIn(text: string): Origin[] {
  return (NOTICE.exec(text)?.[1].split(EARLIER) ?? []).flatMap((name) => {
    const [, label, id] = /^(.{1,80}?) session (\S+)$/.exec(name) ?? [];
    return id ? { label, id } : [];
  });
}

export const withoutNotice = (text: string): string => text.replace(NOTICE, '');
