import { UsageError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import type { Tally } from '../../base/tally.ts';
import { plural } from '../../base/text.ts';
import { countDamage } from '../../jsonl/records.ts';
import {
  type Adapter,
  INERT,
  type LandContext,
  LIVE,
  landingOf,
  required,
  type Session,
  type SessionFile,
  TRANSCRIPT,
} from '../../session/adapter.ts';
import type { PortableItem } from '../../session/conversation.ts';
import { DIGEST_HEADING, tokensOf } from '../../session/digest.ts';
import { fileAt } from '../../session/files.ts';
import { filterContext, filtered, sieveFor, sift } from '../../session/filtering.ts';
import { finderIn } from '../../session/finder.ts';
import { type Step, understood } from '../../session/steps.ts';
import { chain } from '../../session/stores/landing.ts';
import type { Incoming } from '../land/reconcile.ts';
import type { Masking } from '../masking.ts';
import { prepareFullMasking } from '../masking.ts';
import { continuationOf } from './continuation.ts';
import { budgetFor, contextTokens, cutFor, sizeText } from './fit.ts';
import { noticeOf } from './notice.ts';
import { type Carrying, portable, proseMeasure } from './portable.ts';
import { type Outline, outlineOf, ownSteps, type Staged, stageSteps } from './staging.ts';
import type { CarryOptions } from './types.ts';

/** A session to convert, wherever it is stored. */
export interface Original {
  adapter: Adapter;
  id: string;
  title: string;
  /** Where the converted session will run. */
  project: string;
  updatedAt: number;
  files: SessionFile[];
  /** Tells apart conversions that the user wants side by side. With one, only a session in `project` is continued. */
  variant?: string;
}

/** A session of the target's, for `land` to place like any other. */
export interface Converted {
  incoming: Incoming;
  /** The estimate of what the target's model is sent. */
  tokens: number;
  budget: number;
  /** A digest stands in for the earlier part. */
  hasDigest: boolean;
  masked: Tally;
  /** The source's own steps as the target should hold them. */
  items: Iterable<PortableItem>;
}

/** A session of the target's that the source's new steps can be added to. */
interface Continued {
  session: Session;
  files: SessionFile[];
  outline: Outline[];
  added: Set<number>;
}

export type Lookup = (id: string) => { session: Session; files: SessionFile[] } | undefined;

/** Looks sessions up in the target's store. */
export function lookupIn(host: Host, target: Adapter): Lookup {
  const find = finderIn(host, target);
  return (id) => {
    const session = find(id);
    return session && { session, files: target.store.files(host, session) };
  };
}

/** Turns sessions into one agent's, under ids that a repeat will find again. */
export class Converter {
  readonly #target: Adapter;
  readonly #context: LandContext;
  readonly #find: Lookup;
  readonly #textOnly: boolean;
  readonly #budget: number;
  /** The choices that make a separate session. Lineage sees no text, so it could not tell them apart. */
  readonly #choices: string;
  /** Where secrets are learnt from. Absent if they are kept. */
  readonly #maskingHost?: Host;
  readonly #maskings = new Map<string, Masking>();

  constructor(target: Adapter, context: LandContext, options: CarryOptions, host = context.host) {
    const { textOnly = false, withTools, budget, redact = true } = options;
    if (textOnly && withTools) throw new UsageError('Give either --text-only or --with-tools, not both.');
    this.#target = target;
    this.#context = context;
    this.#find = lookupIn(context.host, target);
    this.#textOnly = textOnly || withTools === false;
    this.#budget = budgetFor(target.format.dialect, budget);
    this.#choices = `${this.#textOnly ? 'text' : 'calls'} ${budget ?? 'window'} ${redact ? 'masked' : 'unmasked'}`;
    this.#maskingHost = redact ? host : undefined;
  }

  async #maskingFor({ adapter, project }: Original): Promise<Masking | undefined> {
    const host = this.#maskingHost;
    const scope = host && { adapters: [adapter], projects: [project], protect: [project, host.home] };
    const masking = this.#maskings.get(project) ?? (scope && (await prepareFullMasking(host, scope, {})));
    if (masking) this.#maskings.set(project, masking);
    return masking;
  }

  /** Returns undefined if the session holds no message. */
  async convert(original: Original, leftOut: Tally): Promise<Converted | undefined> {
    const { adapter, files, updatedAt, variant = '' } = original;
    const masking = await this.#maskingFor(original);
    const target = this.#target;
    const budget = this.#budget;
    const prose = proseMeasure();
    const measure = this.#textOnly ? (step: Step) => prose(understood(step, adapter.format.dialect)) : tokensOf;
    const staged = stageSteps(original, { stage: this.#context.stage, leftOut, masking, measure });
    if (staged.outline.length === 0) return undefined;
    leftOut.add('damaged lines', countDamage(files[0].read()));
    leftOut.add('side files, such as subagent logs and plans', files.length - 1);

    const id = landingOf(target).deriveId(
      `${adapter.name} ${original.id} as ${target.name} ${this.#choices} ${variant}`,
    );
    const carrying = { dialect: target.format.dialect, textOnly: this.#textOnly, budget, updatedAt, held: 0 };
    const { continued, parted } = this.#findRelative(original, staged, id);
    const isOwn = (step: Step): boolean => !step.isRepeat && !(continued && step.isConverted);
    const items = { [Symbol.iterator]: () => portable(where(staged.steps, isOwn), carrying) };
    const written = continued
      ? this.#continue(original, staged, continued, { ...carrying, leftOut })
      : this.#write({ ...original, id, title: convertedTitle(staged.title, adapter) }, staged.steps, {
          ...carrying,
          leftOut,
          notice: noticeOf([{ label: adapter.label, id: original.id }, ...staged.origins], this.#textOnly),
          cut: cutFor(staged.outline, budget),
        });
    const local = continued?.session ?? this.#find(id)?.session;
    const incoming = { ...written.incoming, local, forkedFrom: parted === id ? undefined : parted };
    return { ...written, incoming, budget, masked: staged.masked, items };
  }

  /**
   * Looks for the session that the source came from, or for an earlier conversion whose turns have come back to it.
   * `parted` is the id of one that has gone on as well.
   */
  #findRelative(
    { project, variant }: Original,
    { origins, outline }: Staged,
    id: string,
  ): { continued?: Continued; parted?: string } {
    const target = this.#target;
    if (!target.format.dialect?.continues || !outline.some(({ isConverted }) => isConverted)) return {};
    let parted: string | undefined;
    for (const candidate of [...origins.flatMap((origin) => (origin.label === target.label ? origin.id : [])), id]) {
      const { session, files = [] } = this.#find(candidate) ?? {};
      if (!session || (variant && session.project !== project)) continue;
      const theirs = Array.from(ownSteps(target, files), (step) => outlineOf(step));
      const { added, wentOn } = continuationOf(outline, theirs) ?? {};
      if (added && (!wentOn || added.size === 0)) return { continued: { session, files, outline: theirs, added } };
      if (added) parted ??= candidate;
    }
    return { parted };
  }

  #continue(
    { updatedAt }: Original,
    staged: Staged,
    { session, files, outline, added }: Continued,
    carrying: Carrying,
  ): Written {
    const target = this.#target;
    function* steps(): Generator<Step> {
      for (const step of ownSteps(target, files)) yield understood(step, target.format.dialect);
      yield* where(staged.steps, (_, position) => added.has(position));
    }
    const held = outline.length;
    const all = outline.concat(staged.outline.filter((_, position) => added.has(position)));
    const cut = added.size > 0 ? cutFor(all, this.#budget, held) : undefined;
    const after = filtered(target, files[0], LIVE);
    const written = this.#write(
      { ...session, updatedAt },
      { [Symbol.iterator]: steps },
      { ...carrying, held, cut },
      after,
    );
    return cut === undefined ? { ...written, tokens: contextTokens(all, this.#budget) } : written;
  }

  #write(
    { id, title, project, updatedAt }: Pick<Session, 'id' | 'title' | 'project' | 'updatedAt'>,
    steps: Iterable<Step>,
    { leftOut, ...carrying }: Carrying,
    after?: SessionFile,
  ): Written {
    const adapter = this.#target;
    const { stage, settings } = this.#context;
    const sent = { tokens: 0, hasDigest: false };
    let images = 0;
    let isCounted = false;
    function* items(): Generator<PortableItem> {
      // A writer may walk them again.
      if (isCounted) return yield* portable(steps, carrying);
      for (const item of portable(steps, { ...carrying, leftOut })) {
        if (item.kind === 'compaction')
          Object.assign(sent, { tokens: 0, hasDigest: item.summary.includes(DIGEST_HEADING) });
        sent.tokens += tokensOf(item);
        images += 'calls' in item ? item.calls.flatMap((call) => call.images).length : Number(item.kind === 'image');
        yield item;
      }
      isCounted = true;
    }
    const { model, provider } = settings;
    const conversation = { id, title, project, model, provider, after, items: { [Symbol.iterator]: items } };
    const counts = filterContext(INERT);
    const decide = adapter.format.filter(counts);
    const files = required(
      adapter,
      adapter.format.writeConversation,
    )(conversation).flatMap(({ name, read }) => {
      const keep = decide(name);
      const batches = after && name === TRANSCRIPT ? chain(after.read(), read()) : read();
      return keep ? fileAt(name, stage.write(sift(batches, sieveFor(name, keep, counts.leftOut)))) : [];
    });
    leftOut?.add('images', Math.max(0, images - counts.kept.of('images')));
    return { ...sent, incoming: { adapter, id, title, project, updatedAt, policy: INERT, files, counts } };
  }
}

/** For a plan that has no place of its own for these. */
export function notesOn({ incoming, tokens, budget, hasDigest, masked }: Converted): string[] {
  const secrets = Object.values(masked.toJSON()).reduce((sum, count) => sum + count, 0);
  return [
    `Session ${incoming.id} takes ${sizeText({ tokens, budget, hasDigest })}.`,
    ...(secrets > 0 ? [`Masked ${plural(secrets, 'secret')} in it, which --no-redact would keep.`] : []),
  ];
}

/** Tells a conversion from its source in a list of all agents' sessions. */
function convertedTitle(title: string, { label }: Adapter): string {
  return title ? `[from ${label}] ${title.replace(/^\[from [^\]]+\] /, '')}` : `From ${label}`;
}

type Written = Pick<Converted, 'incoming' | 'tokens' | 'hasDigest'>;

function* where(steps: Iterable<Step>, isWanted: (step: Step, position: number) => boolean): Generator<Step> {
  let position = 0;
  for (const step of steps) if (isWanted(step, position++)) yield step;
}
