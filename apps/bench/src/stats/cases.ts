// Scatters, statistics, searches and sampling. peers/stats.py has a row for each part of a name before its colon.

import * as cu from '@cu/array';
import { anyValues, type Case, defineCase as row } from '../cases/case.ts';
import { bf16, f32, f64, i32, i64, indices, normal, prepared } from '../cases/input.ts';

const [small, large, huge] = [10_000, 2 ** 25, 10 ** 8];

const rng = cu.random(1);

type Indices = cu.NDArray<'int64'>;

function histogram(x: cu.NDArray): cu.NDArray {
  const { counts, edges } = x.histogram({ bins: 256, range: [-1, 1] });
  edges.dispose();
  return counts;
}

function groupedMean(like: cu.NDArray, groups: Indices, values: cu.NDArray): cu.NDArray {
  return cu.scope(() => {
    const sums = cu.zerosLike(like).put(groups, values, { combine: 'add' });
    return sums.div(groups.bincount(like.size).maximum(1).astype('float32'));
  });
}

const scatter = (options: cu.PutOptions) => (x: cu.NDArray, where: Indices, values: cu.NDArray) =>
  x.copy().put(where, values, options);
const putAlongAxis = (x: cu.NDArray, where: Indices, values: cu.NDArray) => x.copy().putAlongAxis(where, values);
const medians = (x: cu.NDArray) => x.median({ axis: -1 });
const unique = (options: cu.UniqueOptions) => (x: cu.NDArray) => Object.values(x.uniqueSync(options)) as cu.NDArray[];

function rowsOf(size: string, count: number, length: number): Case[] {
  const [rows, taken] = [Math.ceil(count / 256), Math.ceil(count / 1024)];
  const ofRows = [f32([rows, 256]), indices(taken, rows), f32([taken, 256])] as const;
  const alongRows = [f32([rows, 256]), indices([rows, 64], 256), f32([rows, 64])] as const;
  const ofElements = [f32(length), indices(count, length), f32(count)] as const;
  const sorted = prepared('sorted', f32(length));
  return [
    row(`put rows: ${size}`, ofRows, scatter({ axis: 0 }), anyValues),
    row(`putAlongAxis: ${size}`, alongRows, putAlongAxis, anyValues),
    row(`add rows: ${size}`, ofRows, scatter({ axis: 0, combine: 'add' })),
    row(`scatter add: ${size}`, ofElements, scatter({ combine: 'add' })),
    row(`scatter min: ${size}`, ofElements, scatter({ combine: 'min' })),
    row(`scatter max: ${size}`, ofElements, scatter({ combine: 'max' })),
    row(`bincount: ${size}`, [f32(length), indices(count, length)], (like, x) => x.bincount(like.size)),
    row(`quantile: ${size}`, [normal('float32', [Math.min(count, 2 ** 24)])], (x) => x.quantile([0.05, 0.25, 0.95])),
    row(`searchSorted: ${size}`, [sorted, f32(count)], (table, x) => table.searchSorted(x)),
    row(`isIn: ${size}`, [i32(count, 0, 4 * length), i32(length, 0, 4 * length)], (x, members) => x.isIn(members)),
    row(`interp: ${size}`, [f64(count), prepared('sorted', f64(length)), f64(length)], (x, xp, fp) => x.interp(xp, fp)),
    row(`unique with all: ${size}`, [i64(count, 0, length)], unique({ counts: true, inverse: true })),
    row(`permutation: ${size}`, [f32(count)], (like) => rng.permutation(like.size), anyValues),
    row(
      `choice: ${size}`,
      [f32(length, 0, 1), f32(count)],
      (weights, like) => rng.choice(weights.size, like.size, { weights }),
      anyValues,
    ),
    row(
      `choice without replacement: ${size}`,
      [f32(count)],
      (like) => rng.choice(like.size, like.size >> 2, { replace: false }),
      anyValues,
    ),
    row(`sobol: ${size}`, [f32(count / 16)], (like) => cu.sobol([like.size, 16], 'float32')),
  ];
}

/** Every case. */
export const statistics: readonly Case[] = [
  row('histogram: small', [f32(small)], histogram),
  row('histogram: 10^8', [f32(huge)], histogram),
  row('histogram: 10^8 in one bin', [f32(huge, 0.5, 0.5)], histogram),
  row('bincount: 10^8 in 256', [f32(256), indices(huge, 256)], (like, x) => x.bincount(like.size)),
  row('grouped mean: small', [f32(16), indices(small, 16), f32(small)], groupedMean),
  row('grouped mean: 16 groups', [f32(16), indices(large, 16), f32(large)], groupedMean),
  row('grouped mean: 1,000 groups', [f32(1000), indices(large, 1000), f32(large)], groupedMean),
  row('grouped mean: 2^20 groups', [f32(2 ** 20), indices(large, 2 ** 20), f32(large)], groupedMean),
  // Of an even count, PyTorch gives the lower of the middle two.
  row('median: small', [f32(small + 1)], medians),
  row('median: 10^8', [f32(huge + 1)], medians),
  row('median: short rows', [f32([2 ** 15, 1025])], medians),
  row('median: long rows', [f32([2 ** 10, 32_769])], medians),
  row('unique: small', [i32(small)], unique({})),
  row('unique: 10^8', [i32(huge)], unique({})),
  row('categorical: one row', [bf16([1, 128_256], -8, 8)], (x) => rng.categorical(x, { temperature: 0.7 }), anyValues),
  row(
    'categorical: 256 rows',
    [bf16([256, 128_256], -8, 8)],
    (x) => rng.categorical(x, { temperature: 0.7 }),
    anyValues,
  ),
  ...rowsOf('small', small, 100),
  ...rowsOf('large', large, 2 ** 20),
];
