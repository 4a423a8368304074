// The commands that start each contender's process.

import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** For all that a run writes. It is removed as the process ends. */
export const folder = mkdtempSync(join(tmpdir(), 'cu-bench-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));

/** The path of a file, given from `dist`. */
export const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

/** The command of one of our programs. */
export const node = (name: string): string[] => [process.execPath, here(`${name}.js`)];

/** The command of one of the peers' programs. */
export const python = (name: string): string[] => ['python3', '-B', here(`../peers/${name}.py`)];

/** Runs a command with more arguments, of which objects go as JSON, and returns what it printed. */
export function run([program = '', ...given]: readonly string[], ...more: unknown[]): string {
  const args = [...given, ...more].map((arg) => (typeof arg === 'object' ? JSON.stringify(arg) : String(arg)));
  return execFileSync(program, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] });
}

/** The command of one of the peers' C programs, which is compiled at its first use. */
export function compiled(name: string): string[] {
  const program = join(folder, name);
  if (!existsSync(program)) run(['nvcc', '-O2', '--cudart=none', here(`../peers/${name}.c`), '-lcuda', '-o', program]);
  return [program];
}

/** Settings for `env`, which give each cache of compiled code a new, empty folder. */
export function emptyCaches(): string[] {
  const caches = mkdtempSync(join(folder, 'cold-'));
  const names = ['CUDA_CACHE_PATH', 'CU_CACHE_DIR', 'CUPY_CACHE_DIR', 'TORCHINDUCTOR_CACHE_DIR', 'TRITON_CACHE_DIR'];
  return names.map((name) => `${name}=${join(caches, name)}`);
}

/** A command that starts with every cache empty. */
export const cold = (command: readonly string[]): string[] => ['env', ...emptyCaches(), ...command];
