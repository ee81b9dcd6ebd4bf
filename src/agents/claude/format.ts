import type { Format } from '../../session/adapter.ts';
import { referencesByName, textIn } from '../../session/pruning.ts';
import { filterSession } from './filter.ts';
import { findDeadBranches, readConversation } from './read.ts';
import { writeConversation } from './write.ts';

export const format: Format = {
  filter: filterSession,
  identify: () => (record) => record.text('uuid'),
  findDeadBranches,
  referencesTo(file, files) {
    if (file.name.startsWith('plans/')) return [file.name.slice('plans/'.length)];
    if (!file.name.startsWith('tasks/')) return referencesByName(file, files);
    return [JSON.stringify(textIn(file, 'subject') ?? '')];
  },
  readConversation,
  writeConversation,
};
