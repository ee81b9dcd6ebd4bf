export { probeServers, type ServerCheck } from './check.ts';
export { completeCode, parseCode, suggestCode } from './code.ts';
export type { Outcome } from './messages.ts';
export type { CodeEvent, Timeouts, TransferEvent, TransferOptions } from './options.ts';
export { type Download, type ReceiveOptions, receiveFile } from './receive.ts';
export { checkSendOptions, type SendOptions, type SendOutcome, sendFile } from './send.ts';
export { hostnamesOf, type PublicServers, type Servers } from './servers.ts';
export { NobodyCameError, PeerError, TransferError, WrongCodeError } from './wormhole.ts';
