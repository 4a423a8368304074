import * as fs from 'node:fs';
import { readlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as cu from '@cu/array';
import { test as base } from '@cu/test/vitest';
import { expect } from 'vitest';

/** A test whose arrays are disposed at its end. `at(name)` is a path in an empty folder, and `at(name, bytes)` writes it. */
export function test(name, fn, options = {}) {
  base(name, options, async ({ context }) => {
    const folder = fs.mkdtempSync(join(tmpdir(), 'cu-files-'));
    const at = (file, bytes?) => {
      if (bytes !== undefined) fs.writeFileSync(join(folder, file), bytes);
      return join(folder, file);
    };
    try {
      await cu.scope(async () => void (await fn({ at, context })));
      expect(await openFilesIn(folder)).toEqual([]);
    } finally {
      fs.rmSync(folder, { recursive: true });
    }
  });
}

async function openFilesIn(folder) {
  if (process.platform !== 'linux') return [];
  const links = fs.readdirSync('/proc/self/fd').map((fd) => readlink(`/proc/self/fd/${fd}`).catch(() => ''));
  return (await Promise.all(links)).filter((target) => target.startsWith(folder));
}

/** A file that record.py wrote. */
export const recorded = (name) => new URL(`recorded/${name}`, import.meta.url);

/** Each array's type, shape and values. */
export const contentsOf = (arrays) =>
  new Map(Object.entries<cu.NDArray>(arrays).map(([name, x]) => [name, [x.dtype, x.shape, x.dataSync()]]));

/** Expects a promise to reject with this code, and with a message that has `text`. */
export const expectError = (promise, code, text) =>
  expect(promise).rejects.toMatchObject({ code, message: expect.stringContaining(text) });

/** The arrays that record.py saves in every format. */
export function common() {
  const ramp = cu.arange(6).reshape([2, 3]);
  const dtypes = 'bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64 complex64 bfloat16';
  return {
    ...Object.fromEntries(dtypes.split(' ').map((dtype) => [dtype, ramp.astype(dtype)])),
    scalar: cu.array(2.5),
    empty: cu.zeros([0, 3], 'float32'),
    special: cu.array(new Float32Array(Uint32Array.of(0x7fc00000, 0xff800000, 0x80000000).buffer)),
    ['__proto__']: cu.array([1], 'int32'),
    'données/0': cu.array([2], 'int32'),
  };
}
