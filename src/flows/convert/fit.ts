import { UsageError } from '../../base/errors.ts';
import type { Dialect } from '../../session/tools.ts';
import type { Outline, Staged } from './staging.ts';

const USUAL_WINDOW = 128_000;
/** The rest is for the agent's own prompt and tools, and for the work to come. */
const HISTORY_SHARE = 0.7;
const DIGEST_SHARE = 0.4;
const SPARE_SHARE = 0.15;
const NOTICE_TOKENS = 100;
const LEAST_BUDGET = 1000;

/** An estimate of what the target's model is sent. */
export interface Size {
  tokens: number;
  budget: number;
  /** A digest stands in for the earlier part. */
  hasDigest: boolean;
}

/** The tokens that the history may take in the target's requests. */
export function budgetFor(dialect: Dialect | undefined, asked?: number): number {
  if (asked === undefined) return Math.round((dialect?.window ?? USUAL_WINDOW) * HISTORY_SHARE);
  if (Number.isFinite(asked) && asked >= LEAST_BUDGET) return Math.floor(asked);
  throw new UsageError(`--budget takes a number of tokens, ${LEAST_BUDGET} or more, such as 100000 or 100k.`);
}

export const digestTokens = (budget: number): number => Math.floor(budget * DIGEST_SHARE) - NOTICE_TOKENS;

/** The position of the last summary, or else 0. */
const contextStart = (outline: Outline[]): number =>
  Math.max(
    0,
    outline.findLastIndex(({ kind }) => kind === 'summary'),
  );

/** What the model is sent of these steps. */
function contextTokens(outline: Outline[], budget: number): number {
  return outline.slice(contextStart(outline)).reduce((sum, { tokens }) => sum + (tokens ?? digestTokens(budget)), 0);
}

export function sizeOf(outline: Outline[], budget: number): Size {
  return {
    tokens: contextTokens(outline, budget),
    budget,
    hasDigest: outline[contextStart(outline)].isDigest === true,
  };
}

/**
 * The budget for adding to a session. What its own agent has been sending fits its model, whose window may be larger
 * than the usual one, and agents compact early enough to leave room for a little more.
 */
export function budgetBeside(session: Outline[], usual: number): number {
  const own = session.slice(contextStart(session)).filter(({ isConverted }) => !isConverted);
  return Math.max(usual, contextTokens(own, usual) + Math.round(usual * SPARE_SHARE));
}

/**
 * Whether the steps, written anew, start with any earlier conversion of them, which then gains their summaries too.
 * They do not once some have been in another agent, or are enough for a digest, whose place moves as they grow.
 */
export function isRepeatable({ outline, origins }: Staged, budget: number): boolean {
  const total = outline.reduce((sum, { tokens = budget }) => sum + tokens, NOTICE_TOKENS);
  return total <= budget && origins.length === 0 && !outline.some(({ isConverted }) => isConverted);
}

/**
 * The position of the step before which a digest must go, at `earliest` or later, or undefined if all fits.
 * It goes between turns unless that wastes half the room.
 * It is the outline's length if not even the last step fits.
 */
export function cutFor(outline: Outline[], budget: number, earliest = 0): number | undefined {
  let rest = contextTokens(outline, budget);
  if (rest + NOTICE_TOKENS <= budget) return undefined;
  const room = budget * (1 - DIGEST_SHARE);
  const startsTurn = (at: number): boolean => outline[at].kind === 'prompt' && outline[at - 1]?.kind !== 'prompt';
  let firstFitting: number | undefined;
  for (let at = contextStart(outline); at < outline.length; at++) {
    if (rest <= room && at >= earliest) {
      if (startsTurn(at) && rest >= room / 2) return at;
      firstFitting ??= at;
    }
    rest -= outline[at].tokens ?? digestTokens(budget);
  }
  return firstFitting ?? outline.length;
}

/** `toLocaleString` takes 10 ms to load its tables. */
const grouped = (count: number): string => String(count).replace(/\B(?=(\d{3})+$)/g, ',');

export function sizeText({ tokens, budget, hasDigest }: Size): string {
  const figures = `about ${grouped(tokens)} tokens of a budget of ${grouped(budget)}`;
  return hasDigest ? `${figures}, with a digest in place of the earlier part` : figures;
}
