import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { root } from './repository.ts';

/** Runs the suites, by default with this script's arguments, and ends the process as they end. */
export function runSuites(env: NodeJS.ProcessEnv, args = process.argv.slice(2)): never {
  // vitest colours a pipe too, and decides so before it reads its settings.
  const plain = process.stdout.isTTY || process.env.FORCE_COLOR ? {} : { NO_COLOR: '1' };
  const vitest = join(root, 'node_modules/vitest/vitest.mjs');
  const { status } = spawnSync(process.execPath, [vitest, 'run', ...args], {
    cwd: root,
    // Each of some hundred processes would read the extra certificates as it starts, and no test relies on them.
    env: { ...process.env, ...plain, NODE_EXTRA_CA_CERTS: undefined, ...env },
    stdio: 'inherit',
  });
  process.exit(status ?? 1);
}
