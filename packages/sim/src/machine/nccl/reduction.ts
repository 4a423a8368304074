// NCCL's arithmetic. Ranks are combined in order, and each step is rounded to the element type, as along a ring.

import { dtypes } from '@cu/base';
import { NcclDataType, NcclRedOp } from '@cu/driver/internal';
import { FORMATS, type Format } from '../../executor/numbers/formats.ts';

type Elements<T> = { [index: number]: T; readonly length: number };

/** How the elements of one type are stored and combined. */
interface Arithmetic<T> {
  readonly Storage: { new (buffer: ArrayBuffer): Elements<T>; readonly BYTES_PER_ELEMENT: number };
  /** Indexed by `NcclRedOp`. The average has no entry: it is a sum, scaled. */
  readonly combine: readonly ((a: T, b: T) => T)[];
  /** An average scales floats before the sum, and integers after it. */
  scaleInput?(value: T, rankCount: number): T;
  scaleSum?(value: T, rankCount: number): T;
}

type Storage<T> = Arithmetic<T>['Storage'];

const add = (a: number, b: number): number => a + b;
const skippingNaN = (pick: typeof add) => (a: number, b: number) =>
  Number.isNaN(a) ? b : Number.isNaN(b) ? a : pick(a, b);
const floatOps = [add, (a: number, b: number) => a * b, skippingNaN(Math.max), skippingNaN(Math.min)];

const integer = (Storage: Storage<number>): Arithmetic<number> => ({
  Storage,
  combine: [add, Math.imul, Math.max, Math.min],
  scaleSum: (sum, count) => sum / count,
});

const long = (Storage: Storage<bigint>): Arithmetic<bigint> => ({
  Storage,
  combine: [(a, b) => a + b, (a, b) => a * b, (a, b) => (a - b > 0n ? a : b), (a, b) => (a - b < 0n ? a : b)],
  scaleSum: (sum, count) => sum / BigInt(count),
});

const float = (Storage: Storage<number>, round: (value: number) => number): Arithmetic<number> => ({
  Storage,
  combine: floatOps,
  scaleInput: (value, count) => value * round(1 / count),
});

/** A float that is stored as its bits. Those of 8 bits saturate. */
function narrow(Storage: Storage<number>, format: Format): Arithmetic<number> {
  const limit = Storage.BYTES_PER_ELEMENT === 1 ? format.largest : Infinity;
  const decode = (bits: number): number => format.decode(bits);
  const encode = (value: number): number => format.encode(Math.max(-limit, Math.min(limit, value)), 'rn');
  return {
    Storage,
    combine: floatOps.map((op) => (a, b) => encode(op(decode(a), decode(b)))),
    scaleInput: (bits, count) => encode(decode(bits) * decode(encode(1 / count))),
  };
}

const arithmetics: Record<number, Arithmetic<number> | Arithmetic<bigint>> = {
  [NcclDataType.Int8]: integer(dtypes.int8.array),
  [NcclDataType.Uint8]: integer(dtypes.uint8.array),
  [NcclDataType.Int32]: integer(dtypes.int32.array),
  [NcclDataType.Uint32]: integer(dtypes.uint32.array),
  [NcclDataType.Int64]: long(dtypes.int64.array),
  [NcclDataType.Uint64]: long(dtypes.uint64.array),
  [NcclDataType.Float16]: narrow(dtypes.float16.array, FORMATS.f16),
  [NcclDataType.Float32]: float(dtypes.float32.array, Math.fround),
  [NcclDataType.Float64]: float(dtypes.float64.array, Number),
  [NcclDataType.Bfloat16]: narrow(dtypes.bfloat16.array, FORMATS.bf16),
  [NcclDataType.Float8e4m3]: narrow(Uint8Array, FORMATS.e4m3),
  [NcclDataType.Float8e5m2]: narrow(Uint8Array, FORMATS.e5m2),
};

/** The size of one element of an `NcclDataType`. */
export function elementBytes(dataType: number): number {
  return (arithmetics[dataType] as Arithmetic<unknown>).Storage.BYTES_PER_ELEMENT;
}

/** The reduction of each rank's bytes, in new memory. */
export function reduce(inputs: readonly Uint8Array[], dataType: number, op: number): Uint8Array {
  const { Storage, combine, scaleInput, scaleSum } = arithmetics[dataType] as Arithmetic<unknown>;
  const isAverage = op === NcclRedOp.Avg;
  const step = combine[isAverage ? NcclRedOp.Sum : op] as (a: unknown, b: unknown) => unknown;
  const scale = (elements: Elements<unknown>, by: typeof scaleSum): Elements<unknown> => {
    if (isAverage && by) for (let i = 0; i < elements.length; i++) elements[i] = by(elements[i], inputs.length);
    return elements;
  };

  const result = new Uint8Array(inputs[0] as Uint8Array);
  const totals = scale(new Storage(result.buffer), scaleInput);
  for (const input of inputs.slice(1)) {
    const elements = scale(new Storage(new Uint8Array(input).buffer), scaleInput);
    for (let i = 0; i < totals.length; i++) totals[i] = step(totals[i], elements[i]);
  }
  scale(totals, scaleSum);
  return result;
}
