-- Enough of opencode's schema for tests and benchmarks that do not run it.
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE migration (id text PRIMARY KEY);
INSERT INTO migration VALUES ('20260622202450_simplify_session_input');
CREATE TABLE project (id text PRIMARY KEY, worktree text NOT NULL, vcs text, sandboxes text NOT NULL, commands text,
  time_created integer NOT NULL, time_updated integer NOT NULL);
CREATE TABLE project_directory (project_id text NOT NULL REFERENCES project ON DELETE CASCADE, directory text NOT NULL, PRIMARY KEY (project_id, directory));
CREATE TABLE workspace (id text PRIMARY KEY, project_id text NOT NULL REFERENCES project ON DELETE CASCADE, directory text);
CREATE TABLE session (
  id text PRIMARY KEY, project_id text NOT NULL REFERENCES project ON DELETE CASCADE, workspace_id text, parent_id text, slug text NOT NULL, directory text NOT NULL,
  path text, title text NOT NULL, version text NOT NULL, share_url text, metadata text, cost real DEFAULT 0 NOT NULL,
  tokens_input integer DEFAULT 0 NOT NULL,
  tokens_output integer DEFAULT 0 NOT NULL,
  tokens_reasoning integer DEFAULT 0 NOT NULL,
  tokens_cache_read integer DEFAULT 0 NOT NULL,
  tokens_cache_write integer DEFAULT 0 NOT NULL,
  revert text, permission text, agent text, model text,
  time_created integer NOT NULL, time_updated integer NOT NULL, time_archived integer);
CREATE TABLE message (id text PRIMARY KEY, session_id text NOT NULL REFERENCES session ON DELETE CASCADE,
  time_created integer NOT NULL, time_updated integer NOT NULL, data text NOT NULL);
CREATE TABLE part (id text PRIMARY KEY, message_id text NOT NULL REFERENCES message ON DELETE CASCADE, session_id text NOT NULL,
  time_created integer NOT NULL, time_updated integer NOT NULL, data text NOT NULL);
CREATE TABLE todo (session_id text NOT NULL REFERENCES session ON DELETE CASCADE, content text NOT NULL, status text NOT NULL, priority text NOT NULL,
  position integer NOT NULL,
  time_created integer NOT NULL, time_updated integer NOT NULL, PRIMARY KEY (session_id, position));
CREATE TABLE session_message (id text PRIMARY KEY, session_id text NOT NULL REFERENCES session ON DELETE CASCADE, data text);
CREATE TABLE session_share (session_id text NOT NULL REFERENCES session ON DELETE CASCADE, secret text);
CREATE TABLE credential (id text PRIMARY KEY, value text);
CREATE TABLE event_sequence (aggregate_id text PRIMARY KEY, seq integer);
CREATE TABLE event (id text PRIMARY KEY, aggregate_id text NOT NULL REFERENCES event_sequence ON DELETE CASCADE, data text);
CREATE INDEX session_project ON session (project_id);
CREATE INDEX session_parent ON session (parent_id);
CREATE INDEX message_order ON message (session_id, time_created, id);
CREATE INDEX part_order ON part (message_id, id);
CREATE INDEX part_session ON part (session_id);
COMMIT;
