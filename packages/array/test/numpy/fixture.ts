import { scope } from '@cu/array';
import { test as onMachine } from '@cu/test/vitest';
import { expect } from 'vitest';

/** A test whose arrays are disposed at its end. */
export function test(name, fn, options = {}) {
  onMachine(name, options, ({ context }) => scope(() => fn(context)));
}

/** Expects of an array's items, with 64-bit integers as numbers. */
export const expectItems = (x) => expect(x.toArraySync({ as: 'number' }));

/** `fn` of 0, 1, ... `length - 1`. */
export const listOf = (length, fn = (i) => i) => Array.from({ length }, (_, i) => fn(i));
