import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { onGpu } from './backend.ts';
import { compilerFlags } from './node-flags.ts';

/** How a program ended, and what it printed. */
export interface Outcome {
  readonly exitCode: number | null;
  readonly signal: NodeJS.Signals | null;
  readonly stdout: string;
  readonly stderr: string;
}

/** How to run a program. */
export interface ProgramOptions {
  readonly args?: readonly string[];
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** Whether `@cu/sim/register` is imported first. By default it is, unless the suites run on the GPU. */
  readonly simulated?: boolean;
  /** What runs it in place of Node, with its first arguments. */
  readonly runtime?: readonly [string, ...string[]];
  readonly cwd?: string;
}

const timeoutMs = 50_000;

/** Runs a JavaScript file in a process of its own, for what cannot be seen from inside one: exits, warnings, faults. */
export function runProgram(file: URL | string, options: ProgramOptions = {}): Promise<Outcome> {
  const { args = [], env, cwd, simulated = !onGpu, runtime } = options;
  const [command, ...first] = runtime ?? [process.execPath, ...(simulated ? compilerFlags : [])];
  const register = new URL('../node_modules/@cu/sim/dist/register.js', import.meta.url);
  const path = typeof file === 'string' ? file : fileURLToPath(file);
  const child = spawn(command, [...first, ...(simulated ? ['--import', register.href] : []), path, ...args], {
    env: { ...process.env, ...(simulated && { CUDA_VISIBLE_DEVICES: undefined }), ...env },
    cwd,
    timeout: timeoutMs,
    killSignal: 'SIGKILL',
  });
  const printed = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text: string) => {
      printed[name] += text;
    });
  }
  return new Promise((resolve, reject) => {
    child.on('error', reject);
    child.on('close', (exitCode, signal) => resolve({ exitCode, signal, ...printed }));
  });
}
