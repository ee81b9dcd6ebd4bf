import type { Stage } from '../../journal/stage.ts';
import { firstRecord } from '../../jsonl/records.ts';
import { type ArrivingFile, TRANSCRIPT } from '../../session/adapter.ts';
import { mentions, readHead } from '../../session/files.ts';
import { restaged } from '../../session/stores/landing.ts';

// Until 2.0, Claude Code logged a subagent inside the transcript. The picker of 2.1.358 searches a file for this text
// and hides one that has it. With a space before the colon the session is listed, and its records mean the same.

const MARK = '"isSidechain":true';
const LISTED_MARK = '"isSidechain" :true';

export function withListedSidechains(file: ArrivingFile, stage: Stage): ArrivingFile {
  if (file.name !== TRANSCRIPT) return file;
  const head = readHead(file.heldBy ?? file.path);
  const version = firstRecord(head, (record) => record.text('version') ?? (record.get('uuid') && ''));
  if (!/^([01]|2\.0)\./.test(version ?? '') || !mentions(file, MARK)) return file;
  const respell = (batch: Buffer): Buffer =>
    Buffer.from(batch.toString('latin1').replaceAll(MARK, LISTED_MARK), 'latin1');
  return restaged(file, respell, stage);
}
