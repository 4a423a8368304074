import { rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import type { ViteUserConfig } from 'vitest/config';
import { collectorFlags, compilerFlags } from './node-flags.ts';

const onTerminal = Boolean(process.stdout.isTTY);

/** Where to write the results as JSON too, for `.ci/run` to count. */
const reportPath = process.env.CU_TEST_REPORT;

/** Each run starts with an empty cache of compiled code, and leaves the user's alone. */
const cacheFolder = join(tmpdir(), `cu-test-cache-${process.pid}`);
process.on('exit', () => rmSync(cacheFolder, { recursive: true, force: true }));

const allTests = ['{apps,examples,packages,tooling}/*/{src,test}/**/*.test.ts'];

/** These need a process of their own: they look at its heap, its warnings, or what it has loaded and chosen. */
const isolatedTests = [
  'examples/blur-service/test/*.test.ts',
  'packages/array/test/recording.test.ts',
  'packages/driver/test/{binding,choice,libraries,termination}.test.ts',
  'packages/context/test/{current,memory,threads}.test.ts',
  'packages/sim/test/memory.test.ts',
  'packages/test/test/fixture.test.ts',
];

/**
 * A simulated machine owns time, so transfers, staging, polling, queues, batches and NCCL's watchdog take other branches
 * on it than on a GPU. The test files of these names, in any package, run a second time on machines that do not say so.
 */
export const gpuPathTests = [
  'owns-time',
  'buffer',
  'shaped',
  'host-memory',
  'waiting',
  'timeline',
  'queue',
  'batch',
  'collectives',
];

/** Most files share processes, and so the simulator's thread, with the code that V8 has optimised there. */
const sharingProcesses = { isolate: false, setupFiles: ['tooling/testing/src/next-file.ts'] };

const onSimulator: ViteUserConfig['test'] = {
  execArgv: [...collectorFlags, ...compilerFlags],
  projects: [
    { extends: true, test: { name: 'isolated', include: isolatedTests } },
    { extends: true, test: { name: 'shared', include: allTests, exclude: isolatedTests, ...sharingProcesses } },
    {
      extends: true,
      test: {
        name: 'gpu-paths',
        include: gpuPathTests.map((name) => `packages/*/test/**/${name}.test.ts`),
        env: { CU_TEST_GPU_PATHS: '1' },
        ...sharingProcesses,
      },
    },
  ],
};

/** These are about the start and end of the primary context, so on a GPU the driver makes it anew for each test. */
const contextLifeTests = [
  'packages/context/test/{current,lifetime,memory,surroundings,terminated,threads}.test.ts',
  'packages/test/test/fixture.test.ts',
];

/** A kernel fault ends CUDA for its process, so each file gets a process of its own. */
const onGpu: ViteUserConfig['test'] = {
  projects: [
    { extends: true, test: { name: 'context-per-test', include: contextLifeTests } },
    {
      extends: true,
      test: {
        name: 'context-per-file',
        include: allTests,
        exclude: contextLifeTests,
        setupFiles: ['tooling/testing/src/retain-primary.ts'],
      },
    },
  ],
};

/** The vitest settings of every suite. */
export const preset: ViteUserConfig = {
  // Node 20 has no `using`, so it must be compiled away.
  oxc: { target: 'node20' },
  test: {
    ...(process.env.CU_TEST_BACKEND === 'gpu' ? onGpu : onSimulator),
    pool: 'forks',
    // vitest would leave a core to itself, which on two cores is half of them.
    maxWorkers: availableParallelism(),
    // Built packages load as Node loads them, so that a test and its Workers run the same code.
    server: { deps: { external: [/\/dist\//] } },
    env: { CU_CACHE_DIR: cacheFolder },
    testTimeout: 60_000,
    reporters: [onTerminal ? 'default' : 'minimal', ...(reportPath ? ['json'] : [])],
    outputFile: reportPath ? { json: reportPath } : undefined,
  },
};
