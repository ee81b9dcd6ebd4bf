export { createLocaliser, type PathMap } from './localise.ts';
export { createNeutraliser } from './neutralise.ts';
export { PathIndex } from './path-index.ts';
export {
  cleanPath,
  evidentHome,
  fromFileUrl,
  isAbsolutePath,
  joinPath,
  movePath,
  osOfPath,
  samePath,
  tailOf,
  toFileUrl,
} from './paths.ts';
export type { Root } from './places.ts';
export type { Rewriter } from './rewriter.ts';
