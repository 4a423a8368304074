import type * as cu from '@cu/array';
import { type Input, makeInput, scaleInput } from './input.ts';

/** What a case returns: its new arrays. The inputs that it writes are marked as such, and are not returned. */
// biome-ignore lint/suspicious/noConfusingVoidType: a function with no `return` is not one that returns `undefined`.
export type Returned = cu.NDArray | readonly cu.NDArray[] | void;

/** One piece of work on arrays. The peers have theirs under the same name, and are sent the description of its inputs. */
export interface Case {
  readonly name: string;
  /** How far a peer's results may be from ours, as a fraction of their norm. */
  readonly tolerance: number;
  /** Each long axis has its full length to the power of `scale`, so 1 is the full size. */
  describeInputs(scale: number): Input[];
  /** Makes those inputs, in the current context. */
  makeInputs(scale: number): cu.NDArray[];
  run(...inputs: cu.NDArray[]): Returned;
}

/** A function of the arrays that `Inputs` describes. */
export type Body<Inputs extends readonly Input[]> = (
  ...arrays: { [I in keyof Inputs]: cu.NDArray<Inputs[I]['dtype']> }
) => Returned;

/** The tolerance of a case in which the peers get other values, such as random ones. Only sizes and dtypes are compared. */
export const anyValues = Number.POSITIVE_INFINITY;

/** Makes a case. Its tolerance is wide for halves, which we round after each operation and compilers only at the end. */
export function defineCase<const Inputs extends readonly Input[]>(
  name: string,
  inputs: Inputs,
  run: Body<Inputs>,
  tolerance = inputs.some(({ dtype }) => dtype.endsWith('float16')) ? 3e-2 : 1e-3,
): Case {
  const describeInputs = (scale: number): Input[] => inputs.map((input) => scaleInput(input, scale));
  const makeInputs = (scale: number): cu.NDArray[] => describeInputs(scale).map(makeInput);
  return { name, tolerance, describeInputs, makeInputs, run: run as unknown as Case['run'] };
}

/** The arrays that a case returned. */
export function arraysOf(returned: Returned): readonly cu.NDArray[] {
  return Array.isArray(returned) ? returned : returned ? [returned as cu.NDArray] : [];
}
