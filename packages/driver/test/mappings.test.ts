import { existsSync, readFileSync } from 'node:fs';
import { runProgram } from '@cu/testing';
import { describe, expect, test } from 'vitest';

const program = new URL('programs/many-threads.mjs', import.meta.url);
const sysctl = '/proc/sys/vm/max_map_count';
const limit = existsSync(sysctl) ? Number(readFileSync(sysctl, 'utf8')) : Infinity;

describe.runIf(limit <= 2 ** 20)('a program that starts many Workers', () => {
  const run = (share) => runProgram(program, { args: [String(share)], simulated: false });

  test('is warned when over half of its mappings are used', async () => {
    const { stderr, exitCode } = await run(0.55);

    expect(exitCode).toBe(0);
    expect(stderr).toMatch(new RegExp(`CU_MANY_THREADS.* started 61 Workers, and has \\d+ of the ${limit} memory`));
    expect(stderr).toContain('Keep Workers in a pool');
  });

  test('is not warned before that', async () => {
    expect(await run(0.4)).toMatchObject({ stderr: '', exitCode: 0 });
  });
});
