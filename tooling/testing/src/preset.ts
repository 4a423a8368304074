import { rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import type { ViteUserConfig } from 'vitest/config';

const onTerminal = Boolean(process.stdout.isTTY);

/** Where to write the results as JSON too, for `.ci/run` to count. */
const reportPath = process.env.CU_TEST_REPORT;

/** Each run starts with an empty cache of compiled code, and leaves the user's alone. */
const cacheFolder = join(tmpdir(), `cu-test-cache-${process.pid}`);
process.on('exit', () => rmSync(cacheFolder, { recursive: true, force: true }));

/** The vitest settings of every suite. */
export const preset: ViteUserConfig = {
  // Node 20 has no `using`, so it must be compiled away.
  oxc: { target: 'node20' },
  test: {
    include: ['{packages,apps,examples,tooling}/*/{src,test}/**/*.test.ts'],
    // A kernel fault ends CUDA for its process, so each file gets a process of its own.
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
