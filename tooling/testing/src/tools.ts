import { describe, test } from 'vitest';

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
