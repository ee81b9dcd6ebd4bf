// Parsed JSON from a program that publishes no schema. A member of the wrong type reads as a missing one.

export function at(value: unknown, ...keys: (string | number)[]): unknown {
  let reached = value;
  for (const key of keys) {
    if (typeof reached !== 'object' || reached === null || !Object.hasOwn(reached, key)) return undefined;
    reached = Reflect.get(reached, key);
  }
  return reached;
}

/** Returns undefined for an empty text too. */
export function textAt(value: unknown, ...keys: (string | number)[]): string | undefined {
  const found = at(value, ...keys);
  return typeof found === 'string' && found !== '' ? found : undefined;
}

export function listAt(value: unknown, ...keys: (string | number)[]): unknown[] {
  const found = at(value, ...keys);
  return Array.isArray(found) ? found : [];
}

/** In milliseconds since the epoch, whether it is stored so or as a date. */
export function timeAt(value: unknown, ...keys: (string | number)[]): number | undefined {
  const found = at(value, ...keys);
  return ((typeof found === 'number' || typeof found === 'string') && new Date(found).getTime()) || undefined;
}

/** Returns undefined for anything but JSON, as text or bytes. */
export function parsed(json: unknown): unknown {
  try {
    return JSON.parse(json instanceof Uint8Array ? new TextDecoder().decode(json) : (json as string));
  } catch {
    return undefined;
  }
}
