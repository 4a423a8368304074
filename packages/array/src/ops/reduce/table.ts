// The built-in reductions by name: the options that each takes, and what it refuses.

import { checkDType, checkFlag, checkOptions, cudaError, type DType, dtypes, invalid } from '@cu/base';
import type { End } from '../../codegen/reduce/folds.ts';
import { dot, mean, norm, normKind, plain, position, spread } from '../../codegen/reduce/reducers.ts';
import type { Reducer } from '../../codegen/reducer.ts';
import { checkNotEmpty } from '../../core/checks.ts';
import { type IndexDType, indexDTypeOf } from '../../core/dtype.ts';
import { maxAxes, showShape } from '../../core/layout.ts';
import { meanType, spreadType, sumType } from '../../core/promotion.ts';
import { Trie } from '../../core/trie.ts';
import type { Reduced, ReduceOp } from './perform.ts';

/** Every option that some reduction has. */
export interface AnyOptions {
  readonly axis?: number | readonly number[] | undefined;
  readonly keepDims?: boolean | undefined;
  readonly dtype?: DType | undefined;
  readonly ddof?: number | undefined;
  readonly ord?: number | 'fro' | undefined;
}

interface ReductionSpec {
  readonly keys: readonly string[];
  /** Checks the options, and names all in them that the reducer depends on. By default that is `dtype`. */
  variant?(call: string, options: AnyOptions): unknown;
  reducer(inputs: readonly [DType, DType], options: AnyOptions): Reducer;
  /** As `ReduceOp.parameter`. By default it is the count. */
  parameter?(call: string, reduced: Reduced, options: AnyOptions): number;
}

/** The options of every reduction over axes. */
export const commonKeys: readonly string[] = ['axis', 'keepDims', 'out', 'stream'];
const typedKeys = [...commonKeys, 'dtype'];

const extremeSpec = (end: End): ReductionSpec => ({
  keys: commonKeys,
  reducer: ([input]) => plain(end, input, input),
  parameter: nonEmpty,
});

const positionSpec = (end: End): ReductionSpec => ({
  keys: typedKeys,
  variant: (call, { dtype }) => indexDTypeOf(call, 0, dtype),
  reducer: ([input], { dtype = 'int64' }) => position(end, input, dtype as IndexDType),
  parameter(call, reduced, { dtype }) {
    indexDTypeOf(call, reduced.count, dtype);
    return nonEmpty(call, reduced);
  },
});

const spreadSpec = (isRooted: boolean): ReductionSpec => ({
  keys: [...typedKeys, 'ddof'],
  variant(call, { dtype, ddof = 0 }) {
    if (!Number.isFinite(ddof)) throw invalid(call, 'a finite number for "ddof"', ddof);
    if (dtype === undefined || dtypes[dtype].kind === 'float') return dtype;
    throw invalid(call, 'a real floating-point type for "dtype"', dtype);
  },
  reducer: ([input], { dtype = spreadType(input) }) => spread(isRooted, input, dtype),
  parameter: (_, { count }, { ddof = 0 }) => Math.max(count - ddof, 0),
});

const specs = {
  sum: { keys: typedKeys, reducer: ([input], { dtype = sumType(input) }) => plain('add', input, dtype) },
  prod: { keys: typedKeys, reducer: ([input], { dtype = sumType(input) }) => plain('mul', input, dtype) },
  mean: { keys: typedKeys, reducer: ([input], { dtype = meanType(input) }) => mean(input, dtype) },
  min: extremeSpec('min'),
  max: extremeSpec('max'),
  any: { keys: commonKeys, reducer: ([input]) => plain('add', input, 'bool') },
  all: { keys: commonKeys, reducer: ([input]) => plain('mul', input, 'bool') },
  var: spreadSpec(false),
  std: spreadSpec(true),
  argmin: positionSpec('min'),
  argmax: positionSpec('max'),
  norm: {
    keys: [...commonKeys, 'ord'],
    variant(call, { ord }) {
      if (ord === undefined || ord === 'fro' || (typeof ord === 'number' && !Number.isNaN(ord))) {
        return normKind(orderOf(ord));
      }
      throw invalid(call, `a number or 'fro' for "ord"`, ord);
    },
    reducer: ([input], { ord }) => norm(normKind(orderOf(ord)), input),
    parameter(call, reduced, { ord }) {
      if (ord !== undefined && reduced.axes.length !== (ord === 'fro' ? 2 : 1)) throw wrongOrder(call, reduced, ord);
      if (ord === Number.NEGATIVE_INFINITY) nonEmpty(call, reduced);
      return orderOf(ord);
    },
  },
  dot: { keys: ['out', 'stream'], reducer: ([left, right]) => dot(left, right) },
} satisfies Record<string, ReductionSpec>;

/** The name of a built-in reduction. */
export type ReductionName = keyof typeof specs;

/** Those names. */
export const reductionNames = Object.keys(specs) as readonly ReductionName[];

/** Launches are cached by their reducer, so each is made once. Most calls have no options but `axis` and `keepDims`. */
const known = new Trie<{ readonly reducer: Reducer; readonly byAxis: Trie<ReduceOp> }>();

/** A built-in reduction of elements of these dtypes. It checks the options but `out` and `stream`. */
export function builtInReduceOp(name: ReductionName, inputs: readonly DType[], options?: AnyOptions): ReduceOp {
  const spec: ReductionSpec = specs[name];
  const call = `array.${name}`;
  checkOptions(call, options, spec.keys);
  const { axis, keepDims, dtype, ddof, ord } = options ?? {};
  const given = { axis, keepDims, dtype, ddof, ord };
  if (dtype !== undefined) checkDType(call, dtype);
  const node = known
    .at(name)
    .at(inputs[0])
    .at(inputs[1])
    .at(spec.variant ? spec.variant(call, given) : dtype);
  node.value ??= { reducer: spec.reducer(inputs as [DType, DType], given), byAxis: new Trie() };
  const { reducer, byAxis } = node.value;
  if (keepDims !== undefined) checkFlag(call, 'keepDims', keepDims);
  const usual = ddof === undefined && ord === undefined && isUsualAxis(axis) ? byAxis.at(axis).at(keepDims) : undefined;
  const reduceOp =
    usual?.value ??
    reduceOpOf(call, reducer, given, (reduced) => spec.parameter?.(call, reduced, given) ?? reduced.count);
  if (usual) usual.value = reduceOp;
  return reduceOp;
}

/** Any reducer, with the options that all have. */
export function reduceOpOf(
  call: string,
  reducer: Reducer,
  { axis, keepDims = false }: AnyOptions,
  parameter: ReduceOp['parameter'] = () => 0,
): ReduceOp {
  checkFlag(call, 'keepDims', keepDims);
  return { call, reducer, axis: Array.isArray(axis) ? [...axis] : axis, keepDims, parameter };
}

function isUsualAxis(axis: AnyOptions['axis']): boolean {
  return axis === undefined || (Number.isInteger(axis) && Math.abs(axis as number) <= maxAxes);
}

function orderOf(ord: AnyOptions['ord']): number {
  return typeof ord === 'number' ? ord : 2;
}

function nonEmpty(call: string, { shape, axes, count }: Reduced): number {
  checkNotEmpty(call, shape, axes);
  return count;
}

function wrongOrder(call: string, { shape, axes }: Reduced, ord: number | 'fro'): Error {
  return cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} has no order ${ord} over axes ${showShape(axes)} of shape ${showShape(shape)}.`,
    "One axis takes any number. Two take 'fro', 1, -1, Infinity or -Infinity.",
  );
}
