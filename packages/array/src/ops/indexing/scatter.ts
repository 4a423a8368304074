// Combines values into elements by index. The values of each element are first tallied as integers, which no order of
// the threads can change, and a last kernel combines each element with its tally.

import { type ConstPointer, type ScalarType, select, type Value, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { Addressing } from '../../codegen/addressing.ts';
import { convertElement, elementOf, loadElement, partsOf, storeElements } from '../../codegen/element.ts';
import { inputParam, outputParam } from '../../codegen/params.ts';
import { bitsPerLimb, limbCount, limbsOf, scaleOf, sumOf } from '../../codegen/tally/fixed-point.ts';
import { fromOrdinal, lastOrdinal, ordinalOf, ordinalType } from '../../codegen/tally/ordinals.ts';
import type { Rule, Unsigned } from '../../codegen/tally/table.ts';
import { partCount, partType } from '../../core/dtype.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { isWhole, workingType } from '../../core/promotion.ts';
import { launchGridStride, type ParamGroup, paramGroup } from '../../schedule/grid-stride.ts';
import { tally } from '../../schedule/tally.ts';
import type { Temporaries } from '../../schedule/temporaries.ts';
import { Bids } from './bids.ts';
import type { Targets } from './targets.ts';

export const combines = ['add', 'min', 'max'] as const;

/**
 * How an element is combined with the values that are scattered to it.
 *
 * The result has the same bits on every run, and for any order of the indices and their values.
 *
 * | case | result |
 * |---|---|
 * | An array of values of another dtype | Converted to that of `x` first. A higher kind, such as floats for integers, is refused. |
 * | A fraction on the host, for an array of integers | Refused. |
 * | `'add'` of integers; of bools | It wraps; it is a logical or. |
 * | `'min'` and `'max'` | As `minimum` and `maximum`: a NaN wins, and -0 is less than 0. Complex numbers are refused. |
 * | `'add'` of floats | The values of an element are summed in fixed point, and the sum is then added to it. NaN and infinities give what any order of additions would. |
 *
 * NumPy rounds after each addition. Here each value is rounded once, to about `62 - log2(n)` bits below the largest
 * value of its element, where `n` is the count of indices; `float64` has twice as many bits. With 10^8 indices that is
 * 35 bits, or 70. So a long sum is more accurate than NumPy's, but a value that is far smaller than its element's
 * largest is lost even if the large ones cancel.
 *
 * `'add'` of floats reads the indices and values twice. Every other case reads them once. The temporary memory is up to
 * 12 bytes for each element of `x` (20 for `float64`, and twice that for complex numbers), or for each value if `x` is
 * over four times larger.
 */
export type Combine = (typeof combines)[number];

/** Up to this many elements for each value, every element has a slot. Beyond it, the last value of each lends its position. */
const maxSlotsPerValue = 4;
const [minLongSlice, minCountForBids] = [16, 2 ** 20];

const noParams = paramGroup([], []);

/** How one real part of the values is tallied. `earlier` is its tally in the pass before, and `bits` is `bitsPerLimb`. */
interface Pass extends Rule {
  readonly name: string;
  encode(part: AnyValue, earlier: readonly AnyValue[], bits: Value<'int32'>): AnyValue[];
}

interface Method {
  readonly passes: readonly Pass[];
  /** A part of an element, combined with its tally of each pass. */
  finish(part: AnyValue, tallies: readonly AnyValue[][], bits: Value<'int32'>): AnyValue;
}

function methodOf(combine: Combine, type: ScalarType): Method {
  if (combine !== 'add' || type === 'bool') return extreme(type, combine === 'min');
  return isWhole(type) ? integerSum(type) : floatSum(type);
}

/** The least value is the greatest of the reversed ordinals. A NaN wins either way. */
function extreme(type: ScalarType, isLeast: boolean): Method {
  const last = lastOrdinal(type);
  const directed = (ordinal: AnyValue): AnyValue => (isLeast ? ordinal.xor(last) : ordinal);
  const rankOf = (part: AnyValue): AnyValue =>
    isWhole(type) ? directed(ordinalOf(part)) : select(part.isNaN(), last, directed(ordinalOf(part)));
  const name = isLeast ? 'min' : 'max';
  return {
    passes: [{ name, combine: 'max', type: ordinalType(type), fields: 1, encode: (part) => [rankOf(part)] }],
    finish(part, tallies) {
      const [best] = tallies.flat() as [AnyValue];
      return select(best.gt(rankOf(part)), fromOrdinal(type, directed(best)), part);
    },
  };
}

function integerSum(type: ScalarType): Method {
  const wide = ordinalType(type);
  return {
    passes: [{ name: 'add', combine: 'add', type: wide, fields: 1, encode: (part) => [part.to(wide)] }],
    finish: (part, tallies) => part.add((tallies.flat()[0] as AnyValue).to(type)),
  };
}

function floatSum(type: ScalarType): Method {
  const work = workingType(type) as 'float32' | 'float64';
  const encode: Pass['encode'] = (part, [scale], bits) => limbsOf(part.to(work), scale as AnyValue, bits);
  return {
    passes: [
      { name: 'scale', combine: 'max', type: 'uint32', fields: 1, encode: (part) => [scaleOf(part.to(work))] },
      { name: 'add', combine: 'add', type: 'uint64', fields: limbCount(work), encode },
    ],
    finish(part, tallies, bits) {
      const [scale, ...limbs] = tallies.flat() as [AnyValue, ...AnyValue[]];
      return select(scale.eq(0), part, sumOf(work, limbs, scale, bits).add(part.to('float64')).to(type));
    },
  };
}

/** What the kernels of one call share. */
interface Job {
  readonly temporaries: Temporaries;
  readonly x: NDArray;
  readonly method: Method;
  /** Only if elements have no slots of their own. */
  readonly bids: Bids | undefined;
  /** The tables of the passes so far. */
  readonly tables: NDArray<Unsigned>[];
}

/** Combines `source`, converted to the dtype of `x`, into at least one target. It shares no memory with `x`, nor do the indices. */
export function scatter(temporaries: Temporaries, x: NDArray, all: Targets, source: NDArray, combine: Combine): void {
  const method = methodOf(combine, partType(x.dtype));
  // A long slice has one bid for all its elements, which costs only a launch.
  const slotsPerValue = all.count >= Math.max(minLongSlice * all.turnCount, minCountForBids) ? 1 : maxSlotsPerValue;
  const bids = x.size > slotsPerValue * all.count ? new Bids(temporaries, all) : undefined;
  const job: Job = { temporaries, x, method, bids, tables: [] };
  const unreported = all.unreported();
  for (const [index, pass] of method.passes.entries()) {
    job.tables.push(runPass(job, pass, bids || index > 0 ? unreported : all, source));
  }
  finish(job, unreported);
}

function tablesOf({ x, method, tables }: Job, targets: Targets): ParamGroup {
  const types = tables.map(({ dtype }) => `const ${dtype}*` as const);
  const key = `${x.dtype} ${method.passes.map(({ name }) => name)}`;
  return paramGroup(['int32', ...types], [bitsPerLimb(targets.turnCount), ...tables], key);
}

/** In a kernel, with the traced pointers of `tablesOf`: for each part of an element, its tally of each pass so far. */
function loadTallies({ x, method }: Job, pointers: readonly ConstPointer[], slot: AnyValue): AnyValue[][][] {
  const parts = partCount(x.dtype);
  const loaded = pointers.map((pointer, pass) => {
    const { fields } = method.passes[pass] as Pass;
    const all: AnyValue[] = pointer.load(slot.to('uint64').mul(parts * fields), parts * fields);
    return (part: number) => all.slice(part * fields, (part + 1) * fields);
  });
  return Array.from({ length: parts }, (_, part) => loaded.map((ofPart) => ofPart(part)));
}

function runPass(job: Job, pass: Pass, targets: Targets, source: NDArray): NDArray<Unsigned> {
  const { temporaries, x, bids } = job;
  const values = paramGroup([inputParam(source.dtype)], [source], source.dtype);
  return tally(temporaries, {
    name: `scatter_${pass.name}`,
    count: targets.count,
    indexType: targets.indexType,
    rule: { ...pass, fields: pass.fields * partCount(x.dtype) },
    slotCount: bids ? targets.count : x.size,
    depth: 4 / partCount(x.dtype),
    perMultiprocessor: 1,
    groups: { values, targets, bids: bids ?? noParams, tables: tablesOf(job, targets) },
    trace(params, each) {
      const [bits, ...tables] = params.tables;
      targets.read(params.targets, (targetAt) =>
        each((position) => {
          const { isValid, element, key, turn, valueOffset } = targetAt(position);
          const value = loadElement(params.values[0], source.dtype, valueOffset);
          const slot = bids
            ? targets.later(params.targets, position, bids.lastTurn(params.bids, key).sub(turn))
            : element;
          const earlier = loadTallies(job, tables, slot);
          return () => {
            const parts = partsOf(convertElement(value, x.dtype));
            const encoded = parts.flatMap((part, index) => pass.encode(part, earlier[index]?.[0] ?? [], bits));
            return { isValid, slot, values: encoded };
          };
        }),
      );
    },
  });
}

/** Visits every slot. One whose first tallies are 0 leaves its element as it is, which includes all that were not lent. */
function finish(job: Job, targets: Targets): void {
  const { temporaries, x, method, bids } = job;
  const ofTarget = Addressing.of(x, targets.isWide);
  const array = paramGroup([outputParam(x.dtype)], [x]);
  launchGridStride(temporaries.stream, {
    name: 'scatter_store',
    count: bids ? targets.count : x.size,
    indexType: targets.indexType,
    groups: { array, ofTarget, targets: bids ? targets : noParams, tables: tablesOf(job, targets) },
    trace(params, each) {
      const [[pointer], [bits, ...tables]] = [params.array, params.tables];
      const visit = (slot: AnyValue, element: AnyValue) => {
        const tallies = loadTallies(job, tables, slot);
        const isUsed = tallies.map((ofPart) => (ofPart.flat()[0] as AnyValue).ne(0)).reduce((a, b) => a.or(b));
        return () =>
          when(isUsed, () => {
            const [offset] = ofTarget.offsets(params.ofTarget, element) as [AnyValue];
            const parts = partsOf(loadElement(pointer, x.dtype, offset));
            const combined = parts.map((part, index) => method.finish(part, tallies[index] as AnyValue[][], bits));
            storeElements(pointer, x.dtype, offset, [elementOf(combined)]);
          });
      };
      if (bids) targets.read(params.targets, (targetAt) => each((slot) => visit(slot, targetAt(slot).element)));
      else each((slot) => visit(slot, slot));
    },
  });
}
