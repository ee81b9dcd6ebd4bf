/** The input of a tool call that is stored as JSON text. A model can write broken JSON, which stays text. */
export function inputOf(json: string | undefined): unknown {
  try {
    return JSON.parse(json ?? '{}');
  } catch {
    return json;
  }
}
