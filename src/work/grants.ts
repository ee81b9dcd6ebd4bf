import { posix } from 'node:path';

/** Files and folders, at any depth, that a program acts on when the folder is opened or entered, or on a commit. */
const ACTED_ON = {
  agents: [
    '.claude .claude.json .claude-plugin .mcp.json CLAUDE.md CLAUDE.local.md .agents .agent AGENTS.md AGENTS.override.md',
    '.codex .opencode opencode.json opencode.jsonc .gemini GEMINI.md .qwen QWEN.md .pi .dsh .workbuddy .codebuddy CODEBUDDY.md',
    '.cursor .cursorrules .windsurf .windsurfrules .cline .clinerules .roo .kilo .kilocode kilo.json kilo.jsonc .kimi .kimi-code',
    '.continue .aider.conf.yml .copilot .github/copilot .github/copilot-instructions.md .github/instructions .github/hooks',
    '.github/agents .github/skills .github/mcp.json',
  ],
  shells: [
    '.envrc .autoenv .autoenv.zsh .mise.toml mise.toml mise.local.toml .mise .config/mise .config/mise.toml .rtx.toml .rvmrc',
    '.bashrc .bash_profile .zshrc .zshenv .profile .gdbinit .lldbinit .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs .cargo',
  ],
  editors: [
    '.vscode .idea .run .zed .helix .devcontainer .devcontainer.json .exrc .vimrc .nvimrc .nvim.lua .lazy.lua .dir-locals.el',
  ],
  git: [
    '.husky .githooks .pre-commit-config.yaml lefthook.yml lefthook.yaml .lefthook.yml .lefthook .gitmodules .lfsconfig',
  ],
};
const NAMES = Object.values(ACTED_ON).flat().join(' ').toLowerCase().split(' ');
const ENDINGS = /\.(code-workspace|sublime-project)\/$/;

/** As a disk that ignores letter case, invisible characters and trailing dots would find it. */
function folded(path: string): string {
  return `/${path}/`
    .normalize('NFKC')
    .toLowerCase()
    .replace(/\p{Cf}/gu, '')
    .replace(/(?<=[^./])[. ]+\//g, '/');
}

/** Returns undefined if a link at `path` leads out of the checkout, or into its git folder. */
export function destinationOf(path: string, target: string): string | undefined {
  const plain = target.replaceAll('\\', '/');
  const destination = posix.join(posix.dirname(path), plain).replace(/\/$/, '');
  // After another link, `..` need not lead where it seems to.
  const isRoundabout = /[^./][^/]*\/(.*\/)?\.\.(\/|$)/.test(plain);
  const leaves =
    isRoundabout ||
    /^(\/|[a-z]:)/i.test(plain) ||
    /^\.\.(\/|$)/.test(destination) ||
    folded(destination).includes('/.git/');
  return leaves ? undefined : destination;
}

/**
 * Tells which paths are grants. `links` has the target of each link in the checkout: what a grant leads to is one too.
 * `others` are further files and folders of this checkout that count.
 */
export function grantMatcher(links: Map<string, string>, others: string[] = []): (path: string) => boolean {
  const places = new Set(others.map(folded));
  function isGrant(path: string): boolean {
    const name = folded(path);
    if (ENDINGS.test(name) || NAMES.some((known) => name.includes(`/${known}/`))) return true;
    return [...places].some((place) => name.startsWith(place) || place === '/./');
  }
  // A link named .github leads to grants, although it is none by its name.
  const holdsGrants = (path: string): boolean =>
    NAMES.some((known) => known.startsWith(`${folded(path).split('/').at(-2)}/`));
  for (let known = -1; known < places.size; ) {
    known = places.size;
    for (const [path, target] of links) {
      const destination = destinationOf(path, target);
      const isOnTheWay = [...places].some((place) => place.startsWith(folded(path)));
      if (!destination || isOnTheWay || holdsGrants(path)) places.add(folded(path));
      if (destination && isGrant(path)) places.add(folded(destination));
    }
  }
  return isGrant;
}
