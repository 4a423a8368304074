// New arrays whose values follow from their positions. Each rounds as NumPy does, step for step.

import { checkFlag, cudaError, type DType, dtypes, invalid, isInteger } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { select, type Value } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { convertElement } from '../../codegen/element.ts';
import type { Formula } from '../../codegen/formula.ts';
import { checkNoExtra } from '../../core/arguments.ts';
import { type CreateOptions, chooseStreamForNew } from '../../core/choose-stream.ts';
import { decoderOf, encodeItems } from '../../core/host-items.ts';
import { shapeOf } from '../../core/layout.ts';
import { type NDArray, produce, viewOf } from '../../core/ndarray.ts';
import { perform } from '../../lazy/perform.ts';
import { mapCall } from '../../schedule/immediate.ts';
import { fillWith } from './filled.ts';

/** How to space values. */
export interface LinspaceOptions extends CreateOptions {
  /** Whether `stop` is the last value, as it is by default, or the one after that. */
  readonly endpoint?: boolean;
}

/** Which diagonal of which matrix. */
export interface EyeOptions extends CreateOptions {
  /** By default, as many as there are rows. */
  readonly columns?: number;
  /** How far the diagonal is above the main one; below, if it is negative. */
  readonly offset?: number;
}

type Bound = number | bigint;
type DTypeOfBound<T> = T extends bigint ? 'int64' : 'float64';

/** The value at an index, from the scalars. */
type Rule = (index: Value<'int64'>, ...scalars: AnyValue[]) => AnyValue;

const spaced: Rule = (index, start, stop, divisor, scale, stopAt) => {
  const position = index.to('float64');
  return select(position.eq(stopAt), stop, position.div(divisor).mul(scale).add(start));
};

const rules = {
  integers: (index, first, step) => first.add(index.mul(step)),
  floats: (index, first, second) => {
    const later = first.add(index.to(first.type).mul(second.sub(first)));
    return select(index.lt(2), select(index.eq(0), first, second), later);
  },
  spaced,
  flooredSpaced: (index, ...scalars) => spaced(index, ...scalars).floor(),
} satisfies Record<string, Rule>;

const formulas = new Map<string, Formula>();

/** An array of `length` values, which a rule computes in the type `work`. */
function generate<D extends DType>(
  call: string,
  stream: StreamState,
  length: number,
  dtype: D,
  [name, work, ...scalars]: [rule: keyof typeof rules, work: DType, ...scalars: Bound[]],
): NDArray<D> {
  const key = `range ${name} ${dtype}`;
  const formula = formulas.get(key) ?? {
    key,
    name: call.replace('cu.', ''),
    inputs: [],
    scalars: scalars.map(() => work),
    outputs: [dtype],
    usesIndex: true,
    evaluate: (_, values, index) => [
      convertElement((rules[name] as Rule)(index as Value<'int64'>, ...(values as AnyValue[])), dtype),
    ],
  };
  formulas.set(key, formula);
  const shape = shapeOf(call, length);
  return perform(stream, mapCall(call, formula, shape, [], scalars), shape)[0] as NDArray<D>;
}

/** Real values as `dtype` holds them. It throws if it cannot. */
function roundedTo(call: string, dtype: DType, ...values: Bound[]): Bound[] {
  const { part } = dtypes[dtype];
  const itemAt = decoderOf(call, encodeItems(call, values, part), part);
  return values.map((_, index) => itemAt(index) as Bound);
}

/** The whole numbers from 0 that lie before `stop`: by default as float64, or as int64 if it is a bigint. */
export function arange<T extends Bound, D extends DType = DTypeOfBound<T>>(
  stop: T,
  dtype?: D,
  options?: CreateOptions,
): NDArray<NoInfer<D>>;
/** The values from `start`, in steps of 1, that lie before `stop`. */
export function arange<T extends Bound, D extends DType = DTypeOfBound<T>>(
  start: T,
  stop: T,
  dtype?: D,
  options?: CreateOptions,
): NDArray<NoInfer<D>>;
/** The values from `start`, in steps of `step`, that lie before `stop`. */
export function arange<T extends Bound, D extends DType = DTypeOfBound<T>>(
  start: T,
  stop: T,
  step: T,
  dtype?: D,
  options?: CreateOptions,
): NDArray<NoInfer<D>>;
export function arange(...args: unknown[]): NDArray {
  const call = 'cu.arange';
  const bounds: Bound[] = [];
  while (bounds.length < 3 && ['number', 'bigint'].includes(typeof args[0])) bounds.push(args.shift() as Bound);
  if (bounds.length === 0) throw invalid(call, 'a number or a bigint to stop at', args[0]);
  const areBig = bounds.some((bound) => typeof bound === 'bigint');
  const misfit = bounds.find(
    (bound) => typeof bound === 'number' && !(areBig ? Number.isInteger : Number.isFinite)(bound),
  );
  if (misfit !== undefined) throw invalid(call, areBig ? 'whole numbers beside bigints' : 'finite numbers', misfit);
  const [dtype = areBig ? 'int64' : 'float64', options, ...extra] = args as [DType?, CreateOptions?];
  checkNoExtra(call, extra);
  const stream = chooseStreamForNew(call, dtype, options);
  if (dtype === 'bool') throw cudaError('CU_WRONG_DTYPE', `${call} cannot count in bools.`, 'Choose a type of number.');

  const [start, stop, step = 1] = (bounds.length === 1 ? [0, ...bounds] : bounds) as [Bound, Bound, Bound?];
  if (Number(step) === 0) throw invalid(call, 'a step that is not 0', step);
  const count = areBig
    ? countOfBig(BigInt(stop) - BigInt(start), BigInt(step))
    : countOf(Number(stop) - Number(start), Number(step));
  const [length] = shapeOf(call, Math.max(0, count)) as [number];
  const next = areBig ? BigInt(start) + BigInt(step) : Number(start) + Number(step);
  const [first, second] = roundedTo(call, dtype, length > 0 ? start : 0, length > 1 ? next : 0) as [Bound, Bound];
  if (!isInteger(dtype)) {
    const work = dtypes[dtype].part === 'float64' ? 'float64' : 'float32';
    return generate(call, stream, length, dtype, ['floats', work, first, second]);
  }
  const [origin, stride] = [BigInt(first), BigInt(second) - BigInt(first)];
  if (length > 2) roundedTo(call, dtype, origin + BigInt(length - 1) * stride);
  // Sums that wrap give the right bits for unsigned values too.
  const wrapped = [origin, stride].map((value) => BigInt.asIntN(64, value));
  return generate(call, stream, length, dtype, ['integers', 'int64', ...wrapped]);
}

function countOf(distance: number, step: number): number {
  // A quotient that is too small for a float is still a step.
  return Math.ceil(distance / step) || Math.sign(distance) * Math.sign(step);
}

function countOfBig(distance: bigint, step: bigint): number {
  return Number((distance + step - (step > 0n ? 1n : -1n)) / step);
}

/** `count` evenly spaced values from `start` to `stop`. They are computed in float64, and integers are rounded down. */
export function linspace<D extends DType = 'float64'>(
  start: number,
  stop: number,
  count: number,
  dtype: D = 'float64' as D,
  options?: LinspaceOptions,
  ...extra: []
): NDArray<NoInfer<D>> {
  const call = 'cu.linspace';
  checkNoExtra(call, extra);
  const stream = chooseStreamForNew(call, dtype, options, 'endpoint');
  const { endpoint = true } = options ?? {};
  for (const bound of [start, stop])
    if (typeof bound !== 'number') throw invalid(call, 'numbers to start and stop at', bound);
  if (!Number.isInteger(count) || count < 0) throw invalid(call, 'a whole number for the count of values', count);
  checkFlag(call, 'endpoint', endpoint);

  const gaps = Math.max(1, endpoint ? count - 1 : count);
  const step = (stop - start) / gaps;
  const stopAt = endpoint && count > 1 ? gaps : -1;
  if (isInteger(dtype) && count > 0) {
    roundedTo(call, dtype, Math.floor(start), Math.floor(stopAt < 0 ? start + (count - 1) * step : stop));
  }
  // A step that is too small for a float is divided out first instead.
  const [divisor, scale] = step === 0 ? [gaps, stop - start] : [1, step];
  const rule = isInteger(dtype) ? 'flooredSpaced' : 'spaced';
  return generate(call, stream, count, dtype, [rule, 'float64', start, stop, divisor, scale, stopAt]);
}

/** A matrix of zeros with ones on a diagonal. */
export function eye<D extends DType = 'float64'>(rows: number, dtype?: D, options?: EyeOptions): NDArray<NoInfer<D>>;
export function eye(rows: number, dtype: DType = 'float64', options?: EyeOptions, ...extra: []): NDArray {
  const call = 'cu.eye';
  checkNoExtra(call, extra);
  const stream = chooseStreamForNew(call, dtype, options, 'columns', 'offset');
  const { columns = rows, offset = 0 } = options ?? {};
  if (!Number.isInteger(offset)) throw invalid(call, 'a whole number for "offset"', offset);
  return produce(stream, shapeOf(call, [rows, columns]), dtype, (x) => {
    fillWith(call, stream, x, 0);
    const [row, column] = [Math.max(0, -offset), Math.max(0, offset)];
    const length = Math.min(rows - row, columns - column);
    if (length <= 0) return;
    using diagonal = viewOf(x, { shape: [length], strides: [columns + 1], offset: row * columns + column });
    fillWith(call, stream, diagonal, 1);
  });
}
