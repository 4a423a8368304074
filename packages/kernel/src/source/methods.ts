// Reads a call of a method, by what its receiver might be.

import { type Abstract, only, union, unknown, unmarked } from './abstract.ts';
import { listMethod } from './builtins.ts';
import { callUnknown } from './escape.ts';
import { type Key, readProperty } from './heap.ts';
import { kernelMethod } from './kernel-api.ts';
import type { Call } from './reading.ts';

/** `object[key](...)` */
export function callMethod(object: Abstract, key: Key, call: Call): Abstract {
  const { args, more = [], scope } = call;
  if (only('traced', object).length > 0) scope.reading.mistakes.use(object);
  const results = unmarked(object).map((atom): Abstract => {
    if (atom.kind === 'traced') return kernelMethod(atom, key, call) ?? callUnknown([[atom], ...args, more], scope);
    if (atom.kind === 'literal' && typeof atom.value !== 'string') return [];
    if (atom.kind === 'literal' || atom.kind === 'computed') return callUnknown(args, scope);
    if (key === 'call' && (atom.kind === 'closure' || (atom.kind === 'compound' && typeof atom.real === 'function'))) {
      return scope.reading.call([atom], args.slice(1), scope, { ...call, self: args[0] });
    }
    if (atom.kind !== 'compound') return callUnknown([[atom], ...args, more], scope);
    if (atom.isList) return listMethod(atom, key, call) ?? callUnknown([[atom], ...args, more], scope);
    const method = key?.startsWith('#') ? [unknown] : readProperty([atom], key, scope);
    return scope.reading.call(method, args, scope, { ...call, self: [atom] });
  });
  return union(...results);
}
