// All that the built script offers. Each part is evaluated only when it is asked for.

export const loadCommand = () => import('../cli/main.ts');

export async function serveTasks(): Promise<void> {
  await import('../flows/worker.ts');
}
