// What the kernels of a map have in common: their parameters, the work at a position, and the loop nest that they go through.

import { type DType, dtypes } from '@cu/base';
import type { ConstPointer, ParamType, Pointer, TracedKernel } from '@cu/kernel';
import { type AnyValue, libraryKernel } from '@cu/kernel/internal';
import { partType } from '../../core/dtype.ts';
import { broadcastStrides, collapseAxes, contiguousStrides, type Shape } from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';
import type { LaunchSize } from '../addressing.ts';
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

/** One operand of a loop nest. */
export interface MapOperand {
  readonly strides: readonly number[];
  /** The size of an element, or 0 for the flat index, which is an operand without memory. */
  readonly bytes: number;
  /** How many bytes past a multiple of 16 its first element is. */
  readonly misalignment: number;
}

/** At least one axis, in the order of the first output's memory. The operands are in the order of `Offsets`. */
export interface MapLoopNest {
  readonly shape: Shape;
  readonly operands: readonly MapOperand[];
}

/** A kernel for a loop nest, and its launch. The arrays and the scalars come before `args`. */
export interface MapLaunch {
  /** All that the kernel's code depends on. */
  readonly key: string;
  trace(): TracedKernel;
  readonly size: LaunchSize;
  readonly args: readonly unknown[];
}

/** The loop nest over `arrays`, which are a formula's outputs and then its inputs. */
export function mapLoopNestOf(formula: Formula, arrays: readonly NDArray[]): MapLoopNest {
  const { shape, strides: leading } = arrays[0] as NDArray;
  const stridesOfEach = arrays.map((x) => broadcastStrides(x, shape));
  if (formula.usesIndex) stridesOfEach.push(contiguousStrides(shape));
  const axes = [...shape.keys()].sort((a, b) => Math.abs(leading[b] as number) - Math.abs(leading[a] as number));
  const collapsed = collapseAxes(shape, stridesOfEach, axes);
  const isPoint = collapsed.shape.length === 0;
  const operands = collapsed.strides.map((strides, operand): MapOperand => {
    const x = arrays[operand];
    return {
      strides: isPoint ? [0] : strides,
      bytes: x ? dtypes[x.dtype].bytes : 0,
      misalignment: x ? x.misalignment : 0,
    };
  });
  return { shape: isPoint ? [1] : collapsed.shape, operands };
}
