import { join } from 'node:path';
import { configHome, type Host } from '../../base/host.ts';

export const EVERY_MINUTES = 5;

/** How one system's own scheduler is told to run a command, for this user alone. */
export interface Scheduler {
  name: string;
  /** Their content, by path. */
  files: Record<string, string | Buffer>;
  /** May fail. It makes room for `start`. */
  clear?: string[];
  start: string[][];
  stop: string[];
  /** Succeeds if it is scheduled. */
  query: string[];
}

/** `folder` is baton's own. */
export function schedulerOn(host: Host, command: string[], folder: string): Scheduler {
  if (host.os === 'windows') return taskScheduler(command, folder);
  return host.os === 'darwin' ? launchd(host, command) : systemd(host, command);
}

function systemd(host: Host, command: string[]): Scheduler {
  const folder = join(configHome(host), 'systemd', 'user');
  const timer = 'baton-sync.timer';
  const systemctl = (...args: string[]): string[] => ['systemctl', '--user', ...args];
  // systemd.service(5): `%` starts a specifier and `$` a variable, except in the program's own path.
  const quoted = (word: string, at: number): string => JSON.stringify(word).replace(at === 0 ? /%/g : /[%$]/g, '$&$&');
  const unit = (...lines: string[]): string => ['[Unit]', 'Description=baton sync', '', ...lines, ''].join('\n');
  return {
    name: 'systemd',
    files: {
      [join(folder, 'baton-sync.service')]: unit(
        '[Service]',
        'Type=oneshot',
        `ExecStart=${command.map(quoted).join(' ')}`,
        'Nice=10',
      ),
      [join(folder, timer)]: unit(
        '[Timer]',
        'OnActiveSec=1min',
        `OnUnitInactiveSec=${EVERY_MINUTES}min`,
        '',
        '[Install]',
        'WantedBy=timers.target',
      ),
    },
    start: [systemctl('daemon-reload'), systemctl('enable', '--now', timer)],
    stop: systemctl('disable', '--now', timer),
    query: systemctl('is-active', '--quiet', timer),
  };
}

const inXml = (text: string): string => text.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);

function launchd({ home }: Host, command: string[]): Scheduler {
  const label = 'baton.sync';
  const path = join(home, 'Library', 'LaunchAgents', `${label}.plist`);
  const domain = `gui/${process.getuid?.()}`;
  const stop = ['launchctl', 'bootout', `${domain}/${label}`];
  const plist = `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>${label}</string>
  <key>ProgramArguments</key><array>${command.map((word) => `<string>${inXml(word)}</string>`).join('')}</array>
  <key>StartInterval</key><integer>${EVERY_MINUTES * 60}</integer>
  <key>RunAtLoad</key><true/>
  <key>ProcessType</key><string>Background</string>
</dict>
</plist>
`;
  const [start, query] = [[['launchctl', 'bootstrap', domain, path]], ['launchctl', 'print', `${domain}/${label}`]];
  return { name: 'launchd', files: { [path]: plist }, clear: stop, start, stop, query };
}

/** A task that is made with flags alone does not run on battery. */
function taskScheduler([program, ...args]: string[], folder: string): Scheduler {
  const path = join(folder, 'auto.xml');
  const task = ['/TN', 'baton-sync'];
  const xml = `\uFEFF<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><TimeTrigger>
    <Repetition><Interval>PT${EVERY_MINUTES}M</Interval></Repetition>
    <StartBoundary>2020-01-01T00:00:00</StartBoundary>
  </TimeTrigger></Triggers>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
  </Settings>
  <Actions><Exec>
    <Command>"${inXml(program)}"</Command>
    <Arguments>${args.map((word) => `"${inXml(word)}"`).join(' ')}</Arguments>
  </Exec></Actions>
</Task>
`;
  return {
    name: 'Task Scheduler',
    files: { [path]: Buffer.from(xml, 'utf16le') },
    start: [['schtasks', '/Create', '/F', ...task, '/XML', path]],
    stop: ['schtasks', '/Delete', '/F', ...task],
    query: ['schtasks', '/Query', ...task],
  };
}
