import { spawn } from 'node:child_process';
import { appendFileSync, closeSync, openSync } from 'node:fs';
import { root } from './repository.ts';

/** A program, with its arguments and what it needs in its environment. */
export interface Command {
  readonly argv: readonly [string, ...string[]];
  readonly env?: NodeJS.ProcessEnv;
}

/** How a command ended. It is `stopped` if the signal came first. */
export type Verdict = 'passed' | 'failed' | 'stopped';

/** Runs a command in the checkout's root, with its output in a file. The signal ends it and all that it started. */
export function runLogged({ argv: [file, ...args], env }: Command, logPath: string, signal: AbortSignal) {
  const log = openSync(logPath, 'w');
  const child = spawn(file, args, {
    cwd: root,
    env: { ...process.env, ...env },
    stdio: ['ignore', log, log],
    detached: true,
  });
  closeSync(log);

  const stop = (): unknown => child.pid && process.kill(-child.pid, 'SIGKILL');
  signal.addEventListener('abort', stop);
  return new Promise<Verdict>((resolve) => {
    child.on('error', ({ message }) => appendFileSync(logPath, `${message}\n`));
    child.on('close', (status) => {
      signal.removeEventListener('abort', stop);
      resolve(status === 0 ? 'passed' : signal.aborted ? 'stopped' : 'failed');
    });
  });
}
