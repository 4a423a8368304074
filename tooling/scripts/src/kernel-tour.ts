// Launches every family of the kernels in @cu/array and @cu/linalg, for compute-sanitizer to watch. The suites check their
// results. Sizes are odd, so that last tiles are ragged, and just large enough to need several blocks or passes.
// An argument keeps it to the groups whose names contain that.

import * as cu from '@cu/array';
import { readCommandLine, refuse } from '@cu/command-line';
import { Device, Graph } from '@cu/context';
import * as linalg from '@cu/linalg';
import { attention, fft, irfft, matmul, rfft } from '@cu/linalg';
import { withArchitecture, withOverrides } from '@cu/linalg/internal';
import { fromCoordinates } from '@cu/sparse';

const usage = `Usage: node tooling/scripts/dist/kernel-tour.js [TEXT]

Launches every family of the library's kernels, or the groups whose names contain the text.`;
const {
  positionals: [wanted = ''],
} = readCommandLine(usage, { allowPositionals: true });

const generator = cu.random(1);
const floats = (...shape: number[]) => generator.uniform(shape, 'float32');
const indices = (high: number, ...shape: number[]) => generator.integers(shape, 'int64', { high });
const halves = (...shape: number[]) => generator.uniform(shape, 'float16');
const kernels = { engine: 'kernels' } as const;
const solvers = (a: cu.NDArray) => {
  const definite = a.add(cu.eye(a.shape.at(-1) as number, a.dtype).mul(99));
  return [linalg.inv(definite), linalg.cholesky(definite), linalg.eigh(a), linalg.svd(a)];
};

const tour: Record<string, () => unknown> = {
  'map of vectors': () => floats(5003).mul(2).astype('float16'),
  'map of elements': () => floats(7, 33).flip(1).add(cu.arange(33)),
  'map of tiles': () => floats(67, 131).transpose().add(floats(131, 67)),
  'map with several results': () => floats(1031).mul(9).modf(),
  'map down rows': () => floats(1031, 1, 5).sub(floats(1028, 5)).square().sum({ axis: 2 }),
  'map across rows': () => floats(2049, 1025).div(floats(1025)),
  'map in place': () => {
    const x = floats(35, 67);
    x.slice([1, -1], [1, -1]).assign(x.slice([2], [1, -1]).add(x.slice([1, -1], [0, -2])));
  },
  'map of ranges': () => cu.linspace(0, 1, 37).add(cu.eye(37)),
  'checked exponent': () => indices(9, 1031).pow(indices(5, 1031)),

  'reduction in passes': () => floats(40_003).sum(),
  'reduction along rows': () => floats(37, 301).argmax({ axis: 1 }),
  'reduction down columns': () => floats(1301, 37).var({ axis: 0 }),
  'map into a reduction': () => floats(1031).mul(floats(1031)).sin().sum(),
  'reductions in one pass': () => {
    const x = floats(40_003);
    return [x.min(), x.square().sum(), x.neg()];
  },
  'short reduction inside another': () =>
    floats(613, 1, 3).sub(floats(7, 3)).square().sum({ axis: 2 }).argmin({ axis: 1 }),

  'short rows': () => floats(131, 13).softmax({ axis: 1 }),
  'rows in registers': () => floats(5, 1031).softmax({ axis: 1 }),
  'long rows': () => floats(2, 30_011).softmax({ axis: 1 }),
  'rows in shared memory': () => floats(129, 32_771).softmax({ axis: 1 }),
  'a row that blocks share': () => floats(40_003).softmax(),
  'columns, centred': () => {
    const x = floats(301, 37);
    return x.sub(x.mean({ axis: 0 }));
  },

  'scan that looks back': () => floats(20_011).cumsum(),
  'scan of short rows': () => indices(9, 67, 13).cumsum({ axis: 1 }),
  'scan down columns': () => floats(301, 37).cumprod({ axis: 0 }),

  'merge sort': () => floats(3, 1031).argsort(),
  'radix sort': () => floats(9001).sort(),
  'radix sort with indices': () => indices(99, 2, 7001).astype('uint8').argsort(),
  topk: () => floats(2, 9001).topk(5),

  take: () => floats(37, 67).take(indices(37, 45), { axis: 0 }),
  'take into a reduction': () => floats(37, 67).exp().take(indices(37, 45), { axis: 0 }).sum({ axis: 1 }),
  put: () => floats(1031).put(indices(1031, 2003), floats(2003)),
  'put of one value': () => floats(1031).put(indices(1031, 2003), 1),
  'put along an axis': () =>
    [37, 1031].map((rows) => floats(rows, 7).put(indices(rows, 45), floats(45, 7), { axis: 0 })),
  'put in order': () => [
    floats(37, 67).putAlongAxis(indices(67, 37, 45), floats(37, 45)),
    [5, 45].map((count) => floats(37, 67).put(indices(37, count), floats(count, 67), { axis: 0 })),
  ],
  scatter: () =>
    [37, 5003, 100_003].flatMap((groups) =>
      (['add', 'min'] as const).map((combine) => floats(groups).put(indices(groups, 4999), floats(4999), { combine })),
    ),
  bincount: () => [37, 100_003].map((length) => indices(length, 17_001).bincount(length)),
  histogram: () => [
    floats(9001).histogram({ bins: 37 }),
    floats(1031).histogram({ bins: [0, 0.3, 1], weights: floats(1031) }),
  ],
  quantile: () => [floats(2, 9001).median({ axis: 1 }), floats(37, 67).quantile([0.1, 0.9], { axis: 0 })],
  'searches in a table': () => [
    floats(301).sort().searchSorted(floats(1031)),
    indices(99, 1031).isIn(indices(99, 37)),
    floats(1031).interp(floats(37).sort(), floats(37)),
  ],
  unique: () => indices(99, 3001).unique({ counts: true, inverse: true, index: true }),
  select: () => floats(3001).select(floats(3001).lt(0.5)),
  nonzero: () => floats(37, 67).lt(0.5).nonzero(),
  concatenate: () => cu.concatenate([floats(5, 33), floats(5, 7)], { axis: 1 }),
  'concatenate into a reduction': () =>
    cu.concatenate([floats(5, 33).exp(), floats(5, 7)], { axis: 1 }).sum({ axis: 1 }),
  'join of many': () =>
    cu.concatenate(
      Array.from({ length: 11 }, (_, index) => floats(3, 1 + 301 * index)),
      { axis: 1 },
    ),

  'convolution of a long vector': () => floats(2, 2503).convolve(floats(261)),
  'convolution of short vectors': () => floats(37, 67).convolve(floats(19), { mode: 'same' }),
  'convolution of images': () => floats(2, 37, 67).convolve2d(floats(9, 3)),
  'uneven repeats': () => floats(3, 67).repeat([1031, 0, 5], { axis: 0 }),

  normal: () => generator.normal([1031]),
  poisson: () => [3, 300].map((lambda) => generator.poisson([1031], 'int32', { lambda })),
  permutation: () => generator.permutation(1031),
  'choice by weight': () =>
    [true, false].map((replace) => generator.choice(1031, 67, { weights: floats(1031), replace })),
  categorical: () => generator.categorical(floats(5, 1031), { temperature: 0.7 }),
  sobol: () => cu.sobol([301, 7], 'float32', { seed: 1 }),
  'draw in a graph': async () => {
    const own = cu.random(2);
    using graph = Graph.capture(() => void own.uniform([1031]));
    graph.launch();
    await floats(1).data();
  },

  product: () => matmul(floats(2, 67, 35), floats(131, 35).transpose(), kernels),
  'product with a split sum': () => matmul(floats(9, 2003), floats(2003, 11), kernels),
  'product of other widths': () =>
    (['float16', 'float64', 'complex128'] as const).map((dtype) =>
      matmul(floats(35, 19).astype(dtype), floats(19, 37).astype(dtype), kernels),
    ),

  'tensor cores, for each type': () =>
    (['float16', 'bfloat16', 'float32', 'float64', 'int8'] as const).map((dtype) =>
      matmul(floats(2, 67, 80).astype(dtype), floats(131, 80).astype(dtype).transpose(), { ...kernels, tf32: true }),
    ),
  'tensor cores, in pairs of blocks': () =>
    withOverrides({ tiling: { rows: 128, columns: 256, depth: 64, multicast: true } }, () =>
      matmul(halves(259, 328), halves(328, 264), kernels),
    ),
  // initcheck takes what the copy engine has stored for unwritten. Rows of this length are stored by threads.
  'tensor cores, with a split sum': () => matmul(halves(9, 8200), halves(41, 8200).transpose(), kernels),
  'tensor cores, with an epilogue': () => matmul(halves(67, 80), halves(80, 72), kernels).add(halves(72)).tanh(),
  'tensor cores of sm_80': () => withArchitecture(80, () => matmul(halves(131, 264), halves(264, 72), kernels)),
  'tensor cores, for attention': () =>
    attention(halves(2, 67, 24), halves(1, 301, 24), halves(1, 301, 40), {
      causal: true,
      mask: floats(67, 301).lt(0.9),
    }),
  'attention for one query, by tiles and by its own kernel': () =>
    [32, 24].map((width) =>
      attention(halves(4, 1, 24), halves(2, 803, 24), halves(2, 803, width), { keyLength: cu.full([], 531, 'int32') }),
    ),

  'transforms in one pass': () => [8, 840, 143, 4096].map((n) => fft(floats(3, n), kernels)),
  'transforms along an outer axis': () => [3, 21].map((inner) => fft(floats(60, inner), { ...kernels, axis: 0 })),
  'transforms in two passes': () => [fft(floats(30_000), kernels), fft(floats(4096, 17), { ...kernels, axis: 0 })],
  'transforms of a prime length': () => [fft(floats(37, 5), { ...kernels, axis: 0 }), fft(floats(10_007), kernels)],
  'real transforms': () => [30, 35, 40_000].map((n) => irfft(rfft(floats(3, n), kernels), { ...kernels, n })),

  'sparse matrices': async () => {
    const a = await fromCoordinates(indices(3, 5003).pow(5), indices(2003, 5003), floats(5003), { shape: [37, 2003] });
    return [
      a.dot(floats(2003)),
      a.dot(floats(2003, 3)),
      a.dot(floats(2003, 35)),
      a.transpose().dot(floats(37)),
      a.diagonal(),
    ];
  },
  'solvers in registers': () => solvers(floats(67, 3, 3)),
  'solvers in shared memory': () => solvers(floats(2, 13, 13).astype('complex64')),
  'solvers by panels, in global memory': () =>
    withOverrides({ solvers: { registerSide: 0, sharedBytes: 0, panel: 4, jacobiGroup: 2 } }, () =>
      solvers(floats(7, 7)),
    ),
  'solvers of a tall system': () => linalg.lstsq(floats(2051, 3).astype('float64'), floats(2051)),
};

function printKernels(launches: readonly cu.ExplainedKernel[]): void {
  console.log(`  ${[...new Set(launches.map(({ name }) => name))].join(', ')}`);
}

const groups = Object.entries(tour).filter(([name]) => name.includes(wanted));
if (groups.length === 0) refuse(`No group has "${wanted}" in its name.`, usage);
using context = Device.get(0).primaryContext();
await context.run(async () => {
  for (const [name, visit] of groups) {
    console.log(name);
    await cu.scope(async () => {
      // A scope computes only what leaves it, so each visit returns its results.
      await cu.explain(visit, { report: printKernels });
      await context.done();
    });
  }
});
console.log(`Ran ${groups.length} groups of kernels.`);
