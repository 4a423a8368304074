/// <reference path="./ptx.d.ts" />
// Calls into functions.ptx. A kernel is given only the functions and tables that it reaches.

import { emitCall } from '../emit/call.ts';
import type { Register } from '../emit/instruction.ts';
import { type Trace, tracing } from '../emit/trace.ts';
import type { ScalarType } from '../emit/types.ts';
import definitions from './functions.ptx';

/** Calls the function `name` that takes the type of its first argument. */
export function callLibrary<T extends ScalarType>(
  name: string,
  type: T,
  ...args: [Register, ...Register[]]
): Register<T> {
  const callee = `$__${name}_${args[0].type}`;
  include(tracing(name), callee);
  return emitCall(callee, type, args);
}

/** Adds a definition after those that it refers to. */
function include(trace: Trace, name: string): void {
  const definition = definitions[name];
  if (!definition || trace.prelude.has(name)) return;
  for (const reference of definition.references) include(trace, reference);
  trace.prelude.set(name, definition.text);
}
