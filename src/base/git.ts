import { existsSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { BatonError, errorCode } from './errors.ts';
import type { Host } from './host.ts';
import { MAX_RECORD_BYTES } from './limits.ts';

/** The state of the code that a conversation was about. */
export interface Checkout {
  /** Without credentials. */
  remote?: string;
  branch?: string;
  commit?: string;
  dirty: boolean;
}

export interface GitResult {
  status: number;
  stdout: Buffer;
  stderr: string;
}

export function gitInvocation(host: Host, folder: string, args: string[]): { argv: string[]; env: Host['env'] } {
  // A hook or a wrapper that set these would turn git to another repository.
  const { GIT_DIR, GIT_WORK_TREE, GIT_INDEX_FILE, GIT_COMMON_DIR, GIT_OBJECT_DIRECTORY, ...rest } = host.env;
  const env = { ...rest, HOME: rest.HOME ?? host.home, GIT_OPTIONAL_LOCKS: '0', LANGUAGE: 'en' };
  return { argv: ['-C', folder, '-c', 'core.fsmonitor=false', ...args], env };
}

export async function runGit(host: Host, folder: string, args: string[], signal?: AbortSignal): Promise<GitResult> {
  const { execFile } = await import('node:child_process');
  const { argv, env } = gitInvocation(host, folder, args);
  const options = { env, signal, encoding: 'buffer', maxBuffer: MAX_RECORD_BYTES, windowsHide: true } as const;
  return new Promise((resolve, reject) => {
    execFile('git', argv, options, (error, stdout, stderr) => {
      if (errorCode(error) === 'ENOENT') reject(new BatonError('git is not installed. Install it and try again.'));
      else if (error && typeof error.code !== 'number') reject(error);
      else resolve({ status: Number(error?.code ?? 0), stdout, stderr: stderr.toString() });
    });
  });
}

/** What git prints, or undefined if it fails or is not installed. */
export async function askGit(host: Host, folder: string, args: string[]): Promise<string | undefined> {
  const result = await runGit(host, folder, args).catch(() => undefined);
  return result?.status === 0 ? result.stdout.toString().trim() : undefined;
}

export function askGitSync(host: Host, folder: string, args: string[]): string | undefined {
  const { spawnSync } = process.getBuiltinModule('node:child_process');
  const { argv, env } = gitInvocation(host, folder, args);
  const { status, stdout } = spawnSync('git', argv, { env, encoding: 'utf8', windowsHide: true });
  return status === 0 ? stdout.trim() : undefined;
}

/** The top of the working tree that holds a folder on this machine. */
export function workTreeOf(folder: string): string | undefined {
  if (!isAbsolute(folder) || !existsSync(folder)) return undefined;
  for (let path = folder; ; path = dirname(path)) {
    if (existsSync(join(path, '.git'))) return path;
    if (dirname(path) === path) return undefined;
  }
}

/** The remotes' URLs and the filters' settings, in one call since each costs a process. */
async function readSettings(host: Host, folder: string): Promise<[name: string, value: string][]> {
  const listed = await askGit(host, folder, ['config', '-z', '--get-regexp', '^remote\\..*\\.url$|^filter\\.']);
  return [...(listed ?? '').matchAll(/([^\n\0]+)\n?([^\0]*)\0/g)].map(([, name, value]) => [name, value]);
}

/** `origin`, or else the first remote. */
function remoteIn(settings: [name: string, value: string][]): string | undefined {
  const remotes = settings.filter(([name]) => name.startsWith('remote.'));
  const [, url] = remotes.find(([name]) => name === 'remote.origin.url') ?? remotes[0] ?? [];
  return url ? withoutCredentials(url.trim()) : undefined;
}

export async function remoteOf(host: Host, folder: string): Promise<string | undefined> {
  return remoteIn(await readSettings(host, folder));
}

/** The options that switch off each filter among these settings. `git status` would run them on changed files. */
export function withoutFilters(settings: string[]): string[] {
  const filters = new Set(settings.flatMap((name) => /^filter\..+(?=\.\w+$)/.exec(name) ?? []));
  const off = ['clean=', 'smudge=', 'process=', 'required=false'];
  return [...filters].flatMap((filter) => off.flatMap((setting) => ['-c', `${filter}.${setting}`]));
}

export async function describeCheckout(host: Host, folder: string): Promise<Checkout | undefined> {
  const settings = await readSettings(host, folder);
  const flags = withoutFilters(settings.map(([name]) => name));
  const status = await askGit(host, folder, [...flags, 'status', '--porcelain=v2', '--branch', '--no-ahead-behind']);
  if (status === undefined) return undefined;
  return {
    remote: remoteIn(settings),
    branch: /^# branch\.head (?!\(detached\))(.+)$/m.exec(status)?.[1],
    commit: /^# branch\.oid ([0-9a-f]+)$/m.exec(status)?.[1],
    dirty: /^[^#]/m.test(status),
  };
}

export function withoutCredentials(remote: string): string {
  return (
    remote
      .replace(/^(ssh:\/\/[^:/@]+):[^/]*@/i, '$1@')
      // A pasted password may hold a slash. Only digits make it a port instead.
      .replace(/^(?!ssh:)([a-z][a-z0-9+.-]*:\/\/)(?:[^/:[]*:(?!\d*\/|[^/]*@).*|[^/]*)@/i, '$1')
      .replace(/^(https?:[^?]*)\?.*/i, '$1')
  );
}

/** The same for every way of reaching one repository: `example.com/acme/app`. */
export function normaliseRemote(remote: string): string {
  const match =
    /^[a-z][a-z0-9+.-]*:\/\/(?:[^/]*@)?([^/:]*)(?::\d*)?(.*)$/i.exec(remote.trim()) ??
    /^(?:[^/@]+@)?([^/:\\]{2,}):(.*)$/.exec(remote.trim());
  const [server, path] = match ? match.slice(1) : ['', remote.trim()];
  const plain = `${server}/${path.replace(/^\/+|\/+$/g, '').replace(/\/?\.git$/i, '')}`.toLowerCase();
  return HOSTED_FORMS.reduce((text, [form, usual]) => text.replace(form, usual), plain);
}

/** Where a service spells one repository differently for ssh and for https. */
const HOSTED_FORMS: [RegExp, string][] = [
  [/^(?:ssh|altssh|www)\.(github\.com|gitlab\.com|bitbucket\.org)\//, '$1/'],
  [/^ssh\.dev\.azure\.com\/v3\//, 'dev.azure.com/'],
  [/^(dev\.azure\.com\/.+)\/_git\//, '$1/'],
  // Bitbucket Data Center.
  [/^((?!gitlab\.com)[^/]+)\/scm(\/[^/]+\/[^/]+)$/, '$1$2'],
];

export function isSameRemote(a: string | undefined, b: string | undefined): boolean {
  return a !== undefined && b !== undefined && normaliseRemote(a) === normaliseRemote(b);
}
