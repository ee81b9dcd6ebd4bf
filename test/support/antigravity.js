import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { BinaryReader, BinaryWriter } from '@bufbuild/protobuf/wire';
import { filesAndFolders } from './machine.js';
import { createDatabase, dumpDatabase, query, runSql } from './sqlite.js';

// Antigravity's stores as others have documented them, written and read apart from baton's own code.

/** Encodes `{ field: value }`. An object is a nested message and a list a repeated field. */
export function proto(fields) {
  const writer = new BinaryWriter();
  for (const [number, value] of Object.entries(fields).flatMap(([key, all]) =>
    [all].flat().map((each) => [+key, each]),
  )) {
    if (typeof value === 'number') writer.tag(number, 0).int64(value);
    else if (typeof value === 'string') writer.tag(number, 2).string(value);
    else writer.tag(number, 2).bytes(value instanceof Uint8Array ? value : proto(value));
  }
  return Buffer.from(writer.finish());
}

/** The values at a path of field numbers, as numbers and buffers. */
export function fieldsAt(bytes, number, ...rest) {
  const [reader, found] = [new BinaryReader(bytes), []];
  while (reader.pos < reader.len) {
    const [field, type] = reader.tag();
    const value = type === 0 ? Number(reader.int64()) : Buffer.from(reader.bytes());
    if (field === number) found.push(...(rest.length > 0 ? fieldsAt(value, ...rest) : [value]));
  }
  return found;
}
export const textsAt = (...path) => fieldsAt(...path).map(String);

export const step = (type, field, body, status = 3) => ({
  type,
  status,
  payload: proto({ 1: type, 4: status, [field]: body }),
});
export const prompt = (text) => step(14, 19, { 2: text });
export const reply = (text, more) => step(15, 20, { 1: text, 6: randomUUID(), ...more });
export const call = (name, input) => ({ 1: randomUUID(), 2: name, 3: JSON.stringify(input) });

export const SUMMARIES_KEY = 'antigravityUnifiedStateSync.trajectorySummaries';
export const CHATS_KEY = 'chat.ChatSessionStore.index';

const CONVERSATION = `
  PRAGMA journal_mode = WAL; PRAGMA user_version = 1;
  CREATE TABLE trajectory_meta (trajectory_id text PRIMARY KEY, cascade_id text, trajectory_type integer, source integer);
  CREATE TABLE steps (idx integer PRIMARY KEY, step_type integer NOT NULL DEFAULT 0, status integer NOT NULL DEFAULT 0,
    has_subtrajectory numeric NOT NULL DEFAULT false, metadata blob, error_details blob, permissions blob, task_details blob,
    render_info blob, step_payload blob, step_format integer NOT NULL DEFAULT 0);
  CREATE TABLE trajectory_metadata_blob (id text PRIMARY KEY DEFAULT 'main', data blob);
  CREATE TABLE gen_metadata (idx integer PRIMARY KEY, data blob, size integer NOT NULL DEFAULT 0);`;
const SUMMARIES = `
  CREATE TABLE conversation_summaries (conversation_id text PRIMARY KEY, title text NOT NULL DEFAULT '', preview text,
    step_count integer NOT NULL DEFAULT 0, last_modified_time datetime NOT NULL, workspace_uris text NOT NULL, status text,
    source text, project_id text, nesting_depth integer DEFAULT 0, last_user_input_time datetime,
    last_user_input_step_index integer, app_data_dir text, raw_summary blob, group_id text NOT NULL DEFAULT '')`;
const HOMES = { cli: 'antigravity-cli', app: 'antigravity', ide: 'antigravity-ide' };

export function createProfile(path) {
  createDatabase(path, 'CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)');
  return path;
}
export const itemOf = (profile, key) => query(profile, 'SELECT value FROM ItemTable WHERE key = ?', key)[0]?.value;
export const setItem = (profile, key, value) => runSql(profile, 'INSERT INTO ItemTable VALUES (?, ?)', key, value);

/** `client` is `cli`, `app` or `ide`. */
export function storeOf(client) {
  const at = (machine, ...names) => join(machine.home, '.gemini', HOMES[client], ...names);
  const fileOf = (machine, id) => at(machine, 'conversations', `${id}.db`);
  const indexOf = (machine) =>
    client === 'ide'
      ? join(machine.home, '.config/Antigravity IDE/User/globalStorage/state.vscdb')
      : at(machine, 'conversation_summaries.db');

  function addSteps(machine, id, steps) {
    const insert = `INSERT INTO steps (idx, step_type, status, metadata, step_payload)
      VALUES ((SELECT count(*) FROM steps), ?, ?, ?, ?)`;
    for (const { type, status, payload } of steps) {
      const time = { 1: Math.floor(Date.now() / 1000), 2: (Date.now() % 1000) * 1e6 + 7 };
      runSql(fileOf(machine, id), insert, type, status, proto({ 1: time }), payload);
    }
  }

  function write(machine, steps, { project = machine.project, title = '' } = {}) {
    const [id, uri] = [randomUUID(), pathToFileURL(project).href];
    const [path, metadata] = [
      fileOf(machine, id),
      proto({ 1: { 1: uri, 2: uri, 4: 'main' }, 6: id, 7: uri, 99: 'UNKNOWN-FIELD' }),
    ];
    createDatabase(path, CONVERSATION);
    runSql(path, 'INSERT INTO trajectory_meta VALUES (?, ?, 4, ?)', randomUUID(), id, client === 'cli' ? 17 : 1);
    runSql(path, 'INSERT INTO trajectory_metadata_blob (data) VALUES (?)', metadata);
    addSteps(machine, id, steps);
    const summary = proto({ 1: title, 2: steps.length, 9: { 1: uri, 2: uri }, 17: metadata, 98: 'UNKNOWN-FIELD' });
    const index = indexOf(machine);
    if (client === 'ide') {
      const list = [
        Buffer.from(itemOf(index, SUMMARIES_KEY) ?? '', 'base64'),
        proto({ 1: { 1: id, 2: { 1: summary.toString('base64') } } }),
      ];
      setItem(index, SUMMARIES_KEY, Buffer.concat(list).toString('base64'));
    } else {
      const columns = 'conversation_id, title, last_modified_time, workspace_uris, raw_summary';
      runSql(
        index,
        `INSERT INTO conversation_summaries (${columns}) VALUES (?, ?, '', ?, ?)`,
        id,
        title,
        JSON.stringify([uri]),
        summary,
      );
    }
    return id;
  }

  const turnSteps = ([asked, answered]) => [
    prompt(asked),
    step(98, 111, { 1: 'UNDECODED' }),
    reply(answered, { 3: 'Hm.' }),
  ];
  const contentOf = (path) => (/\.(vsc)?db$/.test(path) ? dumpDatabase(path) : readFileSync(path, 'latin1'));
  return {
    at,
    fileOf,
    indexOf,
    write,
    addSteps,
    prepare(machine) {
      mkdirSync(dirname(fileOf(machine, '')), { recursive: true });
      machine.write(relative(machine.home, at(machine, 'installation_id')), randomUUID());
      if (client === 'ide') createProfile(indexOf(machine));
      else createDatabase(indexOf(machine), SUMMARIES);
    },
    seed: (machine, { project, turns }) => write(machine, turns.flatMap(turnSteps), { project }),
    addTurn: (machine, id, turn) => addSteps(machine, id, turnSteps(turn)),
    text: (machine, id) => (existsSync(fileOf(machine, id)) ? JSON.stringify(dumpDatabase(fileOf(machine, id))) : ''),
    dump(machine) {
      const files = filesAndFolders(at(machine)).flatMap(({ path, isFile }) => (isFile ? path : []));
      return Object.fromEntries(
        [...files, indexOf(machine)].map((path) => [relative(machine.home, path), contentOf(path)]),
      );
    },
  };
}
