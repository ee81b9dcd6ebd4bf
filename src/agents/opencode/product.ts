import type { Host } from '../../base/host.ts';

/** opencode, or a program that keeps the same store under other names. */
export interface Product {
  /** Names its program, folders and database, and in capitals its variables. */
  name: string;
  label: string;
  /** The version whose format the adapter follows. */
  version: string;
  /** That version's newest migration. Their ids sort by date. */
  newestMigration: string;
  /** The name of the agent that answers unless another is chosen. */
  defaultAgent: string;
  /** Its settings files, the strongest first. */
  configFiles: string[];
  /** The folders in a project that may hold such files. */
  configFolders: string[];
}

export const OPENCODE: Product = {
  name: 'opencode',
  label: 'opencode',
  version: '1.19.5',
  newestMigration: '20260622202450_simplify_session_input',
  defaultAgent: 'build',
  configFiles: ['opencode.jsonc', 'opencode.json'],
  configFolders: ['.opencode'],
};

export const KILO: Product = {
  name: 'kilo',
  label: 'Kilo Code',
  version: '7.7.9',
  newestMigration: '20260907102000_kilocode_model_usage_index',
  defaultAgent: 'code',
  configFiles: ['kilo.jsonc', 'kilo.json', ...OPENCODE.configFiles],
  configFolders: ['.kilo', '.kilocode'],
};

/** An exported file does not name its program, but Kilo Code's versions start at 7. */
export const productOfVersion = (version: unknown): Product =>
  Number.parseInt(String(version), 10) >= 7 ? KILO : OPENCODE;

/** A machine, and the product whose store on it is meant. */
export type ProductHost = Host & { product: Product };

export type WithProduct<Context> = Context & { host: ProductHost };

export const hostFor =
  (product: Product) =>
  (host: Host): ProductHost => ({ ...host, product });

export const contextFor =
  (product: Product) =>
  <Context extends { host: Host }>(context: Context): WithProduct<Context> => ({
    ...context,
    host: { ...context.host, product },
  });

export const variableName = ({ name }: Product, ending: string): string => `${name.toUpperCase()}_${ending}`;

export function variable({ env, product }: ProductHost, ending: string): string | undefined {
  return env[variableName(product, ending)];
}
