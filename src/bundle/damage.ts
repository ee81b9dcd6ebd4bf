import { BatonError } from '../base/errors.ts';

export class DamagedBundleError extends BatonError {
  constructor(cause: string) {
    super(`The bundle is damaged: ${cause}. Nothing was changed. Ask for it again, or pack it again.`);
  }
}
