import { describe, expect, test } from 'vitest';
import { mover, nest } from './support.js';

const r = String.raw;

/** Each row holds for plain text and for a message in a record. A row with no result stays as it is. */
function table(title, pairs, rows) {
  const move = mover(pairs);
  describe(title, () => {
    test.each(rows.map(([text, want = text]) => [text, want]))('%j', (text, want) => {
      expect({ text: move.text(text), message: move.message(text) }).toEqual({ text: want, message: want });
      const record = Buffer.from(JSON.stringify({ text }));
      expect(move.back(record, 'json').toString()).toBe(record.toString());
      expect(move.back(Buffer.from(text), 'text').toString()).toBe(text);
    });
  });
}

const P = '/Users/alex/work/app';
const W = r`C:\Users\alex\work\app`;
const L = '/home/sam/web';
const D = r`D:\dev\web`;
const DD = r`D:\\dev\\web`;
const around = (from, to, texts) => texts.map((text) => [text.replaceAll('§', from), text.replaceAll('§', to)]);

table(
  'macOS to Linux',
  [
    [P, L],
    ['/Users/alex', '/home/sam'],
    ['-Users-alex-work-app', '-home-sam-web'],
  ],
  [
    ...around(P, L, [
      '§',
      '§/',
      'It is in §. Or §, or §... (§)! §?',
      '§/a.ts:12:3',
      'PATH=§/bin:/usr/bin:§/lib',
      'x\n§/a\t§/b\r\n§',
      '\x1b[1;32m§/a\x1b[0m \x1b[K§ \x1b(B§',
      r`\033[32m§ \e[1m§ \x1b[0m§`,
      'cc -I§/include -L§ -isystem§ -Wl,-rpath,§ --prefix=§',
      '--- a§/x\n+++ b§/x\ndiff --git a§/x b§/x',
      '-§/old\n+§/new',
      '[a](§/a.md#L3) **§** `§` <§> |§|',
      '    at run (§/a.js:1:2)\n    at file://§/b.mjs:3:4',
      'vscode://file§/a.ts:3 file://localhost§/a file:§/a',
      'sqlite:///§/db unix://§/s.sock',
      'git+file://§ http://localhost:5173/@fs§/a.ts _§/a_',
      'path+file://§#0.1.0 sqlite+aiosqlite:///§/db duckdb:///§/db',
      'a.ts-2-§/a\n3-§/b',
      'Read(/§/**)',
      '<cwd>§</cwd> <a href="§/a"/> &quot;§&quot;',
      'alex@mac:§$ ls',
      'docker run -v §:/app',
      '${DIR:-§} 2>§/log @§/a.ts #!§/bin/python',
      '“§” «§» →§ §…',
      '文件在§/a。或§，',
      '§ copy',
      '文件在§中',
      '§/a:§/b main.c:§ §->x §=web',
      'cd /tmp&&§/run ./loader.js!§/a \f§',
      r`{"out":"a\n§/a\t§"}`,
      r`{"html":"\u003e§\u003c"}`,
      '"§ is not a repository"',
    ]),
    ['/users/ALEX/Work/app/Src', `${L}/Src`],
    [`/System/Volumes/Data${P}/a`, `${L}/a`],
    ['/Users/alex//work/app/a', `${L}/a`],
    [r`"\/Users\/alex\/work\/app\/a"`, r`"\/home\/sam\/web\/a"`],
    ['?f=%2FUsers%2Falex%2Fwork%2Fapp%2Fa', '?f=%2Fhome%2Fsam%2Fweb%2Fa'],
    ['file%3A%2F%2F%2FUsers%2Falex%2Fa', 'file%3A%2F%2F%2Fhome%2Fsam%2Fa'],
    ['&#x2F;Users&#x2F;alex&#x2F;a', '&#x2F;home&#x2F;sam&#x2F;a'],
    ['"\\u002FUsers\\u002Falex\\u002Fa"', '"\\u002Fhome\\u002Fsam\\u002Fa"'],
    ...['2', '.bak', '-old', '_v2', '~', '@2', 'é', '++', r`\ copy`].map((end) => [
      P + end,
      `/home/sam/work/app${end}`,
    ]),
    [
      `"${P} copy/a" '${P} (2)/a' "${P} 2"`,
      `"/home/sam/work/app copy/a" '/home/sam/work/app (2)/a' "/home/sam/work/app 2"`,
    ],
    [`file://${P}%20copy/a`, 'file:///home/sam/work/app%20copy/a'],
    ['/Users/alex/.claude/projects/-Users-alex-work-app/a', '/home/sam/.claude/projects/-home-sam-web/a'],
    ['/tmp/claude-0/-Users-alex-work-app/a\n-Users-alex-work-app', '/tmp/claude-0/-home-sam-web/a\n-home-sam-web'],
    ['p/-Users-alex-work-app-old/a x-Users-alex-work-app'],
    ['/Users/alexander /Users/alex.smith /Users/alex-b'],
    [`/mnt/backup${P} /mnt/备份${P} /old(1)${P} .${P} ~${P} a${P}`],
    [`https://example.com${P} http://localhost:3000${P} https:/${P} http://[::1]${P}`],
    [`$ROOT${P} \${ROOT}${P} $(pwd)${P} %ROOT%${P}`],
    [`scp a alex@server:${P}/a file:///C:${P} /c:${P}`],
    [`C:${P} ${W} /mnt/c${P}`],
    [r`\Users\alex\work\app`],
    ['{{baton#0}} {{baton#}} {{baton#0:*}} {{{baton# ${PROJECT}'],
  ],
);

table(
  'macOS to Windows',
  [
    [P, D],
    ['/Users/alex', r`C:\Users\sam`],
    ['-Users-alex-work-app', 'D--dev-web'],
  ],
  [
    ...around(`${P}/v1.2 notes/a`, r`${D}\v1.2 notes\a`, ['`§`']),
    ...around(`${P}/src/a.ts`, r`${D}\src\a.ts`, [
      '§ and/or 1/2',
      '§:1:2 §,a/b §;a/b §|a/b §>a/b',
      '(§)/2 [§](https://example.com/a)',
      'open "§" or a/b',
      "ENOENT: no such file, open '§'",
      '  File "§", line 3, in f',
      'Error: "§" is missing',
      'export A="§" B=\'§\'',
      '$p = "§"',
      'p = r"§"; q = @"§"',
      '<file path="§">§</file>',
      "path: '§'",
      'it\'s a 5" disk: §',
      '"§:/usr/bin"',
      '`§ --out a/b` `§ a/b`',
      '\x1b[32m§\x1b[0m/x',
      '{"a":"b"} §',
    ]),
    ...around(`${P}/new/a.ts`, r`${DD}\\new\\a.ts`, [
      '{"path":"§"}',
      '{\n  "paths": [\n    "§",\n    "§"\n  ],\n  "§": 1\n}',
      '{"§":["§","§"]}',
      r`{"out":"x\n§\nnext/one"}`,
      '{"cmd":"§ a/b"}',
      '{"cmd":"cat § a/b"}',
      r`{"cmd":"cat \"§\" a/b"}`,
      "{'path': '§', 'all': ['§', ('§', 1)]}",
      "PosixPath('§')",
      "[Errno 2] No such file or directory: '§'",
      'const p = "§"; f(1, "§", { cwd: \'§\' })',
      'run(cwd="§")',
      "import a from '§';",
      'path: "§"',
      '[projects."§"]\nroot="§"\n"§" = 1',
      `curl -d '{"path":"§"}'`,
    ]),
    ...[2, 3, 4].map((depth) => [nest(`${P}/x`, depth), nest(r`${D}\x`, depth)]),
    [`<cwd>${P}/my docs/a</cwd><cwd>${P} 2</cwd>`, r`<cwd>${D}\my docs\a</cwd><cwd>C:\Users\sam\work\app 2</cwd>`],
    [`${P}/`, `${D}\\`],
    [`${P}/(site)/[id]/page.tsx`, r`${D}\(site)\[id]\page.tsx`],
    [`${P}/日本/a。b/c`, `${D}\\日本\\a。b/c`],
    [
      `"${P}/my docs/a" '${P}/my docs/a' \`${P}/my docs/a\` a/b`,
      `"${D}\\my docs\\a" '${D}\\my docs\\a' \`${D}\\my docs\\a\` a/b`,
    ],
    [`"${P}/my docs/a\nb/c"`, `"${D}\\my docs\\a\nb/c"`],
    [`"${P}/it's, ok/a"`, r`"${D}\it's, ok\a"`],
    [`{"p":"${P}/my docs/a"}`, r`{"p":"${DD}\\my docs\\a"}`],
    [`{"p":"${P}/caf\\u00e9/a"}`, `{"p":"${DD}\\\\caf\\u00e9\\\\a"}`],
    [r`{"p":"\/Users\/alex\/work\/app\/a"}`, r`{"p":"${DD}\\a"}`],
    [r`cat ${P}/my\ docs/a`, r`cat D:/dev/web/my\ docs/a`],
    [`file://${P}/a%20b/c vscode://file${P}/a:1`, 'file:///D:/dev/web/a%20b/c vscode://file/D:/dev/web/a:1'],
    [`--- a${P}/x`, '--- a/D:/dev/web/x'],
    [`${P}/a=${P}/b`, r`${D}\a=${D}\b`],
    ['/Users/alex/.claude/projects/-Users-alex-work-app/id/a', r`C:\Users\sam\.claude\projects\D--dev-web\id\a`],
    ['s/a/b/ https://example.com/a /usr/bin/env'],
  ],
);

table(
  'Windows to Linux',
  [
    [W, L],
    [r`C:\Users\alex`, '/home/sam'],
    ['C--Users-alex-work-app', '-home-sam-web'],
  ],
  [
    ...[
      r`${W}\new\a`,
      r`c:\USERS\alex\Work\app\new\a`,
      'C:/Users/alex/work/app/new/a',
      '/run/desktop/mnt/host/c/Users/alex/work/app/new/a',
      r`C\:\\Users\\alex\\work\\app\\new\\a`,
      r`C:/Users/alex/work/app\new/a`,
      r`C:\Users/alex\work/app/new\a`,
      r`C:\\Users\\alex\\work\\app\\new\\a`,
      `\\\\?\\${W}\\new\\a`,
      `\\\\.\\${W}\\new\\a`,
      '//?/C:/Users/alex/work/app/new/a',
      '/c/Users/alex/work/app/new/a',
      '/C:/Users/alex/work/app/new/a',
      '/mnt/c/Users/alex/work/app/new/a',
      '/cygdrive/c/Users/alex/work/app/new/a',
    ].map((path) => [`see ${path} a\\b`, `see ${L}/new/a a\\b`]),
    ...around(r`${W}\src\a.ts`, `${L}/src/a.ts`, [
      '§(12,3): error',
      'PS §> dir',
      'cl /I§ -I§',
      r`§;C:\Windows`,
      r`"§;C:\Windows"`,
      '<a>§</a>',
    ]),
    ...['file:///C:', 'file:///c%3A', 'file://C:', 'file:///c%3a'].map((url) => [
      `${url}/Users/alex/work/app/a`,
      `file://${L}/a`,
    ]),
    [r`file:///${W}\a`, `file://${L}/a`],
    ['vscode://file/c:/Users/alex/a:1', 'vscode://file/home/sam/a:1'],
    ['?f=C%3A%5CUsers%5Calex%5Ca', '?f=%2Fhome%2Fsam%2Fa'],
    [`${W}\\u0041\\test\\`, `${L}/u0041/test/`],
    [r`"${W}\my docs\a" b\c`, r`"${L}/my docs/a" b\c`],
    [r`"${W}\" b\c`, r`"${L}/" b\c`],
    [r`${W}\(site)\.env\$x`, `${L}/(site)/.env/$x`],
    [r`x\nC:\\Users\\alex\\a\nnext\\b`, r`x\n/home/sam/a\nnext\\b`],
    [r`{"a":"C:/Users/alex/a\nnext"}`, r`{"a":"/home/sam/a\nnext"}`],
    [r`{'p': 'C:\\Users\\alex\\my docs\\a'}`, "{'p': '/home/sam/my docs/a'}"],
    ['{"p":"C:\\\\Users\\\\alex\\\\\\u00e9\\\\a"}', '{"p":"/home/sam/\\u00e9/a"}'],
    ...[2, 3, 4].map((depth) => [nest(`${W}\\new\\`, depth), nest(`${L}/new/`, depth)]),
    [r`/c/Users/alex/my\ docs/a`, r`/home/sam/my\ docs/a`],
    [r`${W}2\a "${W} - Copy\a"`, '/home/sam/work/app2/a "/home/sam/work/app - Copy/a"'],
    [r`C:\Users\alex\.claude\projects\c--Users-alex-work-app\id\a`, '/home/sam/.claude/projects/-home-sam-web/id/a'],
    [r`D:\Users\alex /d/Users/alex /Users/alex E:\old\C\Users\alex ABC:\Users\alex /x/mnt/c/Users/alex`],
    [r`\d+\.\w C:\Windows\System32 C:\Users\alexa`],
  ],
);

table(
  'Windows to Windows keeps each form',
  [[W, D]],
  [
    [r`${W}\a/b`, r`${D}\a/b`],
    ['C:/Users/alex/work/app/a', 'D:/dev/web/a'],
    ['/c/Users/alex/work/app/a /mnt/c/Users/alex/work/app', '/d/dev/web/a /mnt/d/dev/web'],
    [`\\\\?\\${W}`, `\\\\?\\${D}`],
    ['file:///C:/Users/alex/work/app/a', 'file:///D:/dev/web/a'],
    ['file:///c%3A/Users/alex/work/app/a', 'file:///d%3A/dev/web/a'],
    [nest(W, 2), nest(D, 2)],
  ],
);

table(
  'from a share',
  [[r`\\nas\team\app`, L]],
  [
    ...[r`\\nas\team\app\a`, r`\\?\UNC\nas\team\app\a`, '//NAS/team/app/a', r`\\\\nas\\team\\app\\a`].map((path) => [
      path,
      `${L}/a`,
    ]),
    ['file://nas/team/app/a file://///nas/team/app/a', `file://${L}/a file://${L}/a`],
    [r`https://nas/team/app /nas/team/app C:\nas\team\app \nas\team\app C:\\nas\\team\\app`],
  ],
);

table(
  'to a share',
  [
    [P, r`\\nas\team\app`],
    [W, r`\\nas\team\app`],
  ],
  [
    [`${P}/a {"p":"${P}"}`, r`\\nas\team\app\a {"p":"\\\\nas\\team\\app"}`],
    [`file://${P}/a`, 'file://nas/team/app/a'],
    [`\\\\?\\${W} /c/Users/alex/work/app`, r`\\?\UNC\nas\team\app //nas/team/app`],
  ],
);

table(
  'Linux and WSL',
  [
    ['/home/alex/café', L],
    ['/mnt/c/Users/alex/work/app', '/srv/app'],
  ],
  [
    ['\\\\wsl$\\Ubuntu\\home\\alex\\café\\a', `${L}/a`],
    ['\\\\wsl.localhost\\Ubuntu-22.04\\home\\alex\\café\\a', `${L}/a`],
    ['file://wsl.localhost/Ubuntu/home/alex/caf%C3%A9/a', `file://${L}/a`],
    [r`${W}\a /mnt/c/users/alex/work/app/a`, '/srv/app/a /srv/app/a'],
    ['/home/Alex/café /home/alex/cafe\u0301'],
  ],
);

table(
  'a Linux folder opened from Windows',
  [[r`\\wsl$\Ubuntu\home\alex\app`, D]],
  [[r`\\wsl.localhost\Ubuntu\home\alex\app\a /home/alex/app/a`, r`${D}\a ${D}\a`]],
);

table(
  'names that need escaping',
  [['/Users/alex/R&D/café (v2)', `/Users/sam/$& "日" it's`]],
  [
    ['/Users/alex/R&D/CAFE\u0301 (v2)/a', `/Users/sam/$& "日" it's/a`],
    ['<p>/Users/alex/R&amp;D/caf&#233; (v2)/a</p>', `<p>/Users/sam/$&amp; &quot;日&quot; it&apos;s/a</p>`],
    ['{"p": "/Users/alex/R\\u0026D/caf\\u00e9 (v2)"}', `{"p": "/Users/sam/$& \\"日\\" it's"}`],
    ["['/Users/alex/R&D/caf\\xe9 (v2)']", `['/Users/sam/$& "日" it\\'s']`],
    ['f("/Users/alex/R&D/caf\\303\\251 (v2)")', `f("/Users/sam/$& \\"日\\" it's")`],
    ['cd /Users/alex/R\\&D/café\\ \\(v2\\)/a', `cd /Users/sam/\\$\\&\\ \\"日\\"\\ it\\'s/a`],
    ['file:///Users/alex/R%26D/cafe%CC%81%20%28v2%29/a', "file:///Users/sam/$&%20%22%E6%97%A5%22%20it's/a"],
    ['[a](/Users/alex/R&D/café%20(v2)/a)', "[a](/Users/sam/$&%20%22%E6%97%A5%22%20it's/a)"],
  ],
);

table(
  'a plain name to one that needs escaping',
  [[P, '/srv/R&D x']],
  [
    [`${P}/a`, '/srv/R&D x/a'],
    [`<cwd>${P}</cwd> <a b="${P}"/>`, '<cwd>/srv/R&amp;D x</cwd> <a b="/srv/R&amp;D x"/>'],
    [`file://${P}`, 'file:///srv/R&D%20x'],
    [r`ls ${P}/my\ docs`, r`ls /srv/R\&D\ x/my\ docs`],
  ],
);

table(
  'a name with a space to Windows',
  [['/home/alex/my app', D]],
  [
    [r`cd /home/alex/my\ app/src`, r`cd ${D}\src`],
    ['/home/alex/my app/src a/b', r`${D}\src a/b`],
    ['file:///home/alex/my%20app/src', 'file:///D:/dev/web/src'],
  ],
);

table(
  'short roots',
  [
    ['/app', L],
    ['/root', '/home/sam'],
  ],
  [
    ['/app/a /root "/app/a.js"', `${L}/a /home/sam "${L}/a.js"`],
    ...[
      'cd /app/api && ls -la /app/api/v1',
      'The code is in /app/server. See /app, or /app/.',
      'Edited /app/routes/login.ts and /app/.env and /app/node_modules/x',
      'found:\n/app/api\n/app/web',
      'WORKDIR /app\nCOPY . /app/site',
      'File "/app/main.py", line 3',
      '    at run (/app/index.js:3:1)',
      'root@box:/app/api# pwd',
      '<cwd>/app/api</cwd> {"cwd":"/app"}',
      "sys.path.insert(0, '/app/lib'); os.chdir('/app')",
      'PYTHONPATH=/app/api:/app/web docker run -v ./x:/app/conf',
      'file:///app/settings',
      'I changed /app/Dockerfile, then ran: bash /app/setup > /app/answer',
      "ENOENT: no such file or directory, open '/app/config/keys'",
      "sys.path.insert(0, '/app')",
    ].map((text) => [text, text.replaceAll(/(?<![\w.])\/app/g, L)]),
    ['see /root/notes', 'see /home/sam/notes'],
    ["app.get('/app/settings', h); app.use('/app', router); fetch(`/app/data.json`)"],
    ['<a href="/app/login"> <script src="/app/main.tsx"> <Link to={"/app"}> url(/app/a.png)'],
    ['GET /app/health HTTP/1.1\n"POST /app/index.html" 200'],
    ['routes = [{ path: "/app/users" }, "/app/orders"]; open the page /app/settings'],
    ['location /app/ {'],
    ['Add a link to /app/settings, go to /app/home and find the bug on /app/login'],
    ["revalidatePath('/app/items')\nif name =~ /root/\n"],
    ["x.match(/root/); if (/root/i.test(name)) awk '/root/ {print}'"],
    ['<root></root> @/app/a **/app src/app ./app #/app http://app/a https://x.dev/app [id]/app /apple'],
    [`/app/${'Qk9x'.repeat(17)}AAA\n`],
  ],
);

table(
  'a project that is the home',
  [
    ['/home/alex', L],
    ['/home/alex', '/home/sam'],
  ],
  [
    ['/home/alex/a.txt /home/alex/.env /home/alex', `${L}/a.txt ${L}/.env ${L}`],
    ['/home/alex/.claude.json /home/alex/.gitconfig', '/home/sam/.claude.json /home/sam/.gitconfig'],
  ],
);

table(
  'a folder name after a relative path',
  [['-home-alex-app', '-srv-web']],
  ['./', '../projects/', '~/.claude/projects/', 'projects/', '.claude/projects/', '$HOME/x/', '*/'].map((start) => [
    `ls ${start}-home-alex-app/a ${start}-home-alex-app`,
    `ls ${start}-srv-web/a ${start}-srv-web`,
  ]),
);

table(
  'whole drives and /',
  [
    ['E:\\', '/mnt/e'],
    ['/', L],
    ['/srv/a', '/'],
    ['/srv/b', 'F:\\'],
  ],
  [
    [r`E:\ E:\a\b e:/a "E:\" E:`, '/mnt/e /mnt/e/a/b /mnt/e/a "/mnt/e" E:'],
    ['/srv/a /srv/a/x /srv/b /srv/b/x', r`/ /x F:\ F:\x`],
    ['{"cwd":"/","sep":"/"}', `{"cwd":"${L}","sep":"/"}`],
    ['/usr/bin a / b split("/")'],
  ],
);

table(
  'links',
  [
    [{ path: '/data/app', os: 'linux', aliases: ['/home/alex/app'] }, L],
    ['/private/tmp/x', '/srv/x'],
    ['/home/alex', '/home/sam'],
  ],
  [['/data/app/a /home/alex/app/a /tmp/x/a /private/tmp/x/a', `${L}/a ${L}/a /srv/x/a /srv/x/a`]],
);

table('a target inside its root', [['/srv/app', '/srv/app/srv/app']], [['/srv/app/a', '/srv/app/srv/app/a']]);

test.each([7, 12])('JSON nested %i deep', (depth) => {
  expect(mover([[P, D]]).message(nest(`${P}/x`, depth))).toBe(nest(r`${D}\x`, depth));
  expect(mover([[W, L]]).message(nest(r`${W}\x`, depth))).toBe(nest(`${L}/x`, depth));
});

table(
  'spaces escaped for PowerShell and cmd',
  [[r`C:\Users\Jo Doe\app (1)`, r`D:\R&D work`]],
  [
    ['cd C:\\Users\\Jo` Doe\\app` `(1`)\\src; ls', 'cd D:\\R`&D` work\\src; ls'],
    [r`cd C:\Users\Jo^ Doe\app^ ^(1^)\src && dir`, r`cd D:\R^&D^ work\src && dir`],
    ['C:\\Users\\Jo` Doe\\app2'],
  ],
);

table(
  'escaped spaces on the way to Linux',
  [[r`C:\Users\Jo Doe`, '/home/jo']],
  [
    ['cat C:\\Users\\Jo` Doe\\my` docs\\a b\\c', 'cat /home/jo/my` docs/a b\\c'],
    [r`type C:\Users\Jo^ Doe\my^ docs\a^b\c`, 'type /home/jo/my^ docs/a^b/c'],
    ['`cd C:\\Users\\Jo Doe\\a` b\\c', '`cd /home/jo/a` b\\c'],
  ],
);

table(
  'forms of a Windows home that have lost a part',
  [
    [r`C:\Users\alexandra\app`, L],
    [r`C:\Users\alexandra`, '/home/sam'],
    [r`C:\Users\jo.müller`, '/home/jo'],
    [r`C:\Users\kim`, '/home/lou'],
  ],
  [
    [r`to C:\Users\ALEXAN~1\AppData\Local\Temp\a.txt`, 'to /home/sam/AppData/Local/Temp/a.txt'],
    ['ls /c/Users/ALEXAN~1/app/src', `ls ${L}/src`],
    [r`C:\Users\JO~1.MLL\x`, '/home/jo/x'],
    [r`(C:\Users\alexan...\src\a.ts:String)`, r`(/home/sam...\src\a.ts:String)`],
    [r`+ Get-Item C:\Users\alexandr ... C:\Users\alex…`, '+ Get-Item /home/sam ... /home/sam…'],
    ['cd: C:Usersalexandraapp: No such file', `cd: ${L}: No such file`],
    ['cd: c:UserskimDownloads: No such file', 'cd: /home/louDownloads: No such file'],
    [r`M Users\alexandra\app\src\a.ts`, `M ${L}/src/a.ts`],
    [r`C:\Users\ALEXAN~2\x C:\Users\KIM~1\x C:\Users\alexan\x C:\Users\alexander\x`],
    [r`D:Usersalexandraapp Usersalexandraapp D:\Users\alexandra\app D:\old\Users\alexandra\app`],
  ],
);

table(
  'a project without its first slash',
  [
    [P, L],
    ['/home/henk/app', '/srv/web'],
    ['/home/henk/.claude', '/home/sam/.claude'],
    ['/home/henk', '/home/sam'],
  ],
  [
    ['Users/alex/work/app/a.ts', `${L}/a.ts`],
    ['Updated:\nhome/henk/app/a.ts and /home/henk/app/b.ts', 'Updated:\n/srv/web/a.ts and /srv/web/b.ts'],
    ['home/henk/default.nix home/henk/.claude/settings.json home/henk/app2'],
    ['backup/home/henk/app myhome/henk/app old/Users/alex/work/app'],
  ],
);
