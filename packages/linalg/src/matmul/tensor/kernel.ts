// The kernel of products on tensor cores.

import type { DType } from '@cu/array';
import { convertElement, suffixOf } from '@cu/array/internal';
import { range, type ScalarType, type TileParamType, type TracedArray, tile, type Value } from '@cu/kernel';
import { type AnyValue, TileTemplate } from '@cu/kernel/internal';
import { sumType } from '../product.ts';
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

/** Its parameters are c, a and b, and how many tiles a part of the sum has. A factor's batch axis of length 1 is broadcast. */
export function tensorKernel({ tiling, input, output, batchAxes, hasParts }: Variant): TileTemplate {
  const { rows, columns, depth, ...options } = tiling;
  const sums = (sumType(input) === 'uint32' ? 'int32' : sumType(input)) as ScalarType;

  const body = (c: TracedArray, a: TracedArray, b: TracedArray, partSteps: Count): void => {
    const [m, n] = c.shape.slice(-2) as [Count, Count];
    const steps = tile.count(a.shape.at(-1) as Count, depth);
    tile.forEach([...c.shape.slice(0, -2), tile.count(m, rows), tile.count(n, columns)], (...index) => {
      const [i, j] = index.slice(-2) as [Count, Count];
      const [ofA, ofB] = [a, b].map(({ shape }) =>
        index.slice(Number(hasParts), -2).map((position, axis) => position.min((shape[axis] as Count).sub(1))),
      ) as [Count[], Count[]];
      const first = partSteps.mul(hasParts ? (index[0] as Count) : 0);
      const sum = tile.variable(sums, [rows, columns], 0);
      range(first, first.add(partSteps).min(steps), (k) =>
        sum.addProduct(a.load([...ofA, i, k], [rows, depth]), b.load([...ofB, k, j], [depth, columns]), { tf32: true }),
      );
      c.store(
        index,
        sum.map((each) => convertElement(each as AnyValue, output) as AnyValue),
      );
    });
  };

  const axes = '[]'.repeat(batchAxes + 2);
  const types = [`${output}${axes}${hasParts ? '[]' : ''}`, `const ${input}${axes}`, `const ${input}${axes}`, 'uint32'];
  return new TileTemplate(`matmul_${suffixOf(input)}`, types as TileParamType[], body, options, false);
}
