import { BatonError } from '../../base/errors.ts';
import type { ManifestRoot } from '../../bundle/manifest.ts';
import { isSafeName, MANIFEST, parseEntryName, splitSessionFile } from '../../bundle/names.ts';
import { plainRoots } from '../../carriers/contents.ts';
import { formatOf } from '../../jsonl/formats.ts';
import { editTexts, toTextLines } from '../../jsonl/lines.ts';
import { createMasker, createScanner, MASK_PATTERN, type MaskTable } from '../../redact/index.ts';
import { createNeutraliser } from '../../rewrite/index.ts';
import type { Packing } from './packing.ts';
import { MaskLog } from './summary.ts';

/** The start of a name says where the file goes, and its ending how it is read. Neither can change. */
const FREE_PART_OF_NAME = /^([^/]+\/)(.+?)((?:\.meta)?\.[a-z\d]{1,5})?$/i;
const FIXED_NAME = /\/(?:SKILL|MEMORY)\.md$/;

/**
 * What is settled before any entry is sealed: the values to mask, and all that leaves outside the entries' content.
 * Titles, paths, remotes, branches and file names are scanned and masked with the rest.
 */
export class SealContext {
  readonly table: MaskTable;
  readonly now = Date.now();
  readonly log = new MaskLog();
  /** Masked, as they are written down. */
  readonly roots: ManifestRoot[];
  /** Masked, one for each session. */
  readonly titles: string[];
  /** The same, with tokens for the roots. */
  readonly neutralTitles: string[];
  /** The sender's message, masked: as it is shown here, and with tokens for the roots. */
  readonly message?: { shown: string; neutral: string };
  /** The caller's own texts, masked. */
  readonly remarks: string[];
  /** Spares no root. */
  readonly #mask: ReturnType<typeof createMasker>;
  readonly #renamed = new Map<string, string>();

  constructor(packing: Packing, remarks: string[] = []) {
    const { rules, secrets } = packing.masking;
    const titles = packing.sessions.map(({ session }) => session.title);
    const names = new Map([
      ...packing.sessions.flatMap(({ files }) => files.map(({ name }) => [name, splitSessionFile(name).name] as const)),
      ...packing.extras.map(({ entry }) => [entry.file, entry.name] as const),
    ]);
    const checkouts = packing.roots.flatMap((root) => (root.role === 'project' && root.git) || []);
    const texts = [...checkouts.flatMap(({ remote = '', branch = '' }) => [remote, branch]), ...titles, ...remarks];
    if (packing.message) texts.push(packing.message);
    if (rules) secrets.add(createScanner(rules)(toTextLines([...texts, ...new Set(names.values())]), 'json'));
    this.table = secrets.table();
    this.#mask = createMasker({ ...this.table, protect: [] }, { isNeutral: true });
    const neutralise = createNeutraliser(plainRoots(packing.roots));
    const leaving = (plain: string[]): string[] => this.maskTexts(editTexts(plain, neutralise));
    this.neutralTitles = leaving(titles);
    const { message } = packing;
    if (message) this.message = { shown: this.shown([message])[0], neutral: leaving([message])[0] };
    this.titles = this.shown(titles);
    this.remarks = this.maskTexts(remarks);
    this.roots = packing.roots.map((root) => this.#maskRoot(root));
    this.#rename(names);
  }

  /** For texts that leave in the manifest, or in a sync store's index. */
  maskTexts(texts: string[]): string[] {
    return editTexts(texts, (lines) => {
      const { bytes, masked, passed } = this.#mask(lines, 'json');
      this.log.add(MANIFEST, masked, passed);
      return bytes;
    });
  }

  /** For texts that are only shown here. */
  shown(texts: string[]): string[] {
    return editTexts(texts, (lines) => this.#mask(lines, 'json').bytes);
  }

  /** The name under which a file, or a part of one, leaves. */
  nameOf(entry: string): string {
    const { file } = parseEntryName(entry);
    return (this.#renamed.get(file) ?? file) + entry.slice(file.length);
  }

  /** The same, for a name below the file's folder. */
  nameIn(folder: string, name: string): string {
    return this.nameOf(folder + name).slice(folder.length);
  }

  /** Throws if a value stands in this text, which is about to leave as it is. */
  requireGone(text: string, place: string): void {
    this.log.add(
      place,
      [],
      this.#mask(Buffer.from(text), 'opaque').passed.filter(({ reason }) => reason === 'stuck'),
    );
    this.log.requireNoneStuck();
  }

  #maskRoot(root: ManifestRoot): ManifestRoot {
    if (root.role === 'folder') return { ...root, name: this.maskTexts([root.name])[0] };
    const [path, ...aliases] = this.maskTexts([root.path, ...(root.aliases ?? [])]);
    const masked = { ...root, path, aliases: root.aliases && aliases };
    if (masked.role !== 'project' || !masked.git) return masked;
    const { git } = masked;
    const [remote, branch, commit] = this.maskTexts([git.remote ?? '', git.branch ?? '', git.commit ?? '']);
    const shownCommit = commit === git.commit ? commit : undefined;
    return {
      ...masked,
      git: { ...git, remote: remote || undefined, branch: branch || undefined, commit: shownCommit },
    };
  }

  /** `names` has each file's name below its folder. A mask in a name is spelled so that every system can hold it. */
  #rename(names: Map<string, string>): void {
    const free = [...names].flatMap(([file, name]) => {
      const [, start, middle, ending = ''] = FREE_PART_OF_NAME.exec(name) ?? [];
      // A subagent's log is found by the id in its name.
      if (!middle || (file.startsWith('sessions/') && (formatOf(name) === 'log' || ending === '.meta.json'))) return [];
      const end = FIXED_NAME.exec(middle + ending)?.[0] ?? ending;
      const before = file.slice(0, -name.length) + start;
      return { file, before, middle: file.slice(before.length, file.length - end.length), end };
    });
    const taken = new Set(names.keys());
    for (const [index, masked] of this.maskTexts(free.map(({ middle }) => middle)).entries()) {
      const { file, before, middle, end } = free[index];
      if (masked === middle) continue;
      let stem = before + masked.replace(new RegExp(MASK_PATTERN, 'g'), 'REDACTED-$<kind>-$<n>');
      while (taken.has(stem + end)) stem += '-';
      if (!isSafeName(stem + end))
        throw new BatonError(`With its mask, the name ${stem + end} is too long. Give that file a shorter one.`);
      taken.add(stem + end);
      this.#renamed.set(file, stem + end);
    }
  }
}
