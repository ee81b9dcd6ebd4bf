export {
  BatonError,
  BusyError,
  ChoiceError,
  DamagedBundleError,
  UnreadableDataError,
  UsageError,
} from './base/errors.ts';
export type { Checkout } from './base/git.ts';
export { currentHost, type Host, type Os, type StoreChoice } from './base/host.ts';
export type { Controls, Progress } from './base/progress.ts';
export { DatabaseError } from './base/sqlite.ts';
export { UnreachableError } from './carriers/git/exchange.ts';
export { LinkGoneError, NoLinksError } from './carriers/link/client.ts';
export {
  type Conversion,
  type ConvertOptions,
  type ConvertPlan,
  type ConvertReport,
  type ConvertResult,
  convert,
  planConversion,
} from './flows/convert/index.ts';
export { type AgentHealth, type Checkup, type CheckupOptions, checkUp, type Finding } from './flows/doctor.ts';
export type { TurnOptions } from './flows/excerpt.ts';
export { type Inspection, type InspectOptions, inspect, inspectSessions } from './flows/inspect.ts';
export {
  type LandOptions,
  type LandPlan,
  type LandReport,
  type LandResult,
  land,
  planLanding,
} from './flows/land/index.ts';
export type { Placement } from './flows/land/placement.ts';
export type { LandedSession } from './flows/land/sessions.ts';
export { type Link, type ListedLink, listLinks, revokeLink, type SendLinkOptions, sendLink } from './flows/links.ts';
export { type ListedSession, type Listing, type ListOptions, listSessions } from './flows/list.ts';
export {
  type MovedSession,
  type MoveOptions,
  type MovePlan,
  type MoveReport,
  type MoveResult,
  moveProject,
  planMove,
} from './flows/move/index.ts';
export type { FlowOptions } from './flows/options.ts';
export { listTurns } from './flows/pack/choosing.ts';
export { type PackOptions, type PreparedBundle, pack, prepareBundle } from './flows/pack/index.ts';
export type { PackSummary } from './flows/pack/summary.ts';
export { offerWork, type WorkOffer } from './flows/pack/work.ts';
export { generatePassphrase } from './flows/passphrase.ts';
export { installedAgents, resumeSession } from './flows/programs.ts';
export { type DownloadOptions, type ReceiveOptions, receive, receiveToFile } from './flows/receive.ts';
export { OtherProjectError, type Selection } from './flows/select.ts';
export { type SendOptions, type SendResult, send } from './flows/send.ts';
export { type InstalledSkill, installSkill, type SkillOptions } from './flows/skill.ts';
export type { SyncHealth } from './flows/sync/diagnose.ts';
export { type SyncInitOptions, type SyncSetup, syncInit } from './flows/sync/init.ts';
export { type SyncEntry, type SyncSelection, syncLog } from './flows/sync/log.ts';
export { type SyncForgetOptions, syncForget } from './flows/sync/machine/forget.ts';
export type { SyncOptions } from './flows/sync/open.ts';
export { type SyncPushOptions, type SyncPushResult, syncPush } from './flows/sync/push.ts';
export { type SyncRestoreOptions, syncRestore } from './flows/sync/restore.ts';
export { type SyncResult, type SyncRunOptions, type SyncWait, sync } from './flows/sync/run.ts';
export {
  type SyncDifference,
  type SyncStatus,
  type SyncStatusOptions,
  syncPull,
  syncStatus,
} from './flows/sync/status.ts';
export { checkServers, type TransferChoices } from './flows/transfer.ts';
export { listOperations, type UndoOptions, type UndoResult, undoOperation } from './flows/undo.ts';
export { PartlyRolledBackError, StalePlanError, WriteError } from './journal/errors.ts';
export type { Item } from './session/conversation.ts';
export {
  NobodyCameError,
  PeerError,
  type SendOutcome,
  type ServerCheck,
  TransferError,
  type TransferEvent,
  WrongCodeError,
} from './transfer/index.ts';
export type { LandedWork, WorkFile, WorkMask, WorkSummary } from './work/types.ts';
