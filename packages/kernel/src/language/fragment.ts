// A function that is traced once, and then spliced into any number of kernels.

import { registerOf } from '../emit/instruction.ts';
import { withoutLineInfo } from '../emit/line-info.ts';
import { asElementFunction, Trace, tracing } from '../emit/trace.ts';
import type { ScalarType } from '../emit/types.ts';
import { type AnyValue, Value, valueFrom } from './value.ts';
import { fresh } from './words.ts';

/** The code of a function of values. Using it does not call the function, so it never sees what has changed since. */
export class Fragment {
  readonly #trace: Trace;
  #params: readonly Value[] = [];
  #results: readonly Value[] = [];
  /** All that it does, as text. Two tracings of a function give the same text unless something has changed. */
  readonly text: string;

  /** Calls `fn` with values of these types. It may not end the thread, which belongs to the kernel around it. */
  constructor(name: string, types: readonly ScalarType[], fn: (params: AnyValue[]) => readonly Value[]) {
    this.#trace = new Trace(name);
    this.#trace.run(() => {
      this.#params = types.flatMap((type) => fresh(type, 1));
      // Copies, so that no result is a variable, or an argument that the caller goes on to set.
      this.#results = asElementFunction(() => fn([...this.#params])).map((result) => result.to(result.type));
    });
    const { steps, needs } = this.#trace;
    const statements = [needs.arch, ...steps].map((arch) => withoutLineInfo(this.#trace.statements(arch)));
    this.text = [...statements, ...this.#results.map(({ type, register }) => `${type} ${register}`)].join('\n');
  }

  /** Adds its code to the kernel that is being traced, and returns its results for `args`. */
  inline(args: readonly Value[]): AnyValue[] {
    const { name } = this.#trace;
    const trace = tracing(name);
    const bindings = this.#params.map(
      ({ type, register }, index) => [register, registerOf(name, valueFrom(name, type, args[index]))] as const,
    );
    const rename = trace.splice(this.#trace, bindings);
    return this.#results.map(({ type, register }) => new Value(type, rename(register), trace.scope));
  }
}
