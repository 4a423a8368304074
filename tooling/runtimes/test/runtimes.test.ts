import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Outcome, runProgram } from '@cu/testing';
import { describeUnless } from '@cu/testing/tools';
import { expect, test } from 'vitest';
import { blocksOf, isExample, read, root } from '../../docs/test/pages.ts';
import { newProject, outputOf, testPrograms } from './cases.ts';

const { CU_TEST_BUN: bun, CU_TEST_DENO: deno } = process.env;
const cwd = newProject();
const plain = { NO_COLOR: '1', FORCE_COLOR: undefined, DENO_NO_UPDATE_CHECK: '1' };

const runtimes = [
  { name: 'Bun', runtime: [bun as string] },
  { name: 'Deno', runtime: [deno as string, 'run', '-A'] },
] as const;

for (const { name, runtime } of runtimes) {
  describeUnless(runtime[0] ? undefined : `CU_TEST_${name.toUpperCase()}, the path of ${name}`, `on ${name}`, () => {
    test("the README's example runs", async () => {
      writeFileSync(join(cwd, 'app.mjs'), blocksOf(read('README.md')).find(isExample)?.code as string);
      // Each runtime lays arrays out in its own way.
      const numbersIn = (outcome: Outcome) => [...outputOf(outcome).matchAll(/[-\d.]+/g)].join();
      const onNode = numbersIn(await runProgram('app.mjs', { cwd, env: plain }));
      expect(onNode).not.toBe('');
      expect(numbersIn(await runProgram('app.mjs', { runtime, cwd, env: plain }))).toBe(onNode);
    });

    test('the demo runs in its Workers', async () => {
      const outcome = await runProgram(join(root, 'apps/demo/dist/main.js'), { runtime, cwd, env: plain });
      expect(outputOf(outcome)).toMatch(/All \d+ values match the host/);
    });

    test('a terminated Worker keeps its memory while it runs, and then loses it', async () => {
      expect(outputOf(await runProgram('terminate.js', { runtime, cwd, env: plain }))).toBe('0 0');
    });

    test("a finding of the simulator names the program's line, and fails it at its end", async () => {
      const { exitCode, stderr } = await runProgram('stray.js', { runtime, cwd, env: plain, simulated: true });
      expect(stderr).toMatch(/CU_SIM_OUT_OF_BOUNDS[\s\S]*of stray, at .*stray\.js:8/);
      expect(exitCode).toBe(1);
    });

    test("JavaScript's if on a traced value is refused, or warned of where a helper hides it", async () => {
      expect(JSON.parse(outputOf(await runProgram('mistakes.js', { runtime, cwd, env: plain })))).toEqual({
        tested: 'CU_INVALID_TRACE',
        qualified: 'CU_INVALID_TRACE',
        compared: 'CU_INVALID_TRACE',
        dropped: 'CU_INVALID_TRACE',
        inHelper: 'CU_UNUSED_CONDITION mistakes.js:7',
      });
    });

    testPrograms((program, env) =>
      runProgram(`${program}.js`, { runtime, cwd, args: [join(cwd, 'worker.js')], env: { ...plain, ...env } }),
    );
  });
}

test('an old Bun is refused, and does not hang', async () => {
  writeFileSync(join(cwd, 'old.js'), "process.versions.bun = '1.3.11'; await import('@cu/context');");
  const { stderr } = await runProgram('old.js', { cwd, simulated: false });
  expect(stderr).toContain('[CU_RUNTIME_TOO_OLD]: cu cannot run on Bun 1.3.11.');
});

describeUnless(
  deno ? undefined : 'CU_TEST_DENO, the path of Deno',
  'on Deno without permission for native code',
  () => {
    test('the error says so, and not that the driver is missing', async () => {
      const runtime = [deno as string, 'run', '-A', '--deny-ffi'] as const;
      const { stderr } = await runProgram('binding.js', { runtime, cwd, env: plain, simulated: false });
      expect(stderr).toMatch(/koffi.* could not be loaded[\s\S]*deno run -A/);
    });
  },
);
