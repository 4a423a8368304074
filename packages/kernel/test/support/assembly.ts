import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describeUnless } from '@cu/testing/tools';
import { expect, onTestFinished, test } from 'vitest';

const ptxas = process.env.CU_TEST_OLD_PTXAS;

/** The PTX of the kernels that a file's tests have run. */
export const traced = [];

/** Goes last in a file. The kernels become one module, since the assembler is slow to start. */
export function describeAssembly() {
  describeUnless(ptxas ? undefined : "CUDA 12.0's ptxas, as CU_TEST_OLD_PTXAS", 'a CUDA 12.0 driver', () => {
    test('takes the PTX of every kernel above', () => {
      expect(execFileSync(ptxas, ['--version'], { encoding: 'utf8' })).toContain('release 12.0');
      expect(traced).not.toEqual([]);
      const parts = traced.flatMap((ptx, i) =>
        ptx.replace('.entry ', `.entry k${i}_`).split(/\n\n(?=\.(?:func|global|extern|visible))/),
      );
      const folder = mkdtempSync(join(tmpdir(), 'cu-kernel-'));
      onTestFinished(() => rmSync(folder, { recursive: true }));
      writeFileSync(join(folder, 'all.ptx'), [...new Set(parts)].join('\n'));
      execFileSync(ptxas, ['-arch=sm_75', '-O0', '--warning-as-error', 'all.ptx'], { cwd: folder });
    });
  });
}
