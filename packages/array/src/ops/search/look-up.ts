// The operations that look each element up in a sorted table.

import { cudaError, type DType, invalid } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { type ConstPointer, constant, select, type Value } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { Addressing, positionType } from '../../codegen/addressing.ts';
import { equalElements } from '../../codegen/arithmetic.ts';
import { convertElement, type Element, loadElement, storeElements } from '../../codegen/element.ts';
import { inputParam, outputParam } from '../../codegen/params.ts';
import { keyOf, paired, precedes } from '../../codegen/sort/keys.ts';
import { countLeading } from '../../codegen/sort/search.ts';
import { checkReal, checkVector } from '../../core/checks.ts';
import type { IndexDType } from '../../core/dtype.ts';
import { type NDArray, produce } from '../../core/ndarray.ts';
import { isWhole, promote } from '../../core/promotion.ts';
import { launchGridStride, type ParamGroup, paramGroup } from '../../schedule/grid-stride.ts';
import { sortRows } from '../../schedule/sort.ts';
import type { Temporaries } from '../../schedule/temporaries.ts';
import { fillWith } from '../creation/filled.ts';
import { dense } from './operands.ts';

/** Where among equal elements a value goes: before them, or after. */
export type Side = 'left' | 'right';

/** In a kernel: a value, and its place in a table of `length` elements. */
interface Found {
  readonly value: Element;
  readonly place: AnyValue;
  readonly length: AnyValue;
  at(place: AnyValue): Element;
  /** Whether the value equals the element at a place. */
  isAt(place: AnyValue): Value<'bool'>;
}

/** No dtype holds both `uint64` and a signed integer, so those stay as they are. */
type Common = DType | 'integers';

function commonOf(a: NDArray, b: NDArray): Common {
  const dtype = promote(a.dtype, b.dtype);
  return isWhole(a.dtype) && isWhole(b.dtype) && !isWhole(dtype) ? 'integers' : dtype;
}

/** A key that orders integers of any type. */
function integerKey(element: Element): AnyValue[] {
  const value = element as AnyValue;
  return [value.ge(0).to('uint32'), value.to('int64').to('uint64')];
}

interface LookUp<R extends DType> {
  readonly name: string;
  /** Contiguous, and not empty. */
  readonly table: NDArray;
  readonly queries: NDArray;
  /** What the two are compared as. */
  readonly common: Common;
  readonly side: Side;
  readonly dtype: R;
  readonly more?: ParamGroup;
  /** The result, before it is converted to `dtype`. `params` are those of `more`. */
  finish(found: Found, params: readonly unknown[]): AnyValue;
}

function lookUp<R extends DType>(stream: StreamState, job: LookUp<R>): NDArray<R> {
  const { name, table, queries, common, side, dtype, more = paramGroup([], []) } = job;
  return produce(stream, queries.shape, dtype, (result) => {
    if (result.size === 0) return;
    const addressing = Addressing.of(queries);
    const placeType = positionType(table.size);
    const types = [outputParam(dtype), inputParam(table.dtype), placeType, inputParam(queries.dtype)] as const;
    const arrays = paramGroup(types, [result, table, table.size, queries], [table.dtype, queries.dtype, common, side]);
    launchGridStride(stream, {
      name,
      count: result.size,
      indexType: addressing.indexType,
      groups: { arrays, addressing, more },
      trace(params, each) {
        const [results, sorted, length, values] = params.arrays;
        const compared = (element: Element): Element =>
          common === 'integers' ? element : convertElement(element, common);
        const keyFor = common === 'integers' ? integerKey : (element: Element) => paired(keyOf(element));
        const at = (place: AnyValue): Element => compared(loadElement(sorted, table.dtype, place));
        each((position) => {
          const given = loadElement(
            values,
            queries.dtype,
            addressing.offsets(params.addressing, position)[0] as AnyValue,
          );
          return () => {
            const value = compared(given);
            const key = keyFor(value);
            const place = countLeading(length, (tried) => {
              const other = keyFor(at(tried));
              return side === 'left' ? precedes(other, key) : precedes(key, other).not();
            });
            const isAt = (tried: AnyValue): Value<'bool'> =>
              common === 'integers'
                ? keyFor(at(tried))
                    .map((word, index) => word.eq(key[index] as AnyValue))
                    .reduce((all, one) => all.and(one))
                : equalElements(value, at(tried));
            const answer = job.finish({ value, place, length, at, isAt }, params.more);
            storeElements(results, dtype, position, [convertElement(answer, dtype)]);
          };
        });
      },
    });
  });
}

function filled<D extends DType>({ stream }: Temporaries, like: NDArray, dtype: D, item: number): NDArray<D> {
  return produce(stream, like.shape, dtype, (result) => fillWith('fill', stream, result, item));
}

/** NumPy's `searchsorted`, in an array of one axis. */
export function searchSorted<I extends IndexDType>(
  temporaries: Temporaries,
  sorted: NDArray,
  queries: NDArray,
  side: Side,
  dtype: I,
): NDArray<I> {
  if (sorted.size === 0) return filled(temporaries, queries, dtype, 0);
  const [table, common] = [dense(temporaries, sorted), commonOf(sorted, queries)];
  const finish = ({ place }: Found): AnyValue => place;
  return lookUp(temporaries.stream, { name: 'search_sorted', table, queries, common, side, dtype, finish });
}

/** NumPy's `isin`. */
export function isIn(temporaries: Temporaries, x: NDArray, members: NDArray, invert: boolean): NDArray<'bool'> {
  const { stream } = temporaries;
  if (members.size === 0) return filled(temporaries, x, 'bool', Number(invert));
  const source = temporaries.reshaped(dense(temporaries, members), [members.size]);
  const table = temporaries.empty(source.shape, source.dtype);
  sortRows({ stream, source, descending: false, values: table });
  return lookUp(stream, {
    name: 'is_in',
    table,
    queries: x,
    common: commonOf(x, members),
    side: 'left',
    dtype: 'bool',
    more: paramGroup(['bool'], [invert]),
    finish: ({ place, length, isAt }, [isInverted]) => isAt(place.min(length.sub(1))).xor(isInverted as Value<'bool'>),
  });
}

type Real = Value<'float64'>;

/** What `interp` gives outside its points. */
export interface Ends {
  readonly left?: number;
  readonly right?: number;
}

/** NumPy's `interp`, which computes in float64. */
export function interp(
  temporaries: Temporaries,
  x: NDArray,
  xp: NDArray,
  fp: NDArray,
  dtype: DType,
  ends: Ends,
): NDArray {
  const call = 'array.interp';
  checkReal(call, x, xp, fp);
  checkVector(call, '"xp"', xp);
  checkVector(call, '"fp"', fp, xp.size);
  if (xp.size === 0) throw cudaError('CU_INVALID_ARGUMENT', `${call} needs at least one point, and "xp" is empty.`);
  const outside = (['left', 'right'] as const).flatMap((name) => {
    const end = ends[name];
    if (end !== undefined && typeof end !== 'number') throw invalid(call, `a number for "${name}"`, end);
    return [end !== undefined, end ?? 0];
  });
  return lookUp(temporaries.stream, {
    name: 'interp',
    table: dense(temporaries, xp),
    queries: x,
    common: 'float64',
    side: 'right',
    dtype,
    more: paramGroup(
      [inputParam(fp.dtype), 'bool', 'float64', 'bool', 'float64'],
      [dense(temporaries, fp), ...outside],
    ),
    finish: interpolated,
  });
}

function interpolated({ value, place, length, at }: Found, params: readonly unknown[]): Real {
  const [heights, hasLeft, left, hasRight, right] = params as [ConstPointer, Value<'bool'>, Real, Value<'bool'>, Real];
  const x = value as Real;
  const [before, after] = [place.max(1).sub(1), place.min(length.sub(1))];
  const [x0, x1] = [at(before), at(after)] as [Real, Real];
  const [y0, y1] = [heights.at(before).to('float64'), heights.at(after).to('float64')];
  const slope = y1.sub(y0).div(x1.sub(x0));
  // An infinite point makes one of the two forms NaN.
  const [forwards, backwards] = [slope.mul(x.sub(x0)).add(y0), slope.mul(x.sub(x1)).add(y1)];
  const cases: [Value<'bool'>, Real][] = [
    [x.isNaN(), constant('float64', Number.NaN)],
    [hasLeft.and(place.eq(0)), left],
    [hasRight.and(x.gt(x1)), right],
    [before.eq(after).or(x.eq(x0)), y0],
    [forwards.isNaN().not(), forwards],
    [backwards.isNaN().and(y0.eq(y1)), y0],
  ];
  return cases.reduceRight((otherwise, [applies, answer]) => select(applies, answer, otherwise), backwards);
}
