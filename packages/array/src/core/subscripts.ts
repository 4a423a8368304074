// Refuses `x[i]` and `x.length`. Left alone they are `undefined`, so `x[0] = 9` does nothing and `Array.from(x)` is empty.

import { type CudaError, cudaError } from '@cu/base';
import { holdKey } from '@cu/context/internal';

/** What a subscript starts with once it is a string: a number, a list of them, an array, or a slice as in Python. */
const subscript = /^(-?\d|-?Infinity$|NaN$|NDArray<|:|\.\.\.)/;

/** The properties that each array is given as it is made. */
const fields = [holdKey, 'contents', 'dtype', 'shape'];

/**
 * Only a proxy sees every index. It goes behind the prototype, which is given all that arrays inherit and a slot for
 * each of their fields, so only the lookup of a property that arrays do not have reaches it and pays for it.
 */
export function refuseSubscripts(prototype: object): void {
  const parent = Object.getPrototypeOf(prototype);
  for (let from = parent; from !== Object.prototype; from = Object.getPrototypeOf(from)) {
    for (const key of Reflect.ownKeys(from)) {
      if (Object.hasOwn(prototype, key)) continue;
      Object.defineProperty(prototype, key, Object.getOwnPropertyDescriptor(from, key) as PropertyDescriptor);
    }
  }
  for (const key of fields) Object.defineProperty(prototype, key, { writable: true, configurable: true });

  const guard = new Proxy(Object.create(parent), {
    get(target, key, receiver) {
      if (isRefused(key)) throw key === 'length' ? noLength() : notReadable(key);
      return Reflect.get(target, key, receiver);
    },
    set(target, key, value, receiver) {
      if (isRefused(key)) throw key === 'length' ? noLength() : notWritable(key);
      return Reflect.set(target, key, value, receiver);
    },
  });
  Object.setPrototypeOf(prototype, guard);
}

function isRefused(key: string | symbol): key is string {
  return typeof key === 'string' && (key === 'length' || subscript.test(key));
}

function noLength(): CudaError {
  return cudaError(
    'CU_INVALID_ARGUMENT',
    'An NDArray has no length, and cannot be used as a list or a typed array: its values are on the device.',
    'Read them with await x.data() or await x.toArray(). For its lengths, use x.size or x.shape.',
  );
}

function notReadable(key: string): CudaError {
  return cudaError(
    'CU_INVALID_ARGUMENT',
    `An NDArray cannot be read as x[${key}]: its values are on the device.`,
    'Use x.slice(i) for a view, await x.slice(i).item() for an element, or await x.toArray() for all.',
    'For an array of indices or a mask, use x.take(indices) or await x.select(mask).',
  );
}

function notWritable(key: string): CudaError {
  return cudaError(
    'CU_INVALID_ARGUMENT',
    `An NDArray cannot be written as x[${key}] = value: its values are on the device.`,
    'Use x.slice(i).assign(value), x.put(indices, values) or x.assign(value, { where: mask }).',
  );
}
