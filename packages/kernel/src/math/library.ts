/// <reference path="./ptx.d.ts" />
// Calls into functions.ptx. A kernel is given only the functions and tables that it reaches.

import { callFunction } from '../call.ts';
import { type Trace, tracing } from '../trace.ts';
import type { ScalarType } from '../types.ts';
import type { Value } from '../value.ts';
import source from './functions.ptx';

/** A table on one line, or a function up to its closing brace. A mere declaration has a semicolon before any brace. */
const definitionPattern = /^(?:\.visible )?(\.global [^[]* (__\w+)\[.*|\.func[^{;]*? (__\w+)\([^{;]*\{[\s\S]*?^\})/gm;

let definitions: Map<string, string> | undefined;

/** Calls the function `name` that takes the type of its first argument. */
export function callLibrary<T extends ScalarType>(name: string, type: T, ...args: [Value, ...Value[]]): Value<T> {
  const callee = `__${name}_${args[0].type}`;
  include(tracing(name), callee);
  return callFunction(`$${callee}`, type, args);
}

/** Adds a definition after those that it refers to. Each name gets a dollar sign, which no kernel's name has. */
function include(trace: Trace, name: string): void {
  definitions ??= new Map(
    Array.from(source.matchAll(definitionPattern), ([, text, table, fn]) => [table ?? fn, text] as [string, string]),
  );
  const text = definitions.get(name);
  if (text === undefined || trace.prelude.has(name)) return;
  const renamed = text.replace(/(?<![\w$])__\w+/g, (other) => {
    if (other !== name) include(trace, other);
    return `$${other}`;
  });
  trace.prelude.set(name, renamed);
}
