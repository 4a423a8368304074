// The kernel of products on tensor cores.

import type { DType } from '@cu/array';
import { convertElement, partTypes, suffixOf } from '@cu/array/internal';
import { range, type ScalarType, type TileParamType, type TracedArray, tile, type Value } from '@cu/kernel';
import { type AnyValue, TileTemplate } from '@cu/kernel/internal';
import { sumType } from '../problem/product.ts';
import { beginEpilogue, type TileEpilogue } from './epilogue.ts';
import type { Tiling } from './tiling.ts';

/** All that the kernel's code depends on, besides the layouts of its arrays. */
export interface Variant {
  readonly tiling: Tiling;
  readonly input: DType;
  readonly output: DType;
  readonly batchAxes: number;
  /** Whether the result has a first axis more, with an item for each part of the sum. */
  readonly hasParts: boolean;
}

type Count = Value<'uint32'>;

/**
 * Its parameters are c, a, b and the epilogue's operands; how many tiles a part of the sum has; and the epilogue's scalars. A batch
 * axis of length 1 is broadcast.
 */
export function tensorKernel(variant: Variant, epilogue: TileEpilogue | undefined): TileTemplate {
  const { tiling, input, output, batchAxes, hasParts } = variant;
  const { rows, columns, depth, ...options } = tiling;
  const sums = (sumType(input) === 'uint32' ? 'int32' : sumType(input)) as ScalarType;
  const operandTypes = epilogue?.formula.inputs.slice(1) ?? [];

  const body = (c: TracedArray, a: TracedArray, b: TracedArray, ...rest: unknown[]): void => {
    const operands = rest.slice(0, operandTypes.length) as TracedArray[];
    const [partSteps, ...scalars] = rest.slice(operands.length) as [Count, ...unknown[]];
    const [m, n] = c.shape.slice(-2) as [Count, Count];
    const steps = tile.count(a.shape.at(-1) as Count, depth);
    tile.forEach([...c.shape.slice(0, -2), tile.count(m, rows), tile.count(n, columns)], (...index) => {
      const [i, j] = index.slice(-2) as [Count, Count];
      const matrixOf = ({ shape }: TracedArray): Count[] =>
        index.slice(Number(hasParts), -2).map((position, axis) => position.min((shape[axis] as Count).sub(1)));
      const [ofA, ofB] = [matrixOf(a), matrixOf(b)];
      const places = operands.map((array) => ({ array, index: [...matrixOf(array), i, j] }));
      const finish = epilogue && beginEpilogue(epilogue, tiling, places, scalars);
      const first = partSteps.mul(hasParts ? (index[0] as Count) : 0);
      const sum = tile.variable(sums, [rows, columns], 0);
      range(first, first.add(partSteps).min(steps), (k) =>
        sum.addProduct(a.load([...ofA, i, k], [rows, depth]), b.load([...ofB, k, j], [depth, columns]), { tf32: true }),
      );
      c.store(index, finish ? finish(sum) : sum.map((each) => convertElement(each as AnyValue, output) as AnyValue));
    });
  };

  const axes = '[]'.repeat(batchAxes + 2);
  const types = [
    `${output}${axes}${hasParts ? '[]' : ''}`,
    ...[input, input, ...operandTypes].map((dtype) => `const ${dtype}${axes}`),
    'uint32',
    ...partTypes(epilogue?.formula.scalars ?? []),
  ];
  const name = epilogue?.name ?? `matmul_${suffixOf(input)}`;
  return new TileTemplate(name, types as TileParamType[], body, options, false);
}
