// Flash attention. A block takes a tile of queries through the keys, and keeps only a running maximum, total and weighted
// sum for each query, which it rescales whenever the maximum rises.

import type { DType } from '@cu/array';
import { suffixOf } from '@cu/array/internal';
import {
  constant,
  type Pointer,
  range,
  type ScalarType,
  select,
  type Tile,
  type TileParamType,
  type TracedArray,
  tile,
  type Value,
  when,
} from '@cu/kernel';
import { type AnyValue, TileTemplate } from '@cu/kernel/internal';
import { clampKeyLength } from './key-length.ts';
import { type Float, inverseOf, weightOf, withoutInfinity } from './softmax.ts';
import type { Tiling } from './tiling.ts';

/** All that the kernel's code depends on, besides the layouts of its arrays. */
export interface Variant {
  readonly tiling: Tiling;
  readonly dtype: DType;
  readonly isCausal: boolean;
  /** Along an axis that a mask does not vary in, it has the length 1. */
  readonly mask: { readonly dtype: DType; readonly hasRows: boolean; readonly hasColumns: boolean } | undefined;
  /** Where the count of keys is: the dtype of an array, or in the parameter alone. Without one, all keys count. */
  readonly length: DType | 'host' | undefined;
  /** Whether scores are scaled before their maximum is taken, as a mask to add or a scale that is not ordinary needs. */
  readonly scalesFirst: boolean;
  /** Whether blocks share out the keys, and leave a result and a weight for each part to `mergeKernel`. */
  readonly hasParts: boolean;
}

type Count = Value<'uint32'>;
type Floats = Tile<'float32'>;

/** The arrays are [batch, heads, rows, columns], and those of parts have an axis before that. */
interface Params {
  readonly out: TracedArray;
  /** For each part and query: its greatest score, and the total of its weights. */
  readonly peaks?: TracedArray<'float32'>;
  readonly totals?: TracedArray<'float32'>;
  readonly q: TracedArray;
  readonly k: TracedArray;
  readonly v: TracedArray;
  readonly mask?: TracedArray;
  readonly lengths?: TracedArray<'int32'>;
  readonly scale: Float;
  readonly keyCount: Count;
  readonly slot?: Pointer<'uint64'>;
}

/** What scores are kept in. */
export const scoreType = (dtype: DType) => (dtype === 'float64' ? dtype : 'float32') as 'float32';

const normalized = (sums: Floats, totals: Floats): Floats => sums.mul(totals.map(inverseOf));

/** Its parameters are those of `Params` that the variant has, in that order. */
export function attentionKernel(variant: Variant): TileTemplate {
  const { tiling, dtype, mask, length, hasParts } = variant;
  const [scores, axes] = [scoreType(dtype), '[][][][]'];
  const hasLengths = length !== undefined && length !== 'host';
  const types = Object.entries({
    out: hasParts ? `${scores}[]${axes}` : `${dtype}${axes}`,
    peaks: hasParts && `${scores}[]${axes}`,
    totals: hasParts && `${scores}[]${axes}`,
    q: `const ${dtype}${axes}`,
    k: `const ${dtype}${axes}`,
    v: `const ${dtype}${axes}`,
    mask: mask && `const ${mask.dtype === 'bool' ? 'uint8' : mask.dtype}${axes}`,
    lengths: hasLengths && `const ${length}${axes}`,
    scale: scores,
    keyCount: 'uint32',
    slot: hasLengths && 'uint64*',
  }).filter(([, type]) => type);
  const body = (...args: unknown[]): void =>
    attend(variant, Object.fromEntries(types.map(([name], at) => [name, args[at]])) as unknown as Params);
  const params = types.map(([, type]) => type as TileParamType);
  return new TileTemplate(`attention_${suffixOf(dtype)}`, params, body, tiling.options, false);
}

function attend(variant: Variant, params: Params): void {
  const { tiling, dtype, isCausal, hasParts, scalesFirst } = variant;
  const { queries, keys, keyWidth, valueWidth, band } = tiling;
  const { out, q, k, scale } = params;
  const [batches, heads, queryCount] = out.shape.slice(-4) as [Count, Count, Count];
  const parts = hasParts ? (out.shape[0] as Count) : constant('uint32', 1);
  const [type, queryTiles] = [scoreType(dtype), tile.count(queryCount, queries)];
  const toBase2 = scalesFirst ? constant(type, Math.LOG2E) : scale.mul(Math.LOG2E);

  const attendTile = (task: Count, fromEnd: Count): void => {
    const [part, batch, head] = [task.rem(parts), task.div(parts).div(heads), task.div(parts).rem(heads)];
    /** An array with fewer items along an axis has each for several. */
    const within = ({ shape }: TracedArray): Count[] => [
      batch.min((shape[0] as Count).sub(1)),
      head.div(heads.div(shape[1] as Count)),
    ];
    // The longest causal rows go first, so that all blocks end together.
    const i = queryTiles.sub(1).sub(fromEnd);
    const keyCount = keyCountOf(params, batch);
    const v = variant.length ? params.v.truncate(2, keyCount) : params.v;
    // How many keys the tile's first query sees. The last query sees all, and each before it one fewer.
    const seen = keyCount.to('int32').sub(isCausal ? queryCount.sub(i.mulAdd(queries, 1)).to('int32') : 0);
    const seenBy = (row: Count) =>
      isCausal ? seen.min(keyCount.to('int32').sub(row.to('int32'))).add(row.to('int32')) : seen;
    const steps = tile.count(seenBy(constant('uint32', queries - 1)), keys);
    const partSteps = steps.add(parts).sub(1).div(parts);

    const query = q.load([...within(q), i, 0], [queries, keyWidth]);
    const peak = tile.variable(type, [queries, 1], -Infinity);
    const total = tile.variable(type, [queries, 1], 0);
    const sum = tile.variable(type, [queries, valueWidth], 0);
    const [ofK, ofV, ofMask] = [within(k), within(v), params.mask && within(params.mask)];
    range(part.mul(partSteps), part.add(1).mul(partSteps).min(steps), (j) => {
      const products = tile.dot(query, k.load([...ofK, j, 0], [keys, keyWidth]).transpose()) as Floats;
      const scaled = scalesFirst ? products.mul(scale) : products;
      const scores = tile.variable(type, [queries, keys], masked(variant, scaled, params.mask, ofMask, i, j));
      const first = j.mul(keys).to('int32');
      when(first.add(keys).gt(seen), () => {
        const visible = tile.from([queries, 1], (row) => seenBy(row).sub(first));
        scores.set(
          tile.map([scores, visible], (x, count, _, column) => select(column.to('int32').lt(count), x, -Infinity)),
        );
      });

      const risen = peak.maximum(scores.max(1));
      const weigh = (x: Float, top: Float): Float => weightOf(x, top, toBase2);
      const top = risen.map(withoutInfinity);
      const [weights, decay] = [tile.map([scores, top], weigh), tile.map([peak, top], weigh)];
      peak.set(risen);
      total.set(total.mul(decay).add(weights.sum(1)));
      sum.set(sum.mul(decay));
      sum.addProduct(weights.to(dtype as ScalarType), v.load([...ofV, j, 0], [keys, valueWidth]));
    });

    const index = [batch, head, i, 0];
    if (!hasParts) out.store(index, normalized(sum, total).to(dtype as ScalarType));
    else {
      out.store([part, ...index], sum);
      params.peaks?.store([part, ...index], peak);
      params.totals?.store([part, ...index], total);
    }
  };
  tile.forEach([batches.mul(heads).mul(parts), queryTiles], attendTile, { band });
}

function keyCountOf({ lengths, keyCount, slot }: Params, batch: Count): Count {
  if (!lengths || !slot) return keyCount;
  const given = lengths.at(batch.min((lengths.shape[0] as Count).sub(1)), 0, 0, 0) as AnyValue;
  return clampKeyLength(given, keyCount, slot, (report) =>
    tile.from([1, 1], () => {
      report();
      return keyCount;
    }),
  );
}

function masked(
  { mask: kind, tiling }: Variant,
  scores: Floats,
  mask: TracedArray | undefined,
  matrix: readonly Count[] | undefined,
  i: Count,
  j: Count,
): Floats {
  if (!(kind && mask && matrix)) return scores;
  const index = [...matrix, kind.hasRows ? i : 0, kind.hasColumns ? j : 0];
  const items = mask.load(index, [kind.hasRows ? tiling.queries : 1, kind.hasColumns ? tiling.keys : 1]);
  return tile.map([scores, items], (x, item) =>
    kind.dtype === 'bool' ? select((item as AnyValue).ne(0), x, -Infinity) : x.add((item as AnyValue).to(x.type)),
  );
}

/** The most parts that `mergeKernel` takes. */
export const maxParts = 32;

/**
 * Joins the parts of each query's result. Its parameters are the result [queries, width], the parts' sums
 * [queries, parts, width], their peaks and totals [queries, parts, 1], and what takes a peak to base 2.
 */
export function mergeKernel(dtype: DType, width: number): TileTemplate {
  const scores = scoreType(dtype);
  type Parts = TracedArray<'float32'>;
  const body = (out: TracedArray, sums: Parts, peaks: Parts, totals: Parts, toBase2: Float): void =>
    tile.forEach([out.shape[0] as Count, tile.count(out.shape[1] as Count, width)], (query, j) => {
      const [partPeaks, partTotals] = [peaks, totals].map((x) => x.load([query, 0, 0], [maxParts, 1])) as [
        Floats,
        Floats,
      ];
      const peak = partPeaks.map((each, part) => select(part.lt(peaks.shape[1] as Count), each, -Infinity));
      const weights = tile.map([peak, peak.max(0)], (x, top) => weightOf(x, withoutInfinity(top), toBase2));
      const sum = sums.load([query, 0, j], [maxParts, width]).mul(weights).sum(0);
      out.store([query, j], normalized(sum, partTotals.mul(weights).sum(0)).to(dtype as ScalarType));
    });
  const types = [`${dtype}[][]`, ...Array(3).fill(`const ${scores}[][][]`), scores];
  return new TileTemplate(
    `attention_merge_${suffixOf(dtype)}`,
    types,
    body,
    { warps: 1, blocksPerMultiprocessor: 4 },
    false,
  );
}
