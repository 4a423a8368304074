// Attention for one query of each head, as in a step of generating text. A tile would be nearly all padding, and its steps would
// wait for each other. Here a block takes a query, its warps share out the keys, and a few lanes take each key.

import type { DType } from '@cu/array';
import { prefetchLine, suffixOf, vectorLength as vectorLengthOf } from '@cu/array/internal';
import {
  barrier,
  blockIdx,
  type ConstPointer,
  constant,
  gridDim,
  type ParamType,
  type Pointer,
  range,
  type ScalarType,
  select,
  shared,
  type TracedKernel,
  threadIdx,
  type Value,
  variable,
  warp,
  when,
} from '@cu/kernel';
import { type AnyValue, acrossLanes, libraryKernel, waitForEarlierWork, warpSize } from '@cu/kernel/internal';
import { clampKeyLength } from './key-length.ts';
import { type Float, inverseOf, weightOf, withoutInfinity } from './softmax.ts';

/** A block has as many warps as a warp has lanes, so that one warp can merge the results of all. */
export const decodeThreads = warpSize * warpSize;
/** How many keys a lane loads before it uses the first. More would not fit its registers. */
const batchLength = 2;

/** All that the kernel's code depends on. */
export interface DecodeVariant {
  readonly dtype: DType;
  /** Of keys and of values: whole vectors, and no more of them than a warp has lanes. */
  readonly width: number;
  /** The dtype of the array that has the count of keys, if there is one. */
  readonly lengthType: DType | undefined;
}

type Count = Value<'uint32'>;

/** The parameters of an array: its address, and its strides in elements. */
type Strided = [first: ConstPointer, batch: Value<'int64'>, head: Value<'int64'>, row: Value<'int64'>];

/** The rows of one head. */
interface Rows {
  readonly first: ConstPointer;
  readonly stride: Value<'int64'>;
}

/** How the lanes of a warp divide a key. */
interface Lanes {
  readonly vectorLength: number;
  /** A power of two. */
  readonly perKey: number;
  /** Where this lane's vector starts. A spare lane is past the end of the key, and repeats its last vector. */
  readonly column: Count;
  readonly isSpare: Value<'bool'>;
}

/** What a warp has found in its share of the keys. A lane has the sums of its own columns. */
interface WarpResult {
  readonly peak: Float;
  readonly total: Float;
  readonly sums: readonly Float[];
}

/**
 * Its grid is [heads, batches]. Its parameters are the result; q, k and v as `Strided`; how many heads share their keys; what
 * takes a score to base 2; the count of keys; and if there are lengths, those as `Strided` and the slot of their check.
 */
export function decodeKernel(variant: DecodeVariant): TracedKernel {
  const { dtype, width, lengthType } = variant;
  const strided = (type: DType) => [`const ${type}*`, 'int64', 'int64', 'int64'];
  const types = [`${dtype}*`, ...[dtype, dtype, dtype].flatMap(strided), 'uint32', 'float32', 'uint32'];
  if (lengthType) types.push(...strided(lengthType), 'uint64*');

  const body = (...params: unknown[]): void => {
    const out = params.shift() as Pointer;
    const [q, k, v] = [0, 1, 2].map(() => params.splice(0, 4)) as [Strided, Strided, Strided];
    const [group, toBase2, keyCount] = params.splice(0, 3) as [Count, Float, Count];
    const [lengths, slot] = [params.splice(0, 4) as Strided, params[0] as Pointer<'uint64'>];
    const [head, batch, lanes] = [blockIdx.x, blockIdx.y, lanesOf(variant)];
    const [keys, values] = [k, v].map((x) => rowsOf(x, batch, head.div(group))) as [Rows, Rows];
    range(threadIdx.x.div(lanes.perKey), keyCount, decodeThreads / lanes.perKey, (key) => {
      for (const rows of [keys, values]) prefetchLine(rowAt(rows, key).offset(lanes.column));
    });
    waitForEarlierWork();

    const query = vectorOf(rowsOf(q, batch, head).first, lanes);
    const given = lengthType && (rowsOf(lengths, batch, constant('uint32', 0)).first.at(0) as AnyValue);
    const count = given ? clampKeyLength(given, keyCount, slot) : keyCount;
    const result = attend(lanes, query, keys, values, count, toBase2);
    merge(variant, lanes, result, toBase2, out.offset(batch.mulAdd(gridDim.x, head).mul(width)));
  };
  return libraryKernel(`attention_decode_${suffixOf(dtype)}`, types as ParamType[], body, { block: decodeThreads });
}

function lanesOf({ dtype, width }: DecodeVariant): Lanes {
  const vectorLength = vectorLengthOf(dtype);
  const perKey = 2 ** Math.ceil(Math.log2(width / vectorLength));
  const wanted = threadIdx.x.and(perKey - 1).mul(vectorLength);
  return { vectorLength, perKey, column: wanted.min(width - vectorLength), isSpare: wanted.ge(width) };
}

function rowsOf([first, batchStride, headStride, stride]: Strided, batch: Count, head: Count): Rows {
  return { first: first.offset(batch.to('int64').mul(batchStride).add(head.to('int64').mul(headStride))), stride };
}

function rowAt({ first, stride }: Rows, index: Count): ConstPointer {
  return first.offset(index.to('int64').mul(stride));
}

function vectorOf(row: ConstPointer, { column, vectorLength }: Lanes): Float[] {
  return row.load(column, vectorLength).map((element: AnyValue) => element.to('float32'));
}

/** Combines a value over the lanes whose numbers differ only in the bits from `from` up to `to`. */
function overLanes(value: Float, combine: 'add' | 'max', from = 1, to = warpSize): Float {
  const bits = [1, 2, 4, 8, 16].filter((bit) => bit >= from && bit < to);
  return acrossLanes(value, bits, (a, b) => a[combine](b));
}

function attend(lanes: Lanes, query: Float[], keys: Rows, values: Rows, count: Count, toBase2: Float): WarpResult {
  const { perKey, isSpare } = lanes;
  const keysPerWarp = warpSize / perKey;
  const [peak, total] = [variable('float32', -Infinity), variable('float32', 0)];
  const sums = query.map(() => variable('float32', 0));
  const warpStart = threadIdx.x.div(warpSize).mul(batchLength * keysPerWarp);

  range(warpStart, count, (batchLength * decodeThreads) / perKey, (start) => {
    const batch = Array.from({ length: batchLength }, (_, index) => {
      const place = start.add(warp.lane.div(perKey)).add(index * keysPerWarp);
      const [key, value] = [keys, values].map((rows) => vectorOf(rowAt(rows, place.min(count.sub(1))), lanes));
      return { isKey: place.lt(count), key: key as Float[], value: value as Float[] };
    });
    const scores = batch.map(({ isKey, key }) => {
      const product = key.reduce((sum, x, at) => x.mulAdd(query[at] as Float, sum), constant('float32', 0));
      return select(isKey, overLanes(select(isSpare, 0, product), 'add', 1, perKey), -Infinity);
    });
    const risen = overLanes(
      scores.reduce<Float>((a, b) => a.max(b), peak),
      'max',
      perKey,
    );
    const top = withoutInfinity(risen);
    const decay = weightOf(peak, top, toBase2);
    for (const each of [total, ...sums]) each.set(each.mul(decay));
    peak.set(risen);
    for (const [index, { isKey, value }] of batch.entries()) {
      when(isKey, () => {
        const weight = weightOf(scores[index] as Float, top, toBase2);
        total.set(total.add(weight));
        for (const [at, sum] of sums.entries()) sum.set(weight.mulAdd(value[at] as Float, sum));
      });
    }
  });
  const overKeys = (value: Float): Float => overLanes(value, 'add', perKey);
  return { peak, total: overKeys(total), sums: sums.map(overKeys) };
}

/** Each warp writes its result to shared memory. Then a warp takes each vector of columns, with a lane for each result. */
function merge({ dtype, width }: DecodeVariant, lanes: Lanes, result: WarpResult, toBase2: Float, out: Pointer): void {
  const { vectorLength, perKey, column, isSpare } = lanes;
  // A row has a warp's sums, peak and total. With an odd pitch, the elements of a column are in different banks.
  const pitch = (width + 2) | 1;
  const table = shared('float32', warpSize * pitch);
  const [lane, warpIndex] = [warp.lane, threadIdx.x.div(warpSize)];
  const [own, theirs] = [warpIndex, lane].map((row) => table.offset(row.mul(pitch))) as [typeof table, typeof table];
  const put = (from: Count | number, values: readonly Float[]): void => {
    for (const [at, value] of values.entries()) own.offset(from).set(at, value);
  };
  when(lane.lt(perKey).and(isSpare.not()), () => put(column, result.sums));
  when(lane.eq(0), () => put(width, [result.peak, result.total]));
  barrier();

  when(warpIndex.lt(width / vectorLength), () => {
    const peak = theirs.at(width);
    const weight = weightOf(peak, withoutInfinity(overLanes(peak, 'max')), toBase2);
    const weighted = (value: Float): Float => overLanes(value.mul(weight), 'add');
    const [first, inverse] = [warpIndex.mul(vectorLength), inverseOf(weighted(theirs.at(width + 1)))];
    const elements = Array.from({ length: vectorLength }, (_, at) =>
      weighted(theirs.offset(first).at(at))
        .mul(inverse)
        .to(dtype as ScalarType),
    );
    when(lane.eq(0), () => out.store(first, elements));
  });
}
