/** Things a relay can do to the record at one index, for `meddler`. */
export const MEDDLING = {
  'alters a record': (at) => change(at, (record) => [flip(record, record.length - 1)]),
  'alters a length': (at) => change(at, (record) => [flip(record, 0)]),
  'shortens a record': (at) => change(at, (record) => [Buffer.from([0, 0, 0, 3]), record.subarray(4, 7)]),
  'empties a record': (at) => change(at, () => [Buffer.alloc(4)]),
  'replays a record': (at) => change(at, (record) => [record, record]),
  'drops a record': (at) => change(at, () => []),
  'truncates a record': (at) => change(at, (record) => [record.subarray(0, 100), 'cut']),
  'reorders records'(at) {
    let held;
    return ({ record, index }) => {
      if (index !== at) return index === at + 1 ? [record, held] : [record];
      held = record;
      return [];
    };
  },
};

function change(at, replace) {
  return ({ record, index }) => (index === at ? replace(record) : [record]);
}

function flip(record, at) {
  const copy = Buffer.from(record);
  copy[at] ^= 0x80;
  return copy;
}
