import { defineVerb } from './command.ts';
import { main } from './main.ts';
import { resumeLines } from './parts/landing-report.ts';
import { commandLine } from './parts/printing.ts';
import { canPick } from './parts/selection.ts';
import { type Decision, decideOnMachine, decideOnSessions } from './picker/actions.ts';
import { loadList, pick } from './picker/index.ts';
import type { SessionList } from './picker/list.ts';
import type { Ui } from './ui.ts';

/** Bare `baton`. Each action runs as the command that it stands for, which is printed so that it can be learned. */
export const verb = defineVerb({
  options: {},
  examples: [],
  async run(_args, ui): Promise<number> {
    if (!canPick(ui)) return main(['--help']);
    const list = await loadList(ui);
    const decision = await decide(list, ui);
    if (Array.isArray(decision)) {
      ui.status(`$ ${commandLine(['baton', ...decision], ui.host.os)}`);
      return main(decision);
    }
    if (decision === 'resume') {
      const sessions = list.chosen.map(({ adapter, session: { id, project } }) => {
        return { project, resume: adapter.landing?.resumeCommand(id) ?? [], status: 'unchanged' as const };
      });
      const lines = resumeLines(sessions, ui.host);
      ui.show(lines.length > 0 ? lines : ["No command resumes this. Open it from the agent's own list."]);
    }
    return 0;
  },
});

/** Returns undefined if the user only looked. */
async function decide(list: SessionList, ui: Ui): Promise<Decision | undefined> {
  for (;;) {
    const outcome = list.all.length > 0 ? await pick(list, ui, { hasOther: true }) : 'other';
    if (outcome === 'cancelled') return undefined;
    const decision = await (outcome === 'chosen' ? decideOnSessions : decideOnMachine)(list, ui);
    if (decision !== 'back') return decision;
  }
}
