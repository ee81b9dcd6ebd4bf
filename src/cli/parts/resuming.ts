import { isFolder } from '../../base/disk.ts';
import type { LandResult } from '../../flows/land/index.ts';
import { isInstalled, type ResumableSession, resumeSession } from '../../flows/programs.ts';
import { DeclinedError, type Ui } from '../ui.ts';

export const RESUME_OPTION = {
  resume: { type: 'boolean', describe: 'Then start the agent on it; --no-resume does not offer to' },
} as const;

/**
 * Resumes the first of `sessions` that is ready, if `--resume` says so. Without the flag, a terminal is asked about
 * a single session. Returns the agent's exit code, or undefined if none was started.
 */
export async function offerToResume(
  sessions: (Omit<ResumableSession, 'project'> & { project?: string; status: string })[],
  resume: boolean | undefined,
  ui: Ui,
): Promise<number | undefined> {
  const ready = sessions.filter(
    ({ status, resume }) => !/^(pending|failed|skipped)$/.test(status) && resume.length > 0,
  );
  if (ready.length === 0 || resume === false) return undefined;
  const session = { ...ready[0], project: ready[0].project ?? ui.host.cwd };
  if (!resume) {
    const canOffer = ui.asks && !ui.json && ready.length === 1 && isFolder(session.project);
    if (!canOffer || !isInstalled(ui.host, session.agent) || !(await agrees(ui))) return undefined;
  }
  ui.close();
  return resumeSession(ui.host, session);
}

/** An export is a move to another machine, where nobody is waiting to carry on with one session. */
export function resumeLanded({ kind, sessions }: LandResult, resume: boolean | undefined, ui: Ui) {
  return offerToResume(sessions, kind === 'share' ? resume : resume === true, ui);
}

/** The work is done by now, so Escape is only a no. */
function agrees(ui: Ui): Promise<boolean> {
  return ui.ask('Resume it now?', true).catch((error) => {
    if (error instanceof DeclinedError) return false;
    throw error;
  });
}
