import * as cu from '@cu/array';
import { test as base } from '@cu/test/vitest';
import { expect } from 'vitest';

/** A test whose arrays and matrices are disposed at its end. */
export function test(name, fn) {
  base(name, ({ context }) => cu.scope(async () => void (await fn(context))));
}

/** A file that record.py wrote. */
export const recorded = (name) => new URL(`recorded/${name}.npz`, import.meta.url);

/** The arrays of one of SciPy's cases. */
export async function caseOf(name) {
  const arrays = await cu.loadAll(recorded('cases'), { names: (each) => each.startsWith(`${name} `) });
  return Object.fromEntries(Object.entries(arrays).map(([key, x]) => [key.slice(name.length + 1), x]));
}

/** Expects the same type, shape and values. The sign of a zero does not count. */
export function expectSame(actual, expected) {
  const contents = (x) => [x.dtype, x.shape, Array.from(x.dataSync(), (value) => Number(value) + 0)];
  expect(contents(actual)).toEqual(contents(expected));
}

/** Expects a call to throw or reject with this code, and with a message that has `text`. */
export const expectError = (fn, code, text) =>
  expect((async () => fn())()).rejects.toMatchObject({ code, message: expect.stringContaining(text) });

export const ints = (values) => cu.array(values, 'int32');
