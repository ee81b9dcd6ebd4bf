import { basename } from 'node:path';
import { UsageError } from '../../base/errors.ts';
import type { Host, Os } from '../../base/host.ts';
import { cleanPath, isAbsolutePath, joinPath, movePath, osOfPath, tailOf } from '../../rewrite/index.ts';
import { typedFolder } from '../options.ts';

export interface TargetOptions {
  /** Changes how paths are spelled, not where files are written. */
  targetOs?: Os;
  targetHome?: string;
  /** `OLD=NEW` rules on the sender's paths. They beat everything else, longest first. */
  map?: string[];
}

const USUAL_HOMES: Record<Os, string> = { linux: '/home', darwin: '/Users', windows: 'C:\\Users' };

/** The machine whose paths the landed sessions will hold: this one, unless the user says otherwise. */
export class Target {
  readonly os: Os;
  readonly home: string;
  /** Longest `from` first. */
  readonly maps: { from: string; to: string }[];
  readonly #host: Host;

  constructor(host: Host, { targetOs, targetHome, map = [] }: TargetOptions) {
    this.#host = host;
    this.os = targetOs ?? (targetHome ? osOfPath(targetHome, host.os) : host.os);
    if (targetHome !== undefined && !this.canHold(targetHome.trim())) {
      throw new UsageError(`--target-home must be an absolute ${this.os} path, and "${targetHome}" is not.`);
    }
    const usual = this.os === host.os ? host.home : joinPath(USUAL_HOMES[this.os], [basename(host.home)]);
    this.home = cleanPath(targetHome?.trim() ?? usual);
    this.maps = map
      .map((rule) => this.#parseMap(rule))
      .reverse()
      .sort((a, b) => b.from.length - a.from.length);
  }

  /** Whether its paths can be looked at from here. */
  get isThisMachine(): boolean {
    return this.os === this.#host.os;
  }

  canHold(path: string): boolean {
    return isAbsolutePath(path) && (osOfPath(path) === 'windows') === (this.os === 'windows');
  }

  /** A path of this machine as the target would have it. */
  spell(path: string): string {
    return this.home === this.#host.home ? path : (movePath(path, this.#host.home, this.home) ?? path);
  }

  /** A folder that the user typed. */
  folder(typed: string): string {
    const text = typed.trim();
    if (isAbsolutePath(text)) return this.isThisMachine ? typedFolder(this.#host, text) : cleanPath(text);
    return this.spell(typedFolder(this.#host, text));
  }

  /** Where the rules put a path of the sender's. */
  mapped(path: string, os: Os): string | undefined {
    for (const { from, to } of this.maps) {
      const tail = tailOf(path, from, os);
      if (tail) return joinPath(to, tail);
    }
    return undefined;
  }

  /** Either side may hold `=`, so the cut is before what looks like the start of a path. */
  #parseMap(rule: string): { from: string; to: string } {
    const cuts = [...rule.matchAll(/=/g)].map(({ index }) => index);
    const cut = cuts.find((at) => /^\s*([~./\\]|[a-z]:)/i.test(rule.slice(at + 1))) ?? cuts[0] ?? rule.length;
    const [from, to] = [rule.slice(0, cut).trim(), rule.slice(cut + 1).trim()];
    if (isAbsolutePath(from) && to !== '') return { from: cleanPath(from), to: this.folder(to) };
    throw new UsageError(
      `--map takes OLD=NEW, where OLD is an absolute path on the sender's machine; "${rule}" is not that.`,
    );
  }
}
