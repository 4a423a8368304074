import { checkFlag, dtypes, invalid } from '@cu/base';
import { select, type Value } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { Addressing, needsWide } from '../../codegen/addressing.ts';
import { inputParam, outputParam } from '../../codegen/params.ts';
import { checkReal } from '../../core/checks.ts';
import { flatten } from '../../core/host-items.ts';
import { axesOf, permuted, pick, shapeOf, sizeOf } from '../../core/layout.ts';
import { isNDArray, type NDArray, produce, viewOf } from '../../core/ndarray.ts';
import { meanType } from '../../core/promotion.ts';
import { launchGridStride, paramGroup } from '../../schedule/grid-stride.ts';
import { type Ranked, selectRanks } from '../../schedule/select.ts';
import type { Temporaries } from '../../schedule/temporaries.ts';
import { fillWith } from '../creation/filled.ts';
import type { AxisOptions } from '../reduce/methods.ts';
import { dense } from '../search/operands.ts';

/** Where each method moves a place in the sorted elements that is between two of them. */
const methods = {
  linear: (place: number) => place,
  lower: Math.floor,
  higher: Math.ceil,
  midpoint: (place: number) => (Math.floor(place) + Math.ceil(place)) / 2,
  nearest: (place: number) => (place % 1 === 0.5 ? 2 * Math.round(place / 2) : Math.round(place)),
};

/** Which axes a quantile goes over, and what it is when it falls between two elements. */
export interface QuantileOptions extends AxisOptions {
  /** As in NumPy. By default `'linear'`. */
  readonly method?: 'linear' | 'lower' | 'higher' | 'midpoint' | 'nearest';
}

/** NumPy's `quantile`. */
export function quantile(
  call: string,
  temporaries: Temporaries,
  x: NDArray,
  q: unknown,
  options?: QuantileOptions,
): NDArray {
  const { stream } = temporaries;
  const { keepDims = false, method = 'linear' } = options ?? {};
  checkReal(call, x);
  checkFlag(call, 'keepDims', keepDims);
  if (!Object.hasOwn(methods, method))
    throw invalid(call, `one of ${Object.keys(methods).join(', ')} for "method"`, method);
  const fractions = fractionsOf(call, q);
  const axes = axesOf(call, options?.axis, x.ndim);
  const others = [...x.shape.keys()].filter((axis) => !axes.includes(axis));
  const [rows, length] = [sizeOf(pick(x.shape, others)), sizeOf(pick(x.shape, axes))];
  const kept = keepDims ? x.shape.map((each, axis) => (axes.includes(axis) ? 1 : each)) : pick(x.shape, others);
  return produce(stream, shapeOf(call, [...fractions.shape, ...kept]), meanType(x.dtype), (result) => {
    if (result.size === 0) return;
    if (length === 0) {
      fillWith(call, stream, result, Number.NaN);
      return;
    }
    const lines = dense(temporaries, temporaries.add(viewOf(x, permuted(x, [...others, ...axes]))));
    const places = fractions.items.map((fraction) => methods[method](fraction * (length - 1)));
    const ranks = places.flatMap((place) => [Math.floor(place), Math.ceil(place)]);
    interpolate(
      call,
      temporaries,
      result,
      selectRanks(temporaries, temporaries.reshaped(lines, [rows, length]), ranks),
      places,
    );
  });
}

function fractionsOf(call: string, q: unknown) {
  const need = 'numbers from 0 to 1 on the host';
  if (isNDArray(q)) throw invalid(call, need, q, 'Read them first, with await q.toArray().');
  const { shape, items: given } = flatten(call, q);
  const items = Array.from(given, (item) => {
    if (typeof item === 'number' && item >= 0 && item <= 1) return item;
    throw invalid(call, need, item, 'Divide a percentile by 100.');
  });
  return { shape, items };
}

type Real = Value<'float64'>;

/** Writes the value of each row at each of `places`, the rows changing fastest. */
function interpolate(
  call: string,
  temporaries: Temporaries,
  result: NDArray,
  ranked: Ranked,
  places: readonly number[],
): void {
  const { values, columnOf } = ranked;
  const [rows, columns] = values.shape as [number, number];
  const items = places.flatMap((place) => [columnOf(Math.floor(place)), columnOf(Math.ceil(place)), place % 1]);
  const recipes = temporaries.upload(call, { shape: [items.length], items }, 'float64');
  const isWide = needsWide([result.size], []) || needsWide([values.size], []);
  const addressing = new Addressing(
    [places.length, rows],
    [
      [3, 0],
      [0, columns],
    ],
    isWide,
  );
  const types = [outputParam(result.dtype), inputParam(values.dtype), 'const float64*', 'uint64'] as const;
  launchGridStride(temporaries.stream, {
    name: 'quantile',
    count: result.size,
    indexType: addressing.indexType,
    groups: { arrays: paramGroup(types, [result, values, recipes, columns - 1]), addressing },
    trace(params, each) {
      const [results, all, table, lastColumn] = params.arrays;
      each((position) => {
        const [ofRecipe, ofRow] = addressing.offsets(params.addressing, position) as [AnyValue, AnyValue];
        const at = (column: AnyValue): Real => all.offset(ofRow).at(column.to('uint64')).to('float64');
        const recipe = table.offset(ofRecipe);
        const between = mix(at(recipe.at(0)), at(recipe.at(1)), recipe.at(2));
        const value =
          dtypes[values.dtype].kind === 'float' ? select(at(lastColumn).isNaN(), Number.NaN, between) : between;
        return () => results.set(position, value.to(results.type));
      });
    },
  });
}

/** From the nearer end, as NumPy does. Halfway, and where the difference is not finite, it is a weighted mean. */
function mix(lower: Real, upper: Real, part: Real): Real {
  const [gap, rest] = [upper.sub(lower), part.neg().add(1)];
  const stepped = select(part.lt(0.5), lower.add(gap.mul(part)), upper.sub(gap.mul(rest)));
  const weighted = lower.mul(rest).add(upper.mul(part));
  return select(lower.eq(upper), lower, select(gap.isFinite().and(part.ne(0.5)), stepped, weighted));
}
