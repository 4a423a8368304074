import { writeSync } from 'node:fs';
import { inspect } from 'node:util';

/** Says what went wrong, and ends the process from any thread, whatever the others are stuck in. */
export function fail(where: string, error: unknown): void {
  writeSync(2, `FAILED: ${where}: ${typeof error === 'string' ? error : inspect(error)}\n`);
  process.kill(process.pid, 'SIGKILL');
}
