import { spawnSync } from 'node:child_process';

export { describeUnless } from '@cu/testing/tools';

/** The C compiler's command. */
export const compiler = process.env.CC || 'cc';

const { status, error } = spawnSync(compiler, ['--version']);

/** What a suite lacks if it needs to compile C here, if anything. */
export const missingCompiler = status === 0 ? undefined : `a C compiler (${error?.message ?? `status ${status}`})`;
