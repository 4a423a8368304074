// The work of tensor cores: matrix products and attention.

import * as cu from '@cu/array';
import { attention, type Engine, type MatmulOptions, matmul } from '@cu/linalg';
import { withArchitecture } from '@cu/linalg/internal';
import { type Case, defineCase } from '../cases/case.ts';
import { type Input, normal, viewed } from '../cases/input.ts';
import type { Contender } from '../common/figures.ts';
import type { Work } from './protocol.ts';

/** The most that our time may be, as a multiple of each peer's. */
export type Limits = Partial<Record<Contender, number>>;

/** A case, whose `run` uses our own kernels. */
export interface TensorCase extends Case {
  readonly work: Work;
  /** The first is `cu`. */
  readonly contenders: readonly Contender[];
  readonly limits: Limits;
  /** Runs it on this engine, or on the default one. */
  runOn(engine: Engine | undefined, inputs: readonly cu.NDArray[]): cu.NDArray;
}

/** The cases of one table. */
export interface Section {
  readonly heading: string;
  readonly cases: readonly TensorCase[];
  /** Limits on the geometric mean of its cases. */
  readonly means?: Limits;
}

type Operands = [cu.NDArray, cu.NDArray, cu.NDArray];
type Body = (options: { engine?: Engine }, ...operands: Operands) => cu.NDArray;

/** Some units in the last place, since contenders sum in other orders. The only float32 here is TF32. Integers are exact. */
const tolerances = { float16: 5e-3, bfloat16: 4e-2, float32: 5e-3, float64: 1e-9, int8: 1e-9 };
type DType = keyof typeof tolerances;
const halves = ['float16', 'bfloat16'] as const;

function row(
  name: string,
  work: Work,
  inputs: readonly [Input<DType>, ...Input[]],
  body: Body,
  peers: readonly Contender[],
  limits: Limits = {},
): TensorCase {
  const runOn: TensorCase['runOn'] = (engine, arrays) => body(engine ? { engine } : {}, ...(arrays as Operands));
  const each = defineCase(name, inputs, (...arrays) => runOn('kernels', arrays), tolerances[inputs[0].dtype]);
  return { ...each, work, contenders: ['cu', ...peers], limits, runOn };
}

/** Whether each operand of a product is row-major or transposed, as BLAS writes it. */
type Layout = 'NN' | 'NT' | 'TN' | 'TT';
/** The rows of the result, the terms of each sum, and the columns of the result. */
type Sizes = readonly [m: number, k: number, n: number];

function operands(dtype: DType, [m, k, n]: Sizes, layout: Layout = 'NN', batch: cu.Shape = []) {
  const std = dtype === 'int8' ? 32 : 1;
  const matrix = (letter: string | undefined, rows: number, columns: number): Input<DType> =>
    letter === 'T'
      ? viewed('transposed', normal(dtype, [columns, rows], std))
      : normal(dtype, [...batch, rows, columns], std);
  return [matrix(layout[0], m, k), matrix(layout[1], k, n)] as const;
}

const cube = (side: number): Sizes => [side, side, side];
const transposes = { NN: '', NT: ', b transposed', TN: ', a transposed', TT: ', both transposed' };

const productWith =
  (more: MatmulOptions): Body =>
  (options, a, b) =>
    matmul(a, b, { ...options, ...more });
const product = productWith({});

const squares = halves.flatMap((dtype) =>
  [4096, 8192].map((side) => {
    const peers = ['cu on cuBLAS', 'PyTorch', 'Triton'] as const;
    return row(`square: ${side}² ${dtype}`, 'product', operands(dtype, cube(side)), product, peers, { PyTorch: 1.05 });
  }),
);

function shape(kind: string, dtype: DType, sizes: Sizes, layout: Layout = 'NN', batch: cu.Shape = []): TensorCase {
  const name = `shape, ${kind}: ${batch.map((count) => `${count} of `)}${sizes.join(' × ')} ${dtype}${transposes[layout]}`;
  return row(name, 'product', operands(dtype, sizes, layout, batch), product, ['PyTorch', 'Triton']);
}

const shapes = [
  shape('thin', 'float16', [16, 8192, 8192]),
  shape('thin', 'bfloat16', [64, 4096, 14_336], 'NT'),
  shape('thin', 'bfloat16', [128, 8192, 8192]),
  shape('thin', 'float16', [8192, 8192, 32]),
  shape('long sums', 'float16', [256, 65_536, 256]),
  shape('long sums', 'bfloat16', [1024, 32_768, 512], 'TN'),
  shape('short sums', 'float16', [8192, 64, 8192]),
  shape('short sums', 'bfloat16', [16_384, 256, 4096]),
  shape('small', 'float16', cube(512)),
  shape('small', 'bfloat16', cube(1024)),
  shape('small', 'float16', cube(2048)),
  shape('batched', 'bfloat16', cube(1024), 'NN', [32]),
  shape('batched', 'float16', [256, 64, 256], 'NN', [512]),
  shape('odd', 'float16', cube(4097)),
  shape('odd', 'bfloat16', [1000, 1003, 777]),
  shape('layout', 'float16', cube(4096), 'NT'),
  shape('layout', 'bfloat16', cube(4096), 'TN'),
  shape('layout', 'float16', cube(4096), 'TT'),
  shape('MLP', 'bfloat16', [2048, 11_008, 4096], 'NT'),
  shape('logits', 'bfloat16', [4096, 768, 50_304], 'NT'),
];

const onAmpere: Body = (...args) => withArchitecture(80, () => product(...args));

function other(name: string, inputs: ReturnType<typeof operands>, body: Body, limit?: number): TensorCase {
  const work = inputs[0].dtype === 'int8' ? 'int8 product' : 'product';
  return row(name, work, inputs, body, ['PyTorch'], limit ? { PyTorch: limit } : {});
}

const rightLayouts = ['NN', 'NT'] as const;

const others = [
  other('`mma` of sm_80: 4096² float16', operands('float16', cube(4096)), onAmpere, 1.7),
  other('float64: 4096²', operands('float64', cube(4096)), product, 1.3),
  ...[4096, 8192].flatMap((side) =>
    rightLayouts.map((layout) => {
      const inputs = operands('int8', cube(side), layout);
      return other(`int8: ${side}²${transposes[layout]}`, inputs, productWith({ dtype: 'int32' }), 1.3);
    }),
  ),
  other('TF32: 4096²', operands('float32', cube(4096)), productWith({ tf32: true })),
];

/** `h / 2 × (1 + erf(h / √2))` in plain operations, which the scope fuses with the product and the bias. */
const linearGelu: Body = (options, x, w, bias) =>
  cu.scope(() => {
    const h = matmul(x, w, options).add(bias);
    return h.mul(0.5).mul(h.mul(Math.SQRT1_2).erf().add(1));
  });

const gelus = halves.map((dtype) => {
  // These weights give sums of about 1, where GELU is neither 0 nor the identity.
  const inputs = [normal(dtype, [16_384, 1024]), normal(dtype, [1024, 4096], 1 / 32), normal(dtype, [4096])] as const;
  const name = `GELU: 16384 × 1024 × 4096 ${dtype}`;
  return row(name, 'GELU', inputs, linearGelu, ['PyTorch', 'F.linear'], { PyTorch: 0.85 });
});

const rows = [2048, 4096, 8192, 16_384].flatMap((side) =>
  rightLayouts.map((layout) => {
    const name = `one row: ${(2 * side ** 2) / 2 ** 20} MiB of float16${transposes[layout]}`;
    return other(name, operands('float16', [1, side, side], layout), product, 0.9);
  }),
);

/** How a case of attention differs from a causal one of 4,096 queries and keys, in 32 heads. */
interface Variation {
  readonly causal?: boolean;
  readonly keys?: number;
  readonly queries?: number;
  readonly keyHeads?: number;
}

function attend(kind: string, dtype: DType, width: number, variation: Variation, limits?: Limits): TensorCase {
  const { causal = true, keys = 4096, queries = keys, keyHeads = 32 } = variation;
  const heads = (count: number, length: number): Input<DType> => ({
    ...normal(dtype, [1, count, length, width]),
    scaledAxis: 2,
  });
  const inputs = [heads(32, queries), heads(keyHeads, keys), heads(keyHeads, keys)] as const;
  const name = `attention, ${kind}: ${keys} × ${width} ${dtype}`;
  const body: Body = (_, q, k, v) => attention(q, k, v, { causal });
  return row(name, causal ? 'causal attention' : 'attention', inputs, body, ['FlashAttention', 'cuDNN'], limits);
}

const attentions = [
  ...halves.flatMap((dtype) => [64, 128].map((width) => attend('causal', dtype, width, {}, { FlashAttention: 0.8 }))),
  ...[64, 128].map((width) => attend('not causal', 'float16', width, { causal: false })),
  attend('causal, odd', 'float16', 128, { keys: 3001 }),
  attend('causal, grouped', 'bfloat16', 128, { keyHeads: 8 }),
  ...[4096, 32_768].map((keys) =>
    attend('decoding', 'bfloat16', 128, { causal: false, keys, queries: 1, keyHeads: 8 }),
  ),
];

/** Every table. */
export const sections: readonly Section[] = [
  { heading: 'large squares', cases: squares },
  { heading: 'm × k × n', cases: shapes, means: { PyTorch: 1.15, Triton: 1 } },
  { heading: 'other instructions', cases: others },
  { heading: 'product, bias and GELU', cases: gelus },
  { heading: 'a row times a matrix', cases: rows },
  { heading: 'attention, keys × width', cases: attentions },
];

/** Every case. */
export const tensorCases: readonly TensorCase[] = sections.flatMap(({ cases }) => cases);
