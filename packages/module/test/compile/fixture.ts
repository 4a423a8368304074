import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Device, DeviceBuffer } from '@cu/context';
import type { Module } from '@cu/module';
import { freshBackend, runProgram } from '@cu/testing';
import { afterAll, expect, onTestFinished } from 'vitest';

freshBackend();

/** One context for all the tests of a file. */
export const context = Device.get(0).createContext();
afterAll(() => context.destroy());

/** Source whose kernel `store` writes an expression's value to an `int`. */
export const storing = (expression: string | number, before = ''): string =>
  `${before}\nextern "C" __global__ void store(int *out) { *out = ${expression}; }\n`;

/** What a kernel with one `int *` leaves there. */
export function stored(module: Module, name = 'store'): number {
  using out = DeviceBuffer.zeros(1, 'int32', { context });
  module.kernel(name).launch({ grid: 1, block: 1 }, out);
  return out.dataSync()[0];
}

/** A folder with these files, which ends with the test. Its name has a space, an accent and what a shell would expand. */
export function folderWith(files: Record<string, string | Uint8Array> = {}): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'cu données $(x) ')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), contents);
  }
  return folder;
}

/** Compiles in a process of its own, which has no backend set, and says how that went. */
export async function inProcess(env: Record<string, string>, options = {}) {
  const program = new URL('../programs/compile.mjs', import.meta.url);
  const { exitCode, stdout, stderr } = await runProgram(program, {
    env,
    args: [JSON.stringify(options)],
    simulated: false,
  });
  expect(exitCode, stderr).toBe(0);
  return JSON.parse(stdout) as { kernel?: string; code?: string; message?: string };
}
