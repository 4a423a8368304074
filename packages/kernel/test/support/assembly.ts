import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { sampleOf, thorough } from '@cu/testing';
import { describeUnless } from '@cu/testing/tools';
import { beforeAll, expect, onTestFinished, test } from 'vitest';

const ptxas = process.env.CU_TEST_OLD_PTXAS;

/** The PTX of the kernels that a file's tests have run. */
export const traced = [];

/** The kernels that `evaluate` and `run` have made. */
export const made = [];

/** Goes last in a file. Assembles what each architecture gets of its kernels, with the oldest and the newest assembler. */
export function describeBuilds() {
  beforeAll(() => {
    made.length = 0;
  });
  const newest = [process.env.CU_NVCC && join(dirname(process.env.CU_NVCC), 'ptxas'), 'ptxas'].find(
    (command) =>
      command &&
      spawnSync(command, ['--version'])
        .stdout?.toString()
        .match(/release 1[3-9]/),
  );
  const assemblers = [
    ["CUDA 12.0's ptxas", ptxas, ['sm_70', 'sm_75', 'sm_80', 'sm_90']],
    ['ptxas 13 or later', newest, ['sm_75', 'sm_80', 'sm_90', 'sm_120']],
  ];
  for (const [name, command, architectures] of assemblers) {
    describeUnless(command ? undefined : name, name, () => {
      test.for(thorough ? architectures : ['sm_90'])('takes the PTX of every kernel above for %s', (architecture) => {
        const folder = mkdtempSync(join(tmpdir(), 'cu-kernel-'));
        onTestFinished(() => rmSync(folder, { recursive: true }));
        const isFit = ({ ptx }) => !ptx || Number(/\.target sm_(\d+)/.exec(ptx)[1]) <= Number(architecture.slice(3));
        const builds = new Set(made.filter(isFit).map((each) => each.ptxFor(architecture)));
        expect(builds.size).toBeGreaterThan(0);
        for (const build of sampleOf([...builds], 2)) {
          writeFileSync(join(folder, 'build.ptx'), build);
          const target = /\.target (sm_\d+a)/.exec(build)?.[1] ?? architecture;
          execFileSync(command, [`-arch=${target}`, '-O0', '--warning-as-error', 'build.ptx'], {
            cwd: folder,
            stdio: 'pipe',
          });
        }
      });
    });
  }
}

/** Goes last in a file. The kernels become one module, since the assembler is slow to start. */
export function describeAssembly() {
  describeUnless(ptxas ? undefined : "CUDA 12.0's ptxas, as CU_TEST_OLD_PTXAS", 'a CUDA 12.0 driver', () => {
    test('takes the PTX of every kernel above', () => {
      expect(execFileSync(ptxas, ['--version'], { encoding: 'utf8' })).toContain('release 12.0');
      expect(traced).not.toEqual([]);
      const parts = traced.flatMap((ptx, i) =>
        // Each kernel numbers its source files for itself.
        ptx
          .replace(/\n+ *\.(file|loc) .*/g, '')
          .replace('.entry ', `.entry k${i}_`)
          .split(/\n\n(?=\.(?:func|global|extern|visible))/),
      );
      const folder = mkdtempSync(join(tmpdir(), 'cu-kernel-'));
      onTestFinished(() => rmSync(folder, { recursive: true }));
      writeFileSync(join(folder, 'all.ptx'), [...new Set(parts)].join('\n'));
      execFileSync(ptxas, ['-arch=sm_75', '-O0', '--warning-as-error', 'all.ptx'], { cwd: folder, stdio: 'pipe' });
    });
  });
}
