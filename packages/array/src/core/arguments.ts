// JavaScript drops the arguments that a function has no parameter for, so `x.flip(0, 1)` would flip one axis.

import { isAsyncFunction } from 'node:util/types';
import { cudaError, show } from '@cu/base';

/** Throws if `extra`, the arguments past a call's last parameter, has anything but `undefined`. */
export function checkNoExtra(call: string, extra: readonly unknown[]): void {
  if (extra.length === 0) return;
  const index = extra.findIndex((value) => value !== undefined);
  if (index < 0) return;
  throw cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} was given too many arguments: it has no parameter for ${show(extra[index])}.`,
    'Give several axes, lengths or arrays as one list, as in x.flip([0, 1]), and all options in one object.',
  );
}

/** As `checkNoExtra`, for a function of one parameter. It lets `list.map(fn)` pass the index and the list too. */
export function checkOneArgument(call: string, first: unknown, extra: readonly unknown[]): void {
  const [index, list] = extra;
  if (typeof index !== 'number' || !Array.isArray(list) || list[index] !== first) checkNoExtra(call, extra);
}

type Method = (this: unknown, ...args: unknown[]) => unknown;

/** A method that refuses more arguments than `method.length`, so `method` must have no default or rest parameters. */
export function withoutExtraArguments(call: string, method: Method): Method {
  const { length, name } = method;
  const isAsync = isAsyncFunction(method);
  function checked(this: unknown, ...args: unknown[]): unknown {
    try {
      if (args.length > length) checkNoExtra(call, args.slice(length));
    } catch (error) {
      if (isAsync) return Promise.reject(error);
      throw error;
    }
    return method.apply(this, args);
  }
  return Object.defineProperties(checked, { name: { value: name }, length: { value: length } });
}

/** Whether it is an object literal, of any realm, as options and named results are. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
