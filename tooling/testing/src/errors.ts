/** The error that `fn` throws. Fails if it throws none. */
export function errorOf(fn: () => unknown): Error & { code?: string; fatal?: boolean } {
  try {
    fn();
  } catch (error) {
    return error as Error;
  }
  throw new Error(`This was expected to throw: ${fn}`);
}

/** The code of the error that `fn` throws. */
export function codeOf(fn: () => unknown): string | undefined {
  return errorOf(fn).code;
}

/** The warnings that the process emits because of `fn`, which are kept off the console. */
export async function warningsOf(fn: () => unknown): Promise<(Error & { code?: string })[]> {
  const warnings: Error[] = [];
  const listeners = process.listeners('warning');
  process.removeAllListeners('warning').on('warning', (warning) => warnings.push(warning));
  try {
    await fn();
    await new Promise(setImmediate);
  } finally {
    process.removeAllListeners('warning');
    for (const listener of listeners) process.on('warning', listener);
  }
  return warnings;
}
