// Calls of device functions that are given as PTX.

import { bitsOf, emit, type Register, statement } from './instruction.ts';
import { tracing } from './trace.ts';
import type { ScalarType } from './types.ts';

/**
 * Calls the function `name`, whose arguments and result have 32 or 64 bits. `prelude` is the PTX that it needs, in
 * order. A piece that the kernel has already is not repeated.
 */
export function emitCall<T extends ScalarType>(
  name: string,
  type: T,
  args: readonly Register[],
  prelude: readonly string[] = [],
): Register<T> {
  const trace = tracing(name);
  for (const text of prelude) trace.prelude.set(text, text);
  const params = args.map((_, index) => `$argument${index}`);
  return trace.enclose(() => {
    for (const [index, arg] of args.entries()) {
      statement(`.param .${bitsOf(arg.type)} ${params[index]}`);
      statement(`st.param.${bitsOf(arg.type)}`, `[${params[index]}]`, arg);
    }
    statement(`.param .${bitsOf(type)} $result`);
    statement('call', '($result)', name, `(${params.join(', ')})`);
    return emit(type, `ld.param.${bitsOf(type)}`, '[$result]');
  });
}
