import { spawnSync } from 'node:child_process';
import { describe, test } from 'vitest';

/** The C compiler's command. */
export const compiler = process.env.CC || 'cc';

/** What a suite lacks if it needs to compile C here, if anything. */
export const missingCompiler = spawnSync(compiler, ['--version']).status === 0 ? undefined : 'a C compiler';

/** A suite that is skipped if something is `missing`, or fails instead where CU_TEST_REQUIRE_TOOLS is set. */
export function describeUnless(missing: string | undefined, name: string, body: () => void): void {
  if (!missing) return void describe(name, body);
  test(name, ({ skip }) => {
    if (process.env.CU_TEST_REQUIRE_TOOLS) throw new Error(`This needs ${missing}, and CU_TEST_REQUIRE_TOOLS is set.`);
    // The short reporter shows neither a skip's note nor the console of a test that does not fail.
    process.stderr.write(`Skipped "${name}": it needs ${missing}.\n`);
    skip(`needs ${missing}`);
  });
}
