import { checkFlag, invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import { type ConstPointer, select } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { Addressing } from '../../codegen/addressing.ts';
import { inputParam } from '../../codegen/params.ts';
import { counting, countOf } from '../../codegen/tally/table.ts';
import { checkReal } from '../../core/checks.ts';
import { onStreamOf } from '../../core/choose-stream.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { isWhole, sumType } from '../../core/promotion.ts';
import { scope } from '../../lazy/scope.ts';
import { launchGridStride, paramGroup } from '../../schedule/grid-stride.ts';
import { tally } from '../../schedule/tally.ts';
import type { Temporaries } from '../../schedule/temporaries.ts';
import { arrayOf, dense } from '../search/operands.ts';
import { asCounts, binNumbers, sumWeights } from './bincount.ts';
import { binFinder, edgeType, evenEdges, givenEdges } from './edges.ts';

interface Request extends StreamOptions {
  readonly bins?: unknown;
  readonly range?: unknown;
  readonly weights?: unknown;
  readonly density?: unknown;
}

const call = 'array.histogram';

/** NumPy's `histogram`. */
export function histogram(temporaries: Temporaries, x: NDArray, request: Request): { counts: NDArray; edges: NDArray } {
  const { bins = 10, range, weights, density = false } = request;
  const on = onStreamOf(request);
  checkReal(call, x);
  checkFlag(call, 'density', density);
  const areEven = typeof bins === 'number';
  if (!areEven && range !== undefined) throw invalid(call, 'edges or a "range", not both', range);
  const edges = areEven ? evenEdges(call, temporaries, x, bins, range, on) : givenEdges(call, temporaries, x, bins, on);
  const totals = temporaries.add(
    weights === undefined
      ? asCounts(count(temporaries, x, edges, areEven))
      : weigh(temporaries, x, edges, areEven, arrayOf(call, temporaries, weights)),
  );
  const counts = density ? densityOf(totals, edges, on) : totals;
  const floats = dense(temporaries, edges, edgeType(edges.dtype));
  temporaries.release([counts, floats]);
  return { counts, edges: floats };
}

/** What a kernel that finds the bin of each element of `x` takes. */
function binning(x: NDArray, edges: NDArray, areEven: boolean) {
  const addressing = Addressing.of(x);
  const arrays = paramGroup(
    [inputParam(x.dtype), inputParam(edges.dtype), 'uint32'],
    [x, edges, edges.size - 1],
    areEven,
  );
  return {
    launch: { count: x.size, indexType: addressing.indexType, groups: { arrays, addressing } },
    /** In the kernel: the function that loads a position, and returns what finds its bin. */
    begin(params: Record<'arrays' | 'addressing', unknown[]>) {
      const [values, bounds, count] = params.arrays as [ConstPointer, ConstPointer<'float32' | 'float64'>, AnyValue];
      const find = binFinder(bounds, count, areEven);
      return (position: AnyValue) => {
        const value = values.at(addressing.offsets(params.addressing, position)[0] as AnyValue);
        return () => find(value);
      };
    },
  };
}

function count(temporaries: Temporaries, x: NDArray, edges: NDArray, areEven: boolean): NDArray {
  const slotCount = edges.size - 1;
  if (x.size === 0) return temporaries.zeros([slotCount], 'uint64');
  const { launch, begin } = binning(x, edges, areEven);
  return tally(temporaries, {
    ...launch,
    name: 'histogram',
    rule: counting,
    dtype: 'uint64',
    slotCount,
    depth: 8,
    perMultiprocessor: edges.dtype === 'float32' && !launch.groups.addressing.isWide ? 2 : 1,
    trace(params, each) {
      const load = begin(params);
      each((position) => {
        const find = load(position);
        return () => {
          const { bin, isInside } = find();
          return countOf(bin, isInside);
        };
      });
    },
  });
}

/** The values that are in no bin go to one more, which is dropped. */
function weigh(temporaries: Temporaries, x: NDArray, edges: NDArray, areEven: boolean, weights: NDArray): NDArray {
  const numbers = temporaries.empty(x.shape, 'uint32');
  if (x.size > 0) {
    const { launch, begin } = binning(x, edges, areEven);
    launchGridStride(temporaries.stream, {
      ...launch,
      name: 'histogram_bins',
      groups: { ...launch.groups, results: paramGroup(['uint32*', 'uint32'], [numbers, edges.size - 1]) },
      trace(params, each) {
        const [load, [results, outside]] = [begin(params), params.results];
        each((position) => {
          const find = load(position);
          return () => {
            const { bin, isInside } = find();
            results.set(position, select(isInside, bin, outside));
          };
        });
      },
    });
  }
  const bins = binNumbers(call, numbers, edges.size);
  using sums = sumWeights(call, temporaries, bins, edges.size, weights, sumType(weights.dtype));
  return sums.slice([0, -1]);
}

function densityOf(totals: NDArray, edges: NDArray, on: StreamOptions): NDArray {
  return scope(() => {
    // A width can overflow int64.
    const bounds = isWhole(edges.dtype) ? edges.astype('uint64', on) : edges;
    const widths = bounds.slice([1]).sub(bounds.slice([0, -1]), on);
    const sums = totals.astype('float64', on);
    return sums.div(widths, on).div(sums.sum(on), on);
  });
}
