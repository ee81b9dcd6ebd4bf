import { createLocaliser, createNeutraliser, osOfPath } from '../../src/rewrite/index.ts';

/** A path, or else an encoded folder name. */
export function root(text) {
  if (typeof text !== 'string') return text;
  return /[\\/]/.test(text) ? { path: text, os: osOfPath(text) } : { name: text };
}

/** `pairs` lists each of the sender's roots with its target. */
export function mover(pairs, maps = []) {
  const roots = pairs.map(([from]) => root(from));
  const neutralise = createNeutraliser(roots);
  const localise = createLocaliser(
    roots,
    pairs.map(([, to]) => root(to)),
    maps.map(([from, to]) => ({ from, to: root(to) })),
  );
  const restore = createLocaliser(roots, roots);
  const bytes = (input, syntax) => localise(neutralise(input, syntax), syntax);
  const record = (value) => JSON.parse(bytes(Buffer.from(JSON.stringify(value)), 'json'));
  return {
    neutralise,
    localise,
    bytes,
    record,
    back: (input, syntax) => restore(neutralise(input, syntax), syntax),
    text: (text) => bytes(Buffer.from(text), 'text').toString(),
    message: (content) => record({ content }).content,
  };
}

/** `text` as the value of `depth` JSON documents, each inside the next. */
export function nest(text, depth) {
  return depth === 0 ? text : nest(JSON.stringify({ v: text }), depth - 1);
}
