// The root of the one script that holds the command and its worker threads. Each part is evaluated only when it is asked for.

export async function runCommand(args: string[]): Promise<number> {
  return (await import('./cli/main.ts')).main(args);
}

export async function serveJobs(): Promise<void> {
  await import('./pipeline/worker.ts');
}
