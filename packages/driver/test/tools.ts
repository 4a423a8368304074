import { spawnSync } from 'node:child_process';

export { describeUnless } from '@cu/testing/tools';

/** The C compiler's command. */
export const compiler = process.env.CC || 'cc';

/** What a suite lacks if it needs to compile C here, if anything. */
export const missingCompiler = spawnSync(compiler, ['--version']).status === 0 ? undefined : 'a C compiler';
