import type { Selection } from '../../flows/select.ts';
import type { Ui } from '../ui.ts';

/** Lets the user pick sessions if the command line named none. */
export async function withSelection<Options extends Selection>(options: Options, _ui: Ui): Promise<Options> {
  return options;
}
