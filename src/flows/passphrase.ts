import { chooseWords } from '../transfer/code.ts';

/** 64 bits, and age makes each guess cost a run of scrypt. */
const WORDS = 8;

/** A strong passphrase that can be read out or typed. */
export function generatePassphrase(): string {
  return chooseWords(WORDS);
}
