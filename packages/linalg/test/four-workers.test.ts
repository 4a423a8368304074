import { onGpu, runProgram, thorough } from '@cu/testing';
import { expect, test } from 'vitest';

test.runIf(thorough)(
  'kernels, arrays, products and transforms share data among four Workers, and memory does not grow',
  {
    timeout: 60_000,
  },
  async () => {
    const [rounds, length] = onGpu ? [1000, 1024] : [4, 16];
    const program = new URL('programs/four-workers.mjs', import.meta.url);
    const { exitCode, stdout, stderr } = await runProgram(program, { args: [String(rounds), String(length)] });
    expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: '' });

    const { early, late, ...figures } = JSON.parse(stdout);
    expect(figures).toMatchObject({ checks: 4 * rounds, engines: [onGpu ? 'library' : 'kernels'], leftBytes: 0 });
    expect(late.liveBytes).toBe(early.liveBytes);
    // A few rounds do not get past warming up. Free device memory is left out, since other test files use the device too.
    const allowed = onGpu ? { pooledBytes: 0, stagingBytes: 0, heapBytes: 4 << 20, residentBytes: 32 << 20 } : {};
    for (const [name, bytes] of Object.entries(allowed))
      expect(late[name] - early[name], name).toBeLessThanOrEqual(bytes);
  },
);
