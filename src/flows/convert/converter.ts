import type { Tally } from '../../base/collections.ts';
import { UsageError } from '../../base/errors.ts';
import type { Host } from '../../base/host.ts';
import { plural } from '../../base/text.ts';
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
import { type Step, withMeaning } from '../../session/steps.ts';
import { chain } from '../../session/stores/landing.ts';
import type { IncomingSession } from '../land/reconcile.ts';
import { type Masking, prepareFullMasking } from '../masking.ts';
import { findPlace, type Lookup, lookupIn, type RelatedSession } from './continuation.ts';
import { budgetBeside, budgetFor, cutFor, isRepeatable, type Size, sizeOf, sizeText } from './fit.ts';
import { withAcceptedImages } from './images.ts';
import { noticeOf } from './notice.ts';
import { type Carrying, portable, proseMeasure } from './portable.ts';
import { type ConvertibleSession, ownSteps, type Staged, stageSteps } from './staging.ts';
import { openTasksMeasure } from './tasks.ts';
import type { CarryOptions } from './types.ts';

/** A session of the target's, for `land` to place like any other. */
export interface ConvertedSession {
  incoming: IncomingSession;
  size: Size;
  masked: Tally;
  /** The source's own steps as the target should hold them. */
  items: Iterable<PortableItem>;
}

/** Turns sessions into one agent's, under ids that a repeat will find again. */
export class Converter {
  readonly #target: Adapter;
  readonly #context: LandContext;
  readonly #find: Lookup;
  readonly #textOnly: boolean;
  readonly #budget: number;
  readonly #isBudgetGiven: boolean;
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
    this.#isBudgetGiven = budget !== undefined;
    this.#choices = `${this.#textOnly ? 'text' : 'calls'} ${budget ?? 'window'} ${redact ? 'masked' : 'unmasked'}`;
    this.#maskingHost = redact ? host : undefined;
  }

  async #maskingFor({ adapter, project }: ConvertibleSession): Promise<Masking | undefined> {
    const host = this.#maskingHost;
    const scope = host && { adapters: [adapter], projects: [project], protect: [project, host.home] };
    const masking = this.#maskings.get(project) ?? (scope && (await prepareFullMasking(host, scope, {})));
    if (masking) this.#maskings.set(project, masking);
    return masking;
  }

  /** Returns undefined if the session holds no message. */
  async convert(
    original: ConvertibleSession,
    leftOut: Tally,
    signal?: AbortSignal,
  ): Promise<ConvertedSession | undefined> {
    const { adapter, files, project, updatedAt, variant = '' } = original;
    const masking = await this.#maskingFor(original);
    const target = this.#target;
    const budget = this.#budget;
    const prose = proseMeasure();
    const { dialect } = adapter.format;
    const measure = this.#textOnly
      ? (step: Step) => prose(withMeaning(step, dialect))
      : openTasksMeasure(dialect, target.format.dialect);
    const staged = await stageSteps(original, { stage: this.#context.stage, leftOut, masking, measure, signal });
    if (staged.outline.length === 0) return undefined;
    leftOut.add('side files, such as subagent logs and plans', files.filter(({ name }) => name.includes('/')).length);

    const seed = `${adapter.name} ${original.id} as ${target.name} ${this.#choices} ${variant}`;
    const find: Lookup = (id) => {
      const found = this.#find(id);
      return variant && found?.session.project !== project ? undefined : found;
    };
    const { id, relative, forkedFrom } = findPlace(staged, target, find, landingOf(target).deriveId(seed));
    const continued = isRepeatable(staged, budget) ? undefined : relative;
    const carrying = { dialect: target.format.dialect, textOnly: this.#textOnly, budget, updatedAt };
    const isOwn = (step: Step): boolean => !step.isRepeat && !(continued && step.isConverted);
    const items = { [Symbol.iterator]: () => portable(where(staged.steps, isOwn), carrying) };
    const written = continued
      ? this.#continue(staged, continued, { ...carrying, leftOut })
      : this.#write({ id, project, title: convertedTitle(staged.title, adapter) }, staged.steps, {
          ...carrying,
          leftOut,
          notice: noticeOf([{ label: adapter.label, id: original.id }, ...staged.origins], this.#textOnly),
          cut: cutFor(staged.outline, budget),
        });
    const incoming = { ...written.incoming, local: (relative ?? this.#find(id))?.session, forkedFrom };
    return { ...written, incoming, masked: staged.masked, items };
  }

  #continue(staged: Staged, { session, files, outline, added }: RelatedSession, carrying: Carrying): Written {
    const target = this.#target;
    const tools = [...(target.format.dialect?.tools ?? []), ...staged.tools];
    const summary = staged.outline.findLastIndex(({ kind }) => kind === 'summary');
    const lastSummaryTime = outline.findLast(({ kind }) => kind === 'summary')?.time ?? 0;
    // The source's summary is not carried, but a digest can still use it.
    function* held(): Generator<Step> {
      for (const step of ownSteps(target, files)) yield withMeaning(step, { tools });
      yield* where(staged.steps, (step, position) => position === summary && step.time > lastSummaryTime);
    }
    const budget = this.#isBudgetGiven ? this.#budget : budgetBeside(outline, this.#budget);
    const all = outline.concat(staged.outline.filter((_, position) => added.has(position)));
    const cut = added.size > 0 ? cutFor(all, budget, outline.length) : undefined;
    const written = this.#write(
      session,
      { [Symbol.iterator]: () => where(staged.steps, (_, position) => added.has(position)) },
      cut === undefined ? carrying : { ...carrying, held: { [Symbol.iterator]: held }, cut: cut - outline.length },
      filtered(target, files[0], LIVE),
    );
    return cut === undefined ? { ...written, size: sizeOf(all, budget) } : written;
  }

  #write(
    { id, title, project }: Pick<Session, 'id' | 'title' | 'project'>,
    steps: Iterable<Step>,
    { leftOut, ...carrying }: Carrying,
    after?: SessionFile,
  ): Written {
    const adapter = this.#target;
    const { stage } = this.#context;
    const { updatedAt, budget } = carrying;
    const size = { tokens: 0, budget, hasDigest: false };
    let images = 0;
    let isCounted = false;
    const carried = (leftOut?: Tally): Iterable<PortableItem> =>
      withAcceptedImages(portable(steps, { ...carrying, leftOut }), carrying.dialect, after !== undefined, leftOut);
    function* items(): Generator<PortableItem> {
      // A writer may walk them again.
      if (isCounted) return yield* carried();
      for (const item of carried(leftOut)) {
        if (item.kind === 'compaction')
          Object.assign(size, { tokens: 0, hasDigest: item.summary.includes(DIGEST_HEADING) });
        size.tokens += tokensOf(item);
        images += 'calls' in item ? item.calls.flatMap((call) => call.images).length : Number(item.kind === 'image');
        yield item;
      }
      isCounted = true;
    }
    const { model, provider } = this.#context.settings;
    const conversation = { id, title, project, model, provider, after, items: { [Symbol.iterator]: items } };
    const counts = filterContext(INERT);
    const decide = adapter.format.filter(counts);
    const write = required(adapter, adapter.format.writeConversation);
    const files = write(conversation).flatMap(({ name, read }) => {
      const keep = decide(name);
      const batches = after && name === TRANSCRIPT ? chain(after.read(), read()) : read();
      return keep ? fileAt(name, stage.write(sift(batches, sieveFor(name, keep, counts.leftOut)))) : [];
    });
    leftOut?.add('images', Math.max(0, images - counts.kept.of('images')));
    return { size, incoming: { adapter, id, title, project, updatedAt, policy: INERT, files, counts } };
  }
}

/** For a plan that has no place of its own for these. */
export function notesOn({ incoming, size, masked }: ConvertedSession): string[] {
  const secrets = Object.values(masked.toJSON()).reduce((sum, count) => sum + count, 0);
  return [
    `Session ${incoming.id} takes ${sizeText(size)}.`,
    ...(secrets > 0 ? [`Masked ${plural(secrets, 'secret')} in it, which --no-redact would keep.`] : []),
  ];
}

/** Tells a conversion from its source in a list of all agents' sessions. */
function convertedTitle(title: string, { label }: Adapter): string {
  return title ? `[from ${label}] ${title.replace(/^\[from [^\]]+\] /, '')}` : `From ${label}`;
}

type Written = Pick<ConvertedSession, 'incoming' | 'size'>;

function* where(steps: Iterable<Step>, isWanted: (step: Step, position: number) => boolean): Generator<Step> {
  let position = 0;
  for (const step of steps) if (isWanted(step, position++)) yield step;
}
