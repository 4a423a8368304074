// The one kernel of all reductions. A thread folds its share of the elements, the lanes of a block combine what they
// have, and the first of them writes that. Blocks never communicate, so there is no state between launches.

import type { DType } from '@cu/base';
import {
  blockDim,
  blockIdx,
  constant,
  loopWhile,
  type ParamType,
  type Pointer,
  range,
  type TracedKernel,
  threadIdx,
  type Value,
  variable,
  when,
} from '@cu/kernel';
import { type AnyValue, libraryKernel } from '@cu/kernel/internal';
import { partType } from '../../core/dtype.ts';
import type { Addressing } from '../addressing.ts';
import { convertElement, type Element, elementVariable, type VectorAccess } from '../element.ts';
import type { Formula } from '../formula.ts';
import { scalarElements, scalarParams } from '../scalars.ts';
import { combineLanes, setElements } from './lanes.ts';
import { keyOf, type Reducer, type Stage } from './reducer.ts';
import { VectorCursor } from './vectors.ts';

/** All that a kernel's code depends on. */
export interface ReduceKernelSpec {
  /** Its first outputs are stored, and the reducers take the others in turn. */
  readonly formula: Formula;
  readonly storedCount: number;
  readonly reducers: readonly Reducer[];
  readonly isAlongRows: boolean;
  readonly vectorLength: number;
  readonly batchLength: number;
  /** One for each operand of the loop: the inputs, the stored outputs, the formula's index and the reducers' if used, and the results. */
  readonly accesses: readonly VectorAccess[];
  readonly kept: Addressing;
  /** Unlike `kept`, it has no strides for the results. */
  readonly reduced: Addressing;
}

/** The sizes that a launch is given, in the order of their parameters. */
export const sizeNames = [
  'width',
  'depth',
  'splitLength',
  'tailLength',
  'splitStride',
  'innerBits',
  'laneBits',
] as const;

type Sizes = Record<(typeof sizeNames)[number], AnyValue>;
type State = readonly Element[];

/** Specs with the same key have the same kernel. */
export function keyOfSpec(spec: ReduceKernelSpec): string {
  const { formula, storedCount, reducers, isAlongRows, vectorLength, batchLength, accesses, kept, reduced } = spec;
  const sizes = [storedCount, isAlongRows, vectorLength, batchLength, kept.key, reduced.key];
  return `reduce ${sizes} ${accesses} ${reducers.map(keyOf).join(';')} ${formula.key}`;
}

/** Its arguments are: the arrays, the formula's scalars, the reducers' parameters, the sizes, steps and addressings. */
export function reductionKernel(spec: ReduceKernelSpec): TracedKernel {
  const { formula, storedCount, reducers, accesses, kept, reduced } = spec;
  const written = [...formula.outputs.slice(0, storedCount), ...reducers.flatMap(({ outputs }) => outputs)];
  const groups: ParamType[][] = [
    [
      ...formula.inputs.map((dtype) => `const ${partType(dtype)}*` as const),
      ...written.map((dtype) => `${partType(dtype)}*` as const),
    ],
    scalarParams(formula.scalars),
    reducers.map(() => 'float64'),
    sizeNames.map((name) => (name.endsWith('Bits') ? 'uint32' : kept.indexType)),
    accesses.map(() => kept.offsetType),
    kept.params,
    reduced.params,
  ];
  return libraryKernel('reduce', groups.flat(), (...params) => {
    const given = groups.map(({ length }) => params.splice(0, length));
    new Tracer(spec, [...formula.inputs, ...written], given as unknown as Given).trace();
  });
}

type Given = [
  pointers: Pointer[],
  scalars: AnyValue[],
  parameters: Value<'float64'>[],
  sizes: AnyValue[],
  steps: AnyValue[],
  kept: AnyValue[],
  reduced: AnyValue[],
];

class Tracer {
  readonly #spec: ReduceKernelSpec;
  readonly #scalars: Element[];
  readonly #parameters: Value<'float64'>[];
  readonly #sizes: Sizes;
  readonly #reducedParams: AnyValue[];
  /** The thread's position along the kept axes, and among the lanes that share it. */
  readonly #position: AnyValue;
  readonly #lane: AnyValue;
  /** At that position, for each operand of the loop. */
  readonly #cursors: VectorCursor[];
  readonly #results: VectorCursor[];
  /** The fields of all reducers, for each result that the thread works on. */
  readonly #totals: State[];

  constructor(spec: ReduceKernelSpec, dtypes: readonly DType[], given: Given) {
    const { formula, reducers, accesses, isAlongRows, vectorLength, kept } = spec;
    const [pointers, scalars, parameters, sizes, steps, keptParams, reducedParams] = given;
    this.#spec = spec;
    this.#scalars = scalarElements(formula.scalars, scalars);
    this.#parameters = parameters;
    this.#sizes = Object.fromEntries(sizeNames.map((name, index) => [name, sizes[index]])) as Sizes;
    this.#reducedParams = reducedParams;

    const { innerBits, laneBits } = this.#sizes;
    const [thread, lanes] = [threadIdx.x, constant('uint32', 1).shl(laneBits)];
    const outer = thread.shr(innerBits);
    const inTile = thread.sub(outer.sub(outer.shr(laneBits)).shl(innerBits));
    const type = kept.indexType;
    this.#lane = outer.and(lanes.sub(1)).to(type);
    this.#position = blockIdx.x.to(type).mulAdd(blockDim.x.shr(laneBits).to(type), inTile.to(type));

    const resultCount = reducers.flatMap(({ outputs }) => outputs).length;
    const memories: ({ pointer: Pointer; dtype: DType } | undefined)[] = pointers.map((pointer, index) => ({
      pointer,
      dtype: dtypes[index] as DType,
    }));
    memories.splice(-resultCount, 0, ...Array(accesses.length - pointers.length));
    this.#cursors = kept
      .offsets(keptParams, this.#position)
      .map(
        (offset, operand) =>
          new VectorCursor(memories[operand], accesses[operand] as VectorAccess, steps[operand] as AnyValue, offset),
      );
    this.#results = this.#cursors.splice(-resultCount);
    this.#totals = Array.from({ length: isAlongRows ? 1 : vectorLength }, () =>
      reducers.flatMap(({ fold }) => fold.identity().map(elementVariable)),
    );
  }

  trace(): void {
    const { width, innerBits, laneBits } = this.#sizes;
    const hasWork = this.#position.lt(width);
    when(hasWork, () => this.#foldShare());
    combineLanes(this.#totals.flat(), innerBits, innerBits.add(laneBits), (a, b) => {
      const [left, right] = [[...a], [...b]];
      return this.#totals.flatMap(({ length }) => this.#combine(left.splice(0, length), right.splice(0, length)));
    });
    when(hasWork.and(this.#lane.eq(0)), () => this.#writeResults());
  }

  #foldShare(): void {
    const { isAlongRows, vectorLength, batchLength, reduced } = this.#spec;
    const { depth, splitLength, tailLength, laneBits } = this.#sizes;
    const type = reduced.indexType;
    const lanes: AnyValue = constant(type, 1).shl(laneBits);
    const start: AnyValue = blockIdx.y.to(type).mul(splitLength);
    const end = start.add(splitLength).min(depth);
    const next = variable(type, start.add(this.#lane));
    for (const count of new Set([batchLength, 1])) {
      const ahead = (index: number): AnyValue => (index === 0 ? next : lanes.mulAdd(index, next));
      loopWhile(
        () => ahead(count - 1).lt(end),
        () => {
          const vectors = Array.from({ length: count }, (_, index) => this.#cursorsAt(ahead(index)));
          this.#fold(vectors, vectorLength);
          next.set(ahead(count));
        },
      );
    }
    if (!isAlongRows || vectorLength === 1) return;
    when(end.eq(depth), () =>
      range(this.#lane, tailLength, lanes, (index) => {
        this.#fold([this.#cursorsAt(depth).map((cursor) => cursor.within(index))], 1);
      }),
    );
  }

  #cursorsAt(position: AnyValue): VectorCursor[] {
    const offsets = this.#spec.reduced.offsets(this.#reducedParams, position);
    return this.#cursors.map((cursor, operand) => cursor.moved(offsets[operand] as AnyValue));
  }

  /** Loads vectors, all before any is used, and adds them to the totals. */
  #fold(vectors: readonly (readonly VectorCursor[])[], length: number): void {
    const { formula, storedCount, isAlongRows } = this.#spec;
    const inputCount = formula.inputs.length;
    const loaded = vectors.map((cursors) => cursors.slice(0, inputCount).map((cursor) => cursor.load(length)));
    const states = vectors.map((cursors, vector) => {
      const indices = cursors.slice(inputCount + storedCount).map((cursor) => cursor.indices(length));
      const outputs = Array.from({ length }, (_, at) =>
        formula.evaluate(column(loaded[vector] as Element[][], at), this.#scalars, indices[0]?.[at]),
      );
      for (let output = 0; output < storedCount; output++) cursors[inputCount + output]?.store(column(outputs, output));
      return outputs.map((elements, at) => this.#start(elements.slice(storedCount), indices.at(-1)?.[at]));
    });
    for (const [at, total] of this.#totals.entries()) {
      setElements(total, this.#combine(total, this.#tree(isAlongRows ? states.flat() : column(states, at))));
    }
  }

  #start(elements: Element[], index: Value<'int64'> | undefined): State {
    return this.#spec.reducers.flatMap(({ inputs, start, fold }, which) =>
      this.#stage(start, which, elements.splice(0, inputs.length), fold.fields, index),
    );
  }

  #combine(a: State, b: State, size?: number): Element[] {
    const [left, right] = [[...a], [...b]];
    return this.#spec.reducers.flatMap(({ start, fold }) =>
      fold.combine(left.splice(0, fold.fields.length), right.splice(0, fold.fields.length), start && size),
    );
  }

  #tree(states: readonly State[]): State {
    if (states.length === 1) return states[0] as State;
    const half = states.length / 2;
    return this.#combine(this.#tree(states.slice(0, half)), this.#tree(states.slice(half)), half);
  }

  #writeResults(): void {
    const { reducers, kept } = this.#spec;
    const results = this.#totals.map(([...fields]) =>
      reducers.flatMap(({ fold, finish, outputs }, which) =>
        this.#stage(finish, which, fields.splice(0, fold.fields.length), outputs),
      ),
    );
    const split = blockIdx.y.to(kept.indexType).mul(this.#sizes.splitStride).to(kept.offsetType);
    for (const [index, cursor] of this.#results.entries()) cursor.moved(split).store(column(results, index));
  }

  #stage(stage: Stage | undefined, which: number, given: State, due: readonly DType[], index?: Value<'int64'>): State {
    const elements = stage?.evaluate(given, this.#parameters[which] as Value<'float64'>, index) ?? given;
    return elements.map((element, at) => convertElement(element, due[at] as DType));
  }
}

function column<T>(rows: readonly (readonly T[])[], index: number): T[] {
  return rows.map((row) => row[index] as T);
}
