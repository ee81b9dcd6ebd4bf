import fs from 'node:fs';
import { createRequire, syncBuiltinESMExports } from 'node:module';

const NEED_SPACE = ['mkdirSync', 'openSync', 'writeFileSync', 'writeSync', 'copyFileSync', 'linkSync', 'fsyncSync'];
const OTHERS = [
  'renameSync',
  'unlinkSync',
  'rmdirSync',
  'rmSync',
  'chmodSync',
  'utimesSync',
  'truncateSync',
  'ftruncateSync',
];
const SQLITE_CODES = { ENOSPC: 13, EACCES: 8, locked: 5 };

/**
 * Makes the `at`th change below the folder `root` go wrong. A change is a call that writes, or the start or end of a
 * transaction. `fault` is a signal, `EACCES` (once), `ENOSPC` (from then on) or `locked` (only transactions count).
 * With `links: false`, the journal acts as if on another filesystem. Returns `stop`, which tells if the fault struck.
 */
export function injectFault({ root, fault, at, links = true }) {
  const original = { ...fs };
  const descriptors = new Set();
  const freed = new Set();
  let count = 0;
  let nested = false;

  const isOurs = (target) => (typeof target === 'number' ? descriptors.has(target) : `${target}`.startsWith(root));
  const isState = (path) => path.slice(root.length).includes('.local');
  function strikes(needsSpace) {
    count++;
    return count === at || (fault === 'ENOSPC' && count > at && needsSpace);
  }
  function fail(properties) {
    if (!fault.startsWith('SIG')) throw Object.assign(new Error(`${fault}: injected`), properties);
    process.kill(process.pid, fault);
  }
  function needsSpace(name, [target, flags]) {
    if (name === 'mkdirSync' && freed.has(target)) return false;
    if (name === 'openSync' || name === 'mkdirSync') return !fs.existsSync(target) && flags !== 'r';
    // Flushing needs room only for data that has not been given any yet.
    return NEED_SPACE.includes(name) && name !== 'fsyncSync';
  }
  function call(name, args) {
    const [target, second] = args;
    const reads = name === 'openSync' && (second ?? 'r') === 'r';
    const crosses = name === 'linkSync' || (name === 'renameSync' && isState(target) !== isState(second));
    if (crosses && !links) throw Object.assign(new Error('EXDEV'), { code: 'EXDEV' });
    if (!reads && fault !== 'locked' && strikes(needsSpace(name, args))) {
      const canTear = name === 'writeFileSync' && ['SIGKILL', 'ENOSPC'].includes(fault) && count === at;
      if (canTear) original[name](target, second.slice(0, second.length >> 1));
      fail({ code: fault, syscall: name });
    }
    const result = original[name](...args);
    if (name === 'rmdirSync') freed.add(target);
    if (name === 'openSync') descriptors.add(result);
    return result;
  }

  for (const name of [...NEED_SPACE, ...OTHERS]) {
    fs[name] = (...args) => {
      if (nested || !isOurs(args[0])) return original[name](...args);
      nested = true;
      try {
        return call(name, args);
      } finally {
        nested = false;
      }
    };
  }
  fs.closeSync = (fd) => {
    descriptors.delete(fd);
    original.closeSync(fd);
  };
  syncBuiltinESMExports();
  const restoreSqlite = wrapSqlite((sql) => {
    if (/^(BEGIN IMMEDIATE|COMMIT)/.test(sql) && strikes(false)) fail({ errcode: SQLITE_CODES[fault] });
  });

  return () => {
    for (const name of [...NEED_SPACE, ...OTHERS, 'closeSync']) fs[name] = original[name];
    syncBuiltinESMExports();
    restoreSqlite();
    return count >= at;
  };
}

function wrapSqlite(beforeExec) {
  const require = createRequire(import.meta.url);
  const sqlite = require('@photostructure/sqlite');
  const module = require.cache[require.resolve('@photostructure/sqlite')];
  function DatabaseSync(...args) {
    const database = new sqlite.DatabaseSync(...args);
    const exec = database.exec.bind(database);
    const value = (sql) => {
      beforeExec(sql);
      exec(sql);
    };
    return Object.defineProperty(database, 'exec', { value });
  }
  module.exports = { ...sqlite, DatabaseSync };
  return () => {
    module.exports = sqlite;
  };
}
