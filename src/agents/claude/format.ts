import { anyOf } from '../../base/text.ts';
import type { Format } from '../../session/adapter.ts';
import { referencesByName, textIn } from '../../session/pruning.ts';
import { dialect } from './dialect.ts';
import { filterSession } from './filter.ts';
import { handOver } from './hand-over.ts';
import { findDeadBranches, readConversation } from './read.ts';
import { vocabulary } from './vocabulary.ts';
import { writeConversation } from './write.ts';

export const format: Format = {
  harmlessState: anyOf(
    // Copies that are never sent to the model again.
    /^(api-request(-shape|-blob|-route)?|call-started|tools-used|system:turn_duration)$/,
    /^user\.toolUseResult\.originalFile$/,
    // Counters, and the envelope that every record has.
    /^assistant\.message\.usage$/,
    /^(attachment|system):\w+\.(isSidechain|userType|entrypoint|cwd|version|gitBranch|slug|subtype|attachment\.type)$/,
    /^checkpoints\/\w+@v\d+$/,
  ),
  filter: filterSession,
  vocabulary,
  identify: () => (record) => record.text('uuid'),
  findDeadBranches,
  referencesTo(file, files) {
    if (file.name.startsWith('plans/')) return [file.name.slice('plans/'.length)];
    if (!file.name.startsWith('tasks/')) return referencesByName(file, files);
    return [JSON.stringify(textIn(file, 'subject') ?? '')];
  },
  dialect,
  readConversation,
  writeConversation,
  ...handOver,
};
