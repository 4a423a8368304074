// What the kernels of a map have in common: their parameters, and the work at a position.

import type { DType } from '@cu/base';
import type { ConstPointer, ParamType, Pointer, TracedKernel } from '@cu/kernel';
import { type AnyValue, libraryKernel } from '@cu/kernel/internal';
import { partType } from '../../core/dtype.ts';
import { type Element, loadElement, loadElements, storeElements } from '../element.ts';
import type { Formula } from '../formula.ts';
import { scalarElements, scalarParams } from '../scalars.ts';

/** A position, as its offset in each operand: the outputs, the inputs, and the flat index if the formula uses it. */
export type Offsets = readonly AnyValue[];

/** Gives the elements of an input at the positions that are being visited, or nothing to have them loaded one by one. */
export type Reader = (input: number) => Element[] | undefined;

/** A formula's arrays and scalars, inside a kernel. */
class MapOperands {
  readonly #formula: Formula;
  readonly #pointers: readonly ConstPointer[];
  readonly #dtypes: readonly DType[];
  readonly #scalars: readonly Element[];

  constructor(formula: Formula, params: readonly unknown[]) {
    this.#formula = formula;
    this.#dtypes = [...formula.outputs, ...formula.inputs];
    this.#pointers = params.slice(0, this.#dtypes.length) as ConstPointer[];
    this.#scalars = scalarElements(formula.scalars, params.slice(this.#dtypes.length));
  }

  /** Loads an input at a position. */
  load(input: number, at: Offsets): Element {
    return loadElement(...this.#locate(this.#formula.outputs.length + input, at));
  }

  /** Loads `count` neighbours of an input, which are aligned as a vector. */
  loadVector(input: number, at: Offsets, count: number): Element[] {
    return loadElements(...this.#locate(this.#formula.outputs.length + input, at), count);
  }

  /**
   * Computes and stores the outputs at some positions. Every load comes first, so that all are in flight at once. With
   * `isVector`, the positions are aligned neighbours in each output.
   */
  visit(positions: readonly Offsets[], read?: Reader, isVector = false): void {
    const formula = this.#formula;
    const loaded = formula.inputs.map((_, input) => read?.(input) ?? positions.map((at) => this.load(input, at)));
    const results = positions.map((at, i) =>
      formula.evaluate(
        loaded.map((elements) => elements[i] as Element),
        this.#scalars,
        formula.usesIndex ? at.at(-1)?.to('int64') : undefined,
      ),
    );
    for (const output of formula.outputs.keys()) {
      const elements = results.map((result) => result[output] as Element);
      if (isVector) storeElements(...this.#locate(output, positions[0] as Offsets), elements);
      else
        for (const [i, at] of positions.entries()) storeElements(...this.#locate(output, at), elements.slice(i, i + 1));
    }
  }

  #locate(operand: number, at: Offsets): [Pointer, DType, AnyValue] {
    return [this.#pointers[operand] as Pointer, this.#dtypes[operand] as DType, at[operand] as AnyValue];
  }
}

/** A kernel whose parameters are a formula's outputs, its inputs, its scalars, and then `more`, which `body` is given. */
export function mapKernel(
  name: string,
  formula: Formula,
  block: number,
  more: readonly ParamType[],
  body: (operands: MapOperands, params: AnyValue[]) => void,
): TracedKernel {
  const own: ParamType[] = [
    ...formula.outputs.map((dtype) => `${partType(dtype)}*` as const),
    ...formula.inputs.map((dtype) => `const ${partType(dtype)}*` as const),
    ...scalarParams(formula.scalars),
  ];
  const trace = (...params: unknown[]): void =>
    body(new MapOperands(formula, params), params.slice(own.length) as AnyValue[]);
  return libraryKernel(name, [...own, ...more], trace, { block });
}

/** `count` positions from `first` on, each one stride of every operand past the one before. */
export function stepping(first: Offsets, strides: readonly AnyValue[], count: number): Offsets[] {
  const positions = [first];
  for (let at = first; positions.length < count; positions.push(at)) {
    at = at.map((offset, operand) => offset.add(strides[operand] as AnyValue));
  }
  return positions;
}
