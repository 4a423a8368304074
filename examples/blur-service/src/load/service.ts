// A service of one's own, on a free port of loopback, for the load program and the tests.

import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import type { Health } from '../server.ts';

/** A running service. */
export interface Service extends AsyncDisposable {
  readonly url: string;
  readonly process: ChildProcess;
  /** What it has written to stderr. */
  log(): string;
  health(): Promise<Health>;
  blur(png: Uint8Array, sigma?: number | string): Promise<Response>;
}

/** Starts `main` with Node's `flags`, and waits until it listens. */
export async function startService(main: URL, flags: readonly string[], env: NodeJS.ProcessEnv): Promise<Service> {
  const child = spawn(process.execPath, [...flags, fileURLToPath(main)], {
    env: { ...process.env, ...env, BLUR_HOST: '127.0.0.1', BLUR_PORT: '0' },
  });
  let log = '';
  child.stderr.on('data', (text) => {
    log += text;
  });
  const closed = once(child, 'close');
  const [greeting] = await Promise.race([once(child.stdout, 'data'), closed]);
  const url = /http:\S+/.exec(String(greeting))?.[0];
  if (!url) throw new Error(`The service ended with ${greeting}:\n${log}`);
  return {
    url,
    process: child,
    log: () => log,
    health: async () => (await fetch(`${url}/health`)).json() as Promise<Health>,
    blur: (png, sigma = 1) => fetch(`${url}/blur?sigma=${sigma}`, { method: 'POST', body: png }),
    async [Symbol.asyncDispose]() {
      child.kill();
      await closed;
    },
  };
}
