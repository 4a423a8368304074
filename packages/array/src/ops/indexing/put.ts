// Stores by index. Of the values for one element NumPy keeps the last, which `Bids` finds.

import { cudaError, dtypeOf, dtypes, invalid } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { constant, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { Addressing, needsWide } from '../../codegen/addressing.ts';
import type { IndexMode } from '../../codegen/index-modes.ts';
import { checkWritable } from '../../core/checks.ts';
import { checkUnambiguous, flatten } from '../../core/host-items.ts';
import { axisOf, sizeOf } from '../../core/layout.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import { mayOverlap } from '../../core/overlap.ts';
import { castsSameKind, isWhole } from '../../core/promotion.ts';
import { launchGridStride, paramGroup } from '../../schedule/grid-stride.ts';
import type { Temporaries } from '../../schedule/temporaries.ts';
import { Bids } from './bids.ts';
import { loadCell, storeCell } from './cells.ts';
import { IndexList } from './indices.ts';
import { storeByBlocks, storeByThreads, storeByWarps, suitsBlocks, suitsThreads, suitsWarps } from './put-in-order.ts';
import { indexedAxes } from './routes.ts';
import { type Combine, combines, scatter } from './scatter.ts';
import { Targets } from './targets.ts';

/** The options of `put` and `putAlongAxis`, but for the stream. */
interface Manner {
  readonly axis?: number;
  readonly mode?: IndexMode;
  readonly combine?: Combine;
}

/** NumPy's `put`; with an axis, its `x[:, indices] = values`; and with `combine`, its `add.at` and the like. */
export function put(temporaries: Temporaries, x: NDArray, given: unknown, values: unknown, manner: Manner = {}): void {
  const call = 'array.put';
  const { axis, mode, combine } = manner;
  checkTarget(call, x, combine);
  const indexed = indexedAxes(call, x, axis);
  const indices = new IndexList(
    call,
    temporaries,
    apart(temporaries, given, x),
    sizeOf(x.shape.slice(...indexed)),
    mode,
  );
  const source = sourceOf(call, temporaries, x, values, combine);
  if (axis === undefined && combine === undefined) storeRepeating(call, temporaries, x, indices, source);
  else store(temporaries, x, Targets.ofSlices(call, x, indices, indexed, source), source, combine);
}

/** NumPy's `put_along_axis`. */
export function putAlongAxis(
  temporaries: Temporaries,
  x: NDArray,
  given: unknown,
  values: unknown,
  { axis: wanted = -1, mode, combine }: Manner = {},
): void {
  const call = 'array.putAlongAxis';
  checkTarget(call, x, combine);
  const axis = axisOf(call, wanted, x.ndim);
  const indices = new IndexList(call, temporaries, apart(temporaries, given, x), x.shape[axis] as number, mode);
  const source = sourceOf(call, temporaries, x, values, combine);
  store(temporaries, x, Targets.along(call, x, indices, axis, source), source, combine);
}

function checkTarget(call: string, x: NDArray, combine: Combine | undefined): void {
  checkWritable(call, x);
  if (combine === undefined) return;
  if (!combines.includes(combine)) throw invalid(call, `'add', 'min' or 'max' for "combine"`, combine);
  if (combine === 'add' || dtypes[x.dtype].kind !== 'complex') return;
  throw cudaError('CU_WRONG_DTYPE', `${call} has no '${combine}' of ${x.dtype}.`, 'Take real() or abs() first.');
}

/** An operand with none of the memory of `x`. */
function apart<T>(temporaries: Temporaries, operand: T, x: NDArray): T | NDArray {
  return isNDArray(operand) && mayOverlap(operand, x) ? temporaries.copy(operand) : operand;
}

/** The values as an array with none of the memory of `x`. Those that are only stored get its dtype. */
function sourceOf(call: string, temporaries: Temporaries, x: NDArray, values: unknown, combine?: Combine): NDArray {
  if (dtypeOf(values)) checkUnambiguous(call, values, x.dtype);
  if (!isNDArray(values)) {
    const host = flatten(call, values);
    if (combine && isWhole(x.dtype) && Array.prototype.some.call(host.items, isFraction))
      throw cannotCombine(call, 'fractions', x);
    return temporaries.upload(call, host, x.dtype);
  }
  if (!combine && values.dtype !== x.dtype) return temporaries.copy(values, x.dtype);
  if (castsSameKind(values.dtype, x.dtype)) return apart(temporaries, values, x);
  throw cannotCombine(call, `values of ${values.dtype}`, x);
}

const isFraction = (item: unknown): boolean => typeof item === 'number' && !Number.isInteger(item);

function cannotCombine(call: string, what: string, x: NDArray): Error {
  return cudaError(
    'CU_WRONG_DTYPE',
    `${call} cannot combine ${what} with an array of ${x.dtype}.`,
    'Convert one of them with astype().',
  );
}

function store(temporaries: Temporaries, x: NDArray, targets: Targets, source: NDArray, combine?: Combine): void {
  if (targets.count === 0) return;
  if (combine) scatter(temporaries, x, targets, source, combine);
  else if (suitsWarps(targets)) storeByWarps(temporaries.stream, x, targets, source);
  else if (suitsThreads(targets)) storeByThreads(temporaries.stream, x, targets, source);
  else if (suitsBlocks(targets)) storeByBlocks(temporaries.stream, x, targets, source);
  else storeLast(temporaries, x, targets, source);
}

/** Each position stores its value if it has won its element. */
function storeLast(temporaries: Temporaries, x: NDArray, reported: Targets, source: NDArray): void {
  const { bytes } = dtypes[x.dtype];
  const bids = new Bids(temporaries, reported);
  const targets = reported.unreported();
  const ofTarget = Addressing.of(x, targets.isWide);
  launchGridStride(temporaries.stream, {
    name: 'put_last',
    count: targets.count,
    indexType: targets.indexType,
    groups: { arrays: paramGroup(['uint8*', 'const uint8*'], [x, source], bytes), targets, bids, ofTarget },
    trace(params, each) {
      const [array, values] = params.arrays;
      targets.read(params.targets, (targetAt) =>
        each((position) => {
          const { isValid, key, turn, element, valueOffset } = targetAt(position);
          const cell = loadCell(values, bytes, valueOffset);
          const [offset] = ofTarget.offsets(params.ofTarget, element) as [AnyValue];
          return () =>
            when(isValid.and(bids.lastTurn(params.bids, key).eq(turn)), () => storeCell(array, bytes, offset, cell));
        }),
      );
    },
  });
}

/** NumPy's `put` itself, which takes the values in C order and repeats them. */
function storeRepeating(call: string, temporaries: Temporaries, x: NDArray, indices: IndexList, given: NDArray): void {
  const { stream } = temporaries;
  if (indices.array.size === 0 || given.size === 0) return;
  const source = given.isContiguous ? given : temporaries.copy(given);
  if (source.size === 1) storeOne(stream, x, indices, source);
  else storeWinners(stream, x, source, new Bids(temporaries, Targets.ofSlices(call, x, indices, [0, x.ndim])));
}

/** With one value for all indices it does not matter which store is last, so there are no bids. */
function storeOne(stream: StreamState, x: NDArray, indices: IndexList, value: NDArray): void {
  const { bytes } = dtypes[x.dtype];
  const isWide = [x, indices.array].some(({ shape, strides }) => needsWide(shape, [strides]));
  const [ofIndices, ofTarget] = [Addressing.of(indices.array, isWide), Addressing.of(x, isWide)];
  launchGridStride(stream, {
    name: 'put_one',
    count: indices.array.size,
    indexType: ofIndices.indexType,
    groups: { arrays: paramGroup(['uint8*', 'const uint8*'], [x, value], bytes), indices, ofIndices, ofTarget },
    trace(params, each) {
      const [target, source] = params.arrays;
      const cell = loadCell(source, bytes, constant('int32', 0));
      indices.read(params.indices, (indexAt) =>
        each((position) => {
          const { index, isValid } = indexAt(ofIndices.offsets(params.ofIndices, position)[0] as AnyValue);
          const [offset] = ofTarget.offsets(params.ofTarget, index) as [AnyValue];
          return () => when(isValid, () => storeCell(target, bytes, offset, cell, { order: 'relaxed' }));
        }),
      );
    },
  });
}

/** Each slot of the bids stores the value of its winner. */
function storeWinners(stream: StreamState, x: NDArray, source: NDArray, bids: Bids): void {
  const { bytes } = dtypes[x.dtype];
  const addressing = Addressing.of(x, bids.isWide);
  // No position is as high as this bound, so more values than that change no remainder.
  const valueCount = bids.isWide ? source.size : Math.min(source.size, 2 ** 31);
  const arrays = paramGroup(['uint8*', 'const uint8*', addressing.indexType], [x, source, valueCount], bytes);
  launchGridStride(stream, {
    name: 'put_store',
    count: bids.slotCount,
    indexType: addressing.indexType,
    groups: { arrays, bids, addressing },
    trace(params, each) {
      const [target, values, period] = params.arrays;
      each((slot) => {
        const { isTaken, key, turn } = bids.at(params.bids, slot);
        const cell = loadCell(values, bytes, turn.rem(period));
        return () =>
          when(isTaken, () =>
            storeCell(target, bytes, addressing.offsets(params.addressing, key)[0] as AnyValue, cell),
          );
      });
    },
  });
}
