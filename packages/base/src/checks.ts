import { inspect } from 'node:util';
import { isAsyncFunction, isGeneratorFunction } from 'node:util/types';
import { type CudaError, cudaError, type MessageLine } from './error.ts';

/** A value that a user gave, short enough for a message. */
export function show(value: unknown): string {
  if (ArrayBuffer.isView(value)) return `a ${value.constructor.name}`;
  if (Array.isArray(value) && value.length > 4) return `an array of ${value.length} items`;
  return inspect(value, { depth: 0, maxStringLength: 40, breakLength: Number.POSITIVE_INFINITY });
}

/** The error for an argument that is not what a call needs. */
export function invalid(call: string, expected: string, given: unknown, ...remedy: MessageLine[]): CudaError {
  return cudaError('CU_INVALID_ARGUMENT', `${call} needs ${expected}, and was given ${show(given)}.`, ...remedy);
}

/** The error for arguments with which a call cannot do what `problem` says. */
export function cannot(call: string, problem: string, ...remedy: MessageLine[]): CudaError {
  return cudaError('CU_INVALID_ARGUMENT', `${call} cannot ${problem}.`, ...remedy);
}

/** Throws unless `options` is absent or has only these keys, since a misspelt `stream` would silently lose an order. */
export function checkOptions(call: string, options: unknown, keys: readonly string[]): void {
  if (options === undefined) return;
  const prototype = typeof options === 'object' && options !== null ? Object.getPrototypeOf(options) : undefined;
  // An object literal of another realm has that realm's prototype, so only the length of the chain is compared.
  if (prototype === undefined || (prototype !== null && Object.getPrototypeOf(prototype) !== null)) {
    throw invalid(call, `options such as { ${keys[0]} }`, options);
  }
  for (const key in options as object) {
    if (!keys.includes(key)) {
      throw cudaError('CU_INVALID_ARGUMENT', `${call} has no option "${key}".`, `It takes ${keys.join(', ')}.`);
    }
  }
}

/** As `checkOptions`, for a call that cannot do without them. */
export function requireOptions(call: string, options: unknown, keys: readonly string[]): void {
  if (options === undefined) throw invalid(call, `options such as { ${keys[0]} }`, options);
  checkOptions(call, options, keys);
}

/** Throws unless the option `key` is true or false. */
export function checkFlag(call: string, key: string, value: unknown): asserts value is boolean {
  if (typeof value !== 'boolean') throw invalid(call, `true or false for "${key}"`, value);
}

/** The value that `name` has in `table`. If it has none, the error lists the names, for the option `key` if any. */
export function named(call: string, table: Readonly<Record<string, number>>, name: unknown, key?: string): number {
  if (typeof name === 'string' && Object.hasOwn(table, name)) return table[name] as number;
  throw invalid(call, `one of ${Object.keys(table).join(', ')}${key ? ` for "${key}"` : ''}`, name);
}

/** Throws unless the option `key` is a whole number that fits a C `int`. */
export function checkInt32(call: string, key: string, value: unknown): void {
  if (typeof value !== 'number' || (value | 0) !== value) throw invalid(call, `a whole number for "${key}"`, value);
}

/** Throws unless the option `key` is a whole number from `min` to `max`. */
export function checkWholeNumber(
  call: string,
  key: string,
  value: unknown,
  min: number,
  max?: number,
): asserts value is number {
  if (Number.isSafeInteger(value) && (value as number) >= min && (value as number) <= (max ?? Infinity)) return;
  throw invalid(call, `a whole number from ${min} ${max === undefined ? 'up' : `to ${max}`} for "${key}"`, value);
}

/** Throws unless `fn` is a function that does all its work before it returns. `remedy` is for one that does not. */
export function checkSynchronous(call: string, fn: unknown, remedy: string): void {
  if (typeof fn === 'function' && !isAsyncFunction(fn) && !isGeneratorFunction(fn)) return;
  throw invalid(call, 'a synchronous function', fn, typeof fn === 'function' && remedy);
}

/** The error for `new` on a class whose objects come from `factories`. */
export function notConstructible(type: string, factories: string): CudaError {
  return cudaError('CU_INVALID_ARGUMENT', `A ${type} is not made with \`new\`.`, `Use ${factories}.`);
}
