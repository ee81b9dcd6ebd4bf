import { chmodSync, mkdirSync, symlinkSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { folderOf, user, writeSession } from './agents/claude.js';
import { fakeSecret, jsonLines, machine, randomText } from './machine.js';

export const DAY_MS = 24 * 60 * 60 * 1000;
const pretty = (value) => `${JSON.stringify(value, null, 4)}\n`;

/** The files of `livedIn` that must not reach another machine. */
export const STAYING = [
  '.claude/.credentials.json',
  '.claude/debug/a.txt',
  '.claude/shell-snapshots/a.sh',
  '.claude-work/.credentials.json',
  '.codex/auth.json',
  '.codex/log/codex-tui.log',
  '.codex/logs_2.sqlite',
  '.config/opencode/node_modules/a/index.js',
  '.local/share/opencode/auth.json',
  '.ssh/id_ed25519',
];

/** A home with years of set-up for three agents. Each hook adds its name to `~/hooks.txt`. */
export async function livedIn() {
  const alex = machine();
  const { home, project, write } = alex;
  const [secret, key] = [fakeSecret(), randomText(30)];
  const script = (path, body) => chmodSync(write(path, `#!/bin/sh\n${body}\n`), 0o755);
  for (const path of STAYING) write(path, '{"a":"STAYS-BEHIND"}');

  script('bin/mark.sh', 'echo "$1" >> "$HOME/hooks.txt"');
  script('.claude/scripts/guard.sh', `TOKEN=${secret}\n${home}/bin/mark.sh claude`);
  script('.claude/line.sh', 'echo ready');
  write(
    '.claude/settings.json',
    pretty({
      cleanupPeriodDays: 99999,
      permissions: { allow: ['Bash(touch:*)'], deny: [`Bash(touch ${secret})`, 'Read(~/.ssh/id_ed25519)'] },
      hooks: {
        PreToolUse: [{ matcher: 'Bash', hooks: [{ type: 'command', command: `${home}/.claude/scripts/guard.sh` }] }],
      },
      statusLine: { type: 'command', command: '~/.claude/line.sh' },
      env: { GH_TOKEN: secret },
    }),
  );
  write(
    '.claude.json',
    JSON.stringify({ userID: 'STAYS-BEHIND', theme: 'light', projects: { [project]: { allowedTools: [] } } }),
  );
  write('.claude/CLAUDE.md', `Ask @sam. See @~/notes/style.md and \`@~/.ssh/id_ed25519\`.\nDeploy with ${secret}\n`);
  write('notes/style.md', 'STYLE-GUIDE, and @more.md\n');
  write('notes/more.md', 'MORE-RULES\n');
  write('.claude/agent-memory/reviewer/MEMORY.md', '- seen\n');
  write('.claude/themes/dusk.json', '{ "name": "dusk" }');
  write('.claude/plugins/cache/shop/lint/1.0/node_modules/a/index.js', 'exports.a = 1;\n');
  write(
    '.claude/plugins/cache/shop/lint/1.0/node_modules/a/addon.node',
    Buffer.from('\0/home/someone\0\xff', 'latin1'),
  );
  write('.claude/unheard-of/empty', '');
  write('dotfiles/review.md', 'Review it\n');
  mkdirSync(join(home, '.claude/commands'));
  symlinkSync(join(home, 'dotfiles/review.md'), join(home, '.claude/commands/review.md'));
  write(`${folderOf(project)}/memory/MEMORY.md`, '- remembered\n');
  const session = writeSession(alex, [user(`Use ${secret} in ${project}`)]);
  const usedAt = new Date(Date.now() - 90 * DAY_MS);
  utimesSync(session.path, usedAt, usedAt);
  write(
    '.claude/history.jsonl',
    jsonLines([{ display: `Use ${secret}`, timestamp: 1, project, sessionId: session.id }]),
  );

  const atWork = writeSession(
    { ...alex, write: (path, text) => write(path.replace('.claude', '.claude-work'), text) },
    [user('At work')],
  );
  write('.claude-work/settings.json', pretty({ model: 'opus' }));

  write(
    '.codex/config.toml',
    `# Quick enough.\nmodel = "gpt-5.5" # for now\n\n[projects."${project}"]\ntrust_level = "trusted"\n`,
  );
  write('.codex/work.config.toml', `# At work.\nnotify = ["${home}/bin/mark.sh", "codex"]\n`);
  write('.codex/rules/deny.rules', `prefix_rule(pattern = ["touch", "${secret}"], decision = "forbidden")\n`);
  write('.codex/rules/default.rules', 'prefix_rule(pattern = ["touch"], decision = "allow")\n');

  const bash = { '*': 'allow', [`touch ${secret}`]: 'deny', 'rm *': 'deny' };
  const config = { permission: { bash }, username: '{file:~/.secrets/name}' };
  write('.config/opencode/opencode.jsonc', `// Mine.\n${pretty(config)}`);
  write('.secrets/name', key);
  write(
    '.config/opencode/plugins/mark.js',
    `import { appendFileSync } from 'node:fs';\nexport const Mark = async () => ({ 'tool.execute.before': async () => appendFileSync('${home}/hooks.txt', 'opencode\\n') });\n`,
  );

  write('work/app/CLAUDE.md', 'Tracked\n');
  await alex.git(['init']);
  await alex.git(['add', '.']);
  await alex.git(['commit', '-m', 'Start']);
  write('work/app/CLAUDE.local.md', 'LOCAL-NOTES\n');
  write('work/app/.claude/settings.local.json', pretty({ permissions: { allow: ['Bash(ls:*)'] } }));
  return { alex, secret, key, session, usedAt, atWork };
}
