import { BatonError } from '../base/errors.ts';

export class DamagedBundleError extends BatonError {
  override readonly code = 'BATON_DAMAGED_BUNDLE';

  constructor(cause: string) {
    super(`The bundle is damaged: ${cause}. Nothing was changed. Ask for it again, or pack it again.`);
  }
}
