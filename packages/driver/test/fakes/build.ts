import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll } from 'vitest';
import { compiler, missingCompiler } from '../tools.ts';

/** What a suite lacks if it needs fake libraries here, if anything. */
export const missingForFakes = process.platform === 'linux' ? missingCompiler : 'Linux';

const folders: string[] = [];

afterAll(() => {
  for (const folder of folders) rmSync(folder, { recursive: true });
});

/** An empty folder that lasts as long as the test file. */
export function emptyFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'cu fake é '));
  folders.push(folder);
  return folder;
}

/** Compiles a C file of this folder into a library, alone in a new folder, and returns its path. */
export function buildFake(source: string, defines: Record<string, number> = {}, file = 'libcuda.so.1'): string {
  const path = join(emptyFolder(), file);
  execFileSync(compiler, [
    // The driver and the toolkit's stub both have this soname, and the system's loader goes by it.
    ...['-shared', '-fPIC', '-Wl,-soname,libcuda.so.1', '-o', path],
    ...Object.entries(defines).map(([name, value]) => `-D${name}=${value}`),
    fileURLToPath(new URL(source, import.meta.url)),
  ]);
  return path;
}
