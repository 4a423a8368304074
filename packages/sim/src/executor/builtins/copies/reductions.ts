// What `cp.reduce.async.bulk` and `red.async` do to each element of their target.

import { FORMATS, type Format } from '../../numbers/formats.ts';
import type { Reduction } from './transfer.ts';

const INTEGER_UPDATES: Record<string, (old: bigint, b: bigint) => bigint> = {
  add: (old, b) => old + b,
  min: (old, b) => (old - b < 0n ? old : b),
  max: (old, b) => (old - b > 0n ? old : b),
  inc: (old, b) => (old >= b ? 0n : old + 1n),
  dec: (old, b) => (old === 0n || old > b ? b : old - 1n),
  and: (old, b) => old & b,
  or: (old, b) => old | b,
  xor: (old, b) => old ^ b,
};

const ignoringNaN = (pick: (a: number, b: number) => number) => (old: number, b: number) =>
  pick(Number.isNaN(old) ? b : old, Number.isNaN(b) ? old : b);

const FLOAT_UPDATES: Record<string, (old: number, b: number) => number> = {
  add: (old, b) => old + b,
  min: ignoringNaN(Math.min),
  max: ignoringNaN(Math.max),
};

/** The names of the operations. */
export const REDUCTION_NAMES = Object.keys(INTEGER_UPDATES);

interface Codec<T> {
  readonly byteCount: number;
  get(view: DataView, at: number): T;
  set(view: DataView, at: number, value: T): void;
}

function integers(bits: number, isSigned: boolean): Codec<bigint> {
  const extend = isSigned ? BigInt.asIntN : BigInt.asUintN;
  return {
    byteCount: bits / 8,
    get: (view, at) => extend(bits, bits === 64 ? view.getBigUint64(at, true) : BigInt(view.getUint32(at, true))),
    set: (view, at, value) =>
      bits === 64 ? view.setBigUint64(at, value, true) : view.setUint32(at, Number(BigInt.asUintN(32, value)), true),
  };
}

function floats(format: Format, width: 16 | 32, flushes = false): Codec<number> {
  const flush = (bits: number): number => (flushes ? format.flush(bits) : bits);
  return {
    byteCount: width / 8,
    get: (view, at) => format.decode(flush(view[`getInt${width}`](at, true))),
    set: (view, at, value) => view[`setInt${width}`](at, flush(format.encode(value, 'rn')), true),
  };
}

const INTEGERS: Record<string, Codec<bigint>> = Object.fromEntries(
  ['b32', 'u32', 's32', 'b64', 'u64', 's64'].map((name) => [name, integers(Number(name.slice(1)), name[0] === 's')]),
);

const FLOATS: Record<string, Codec<number>> = {
  f16: floats(FORMATS.f16, 16),
  bf16: floats(FORMATS.bf16, 16),
  f32: floats(FORMATS.f32, 32),
  'f32.ftz': floats(FORMATS.f32, 32, true),
  f64: {
    byteCount: 8,
    get: (view, at) => view.getFloat64(at, true),
    set: (view, at, value) => view.setFloat64(at, value, true),
  },
};

function elementwise<T>(codec: Codec<T> | undefined, update: ((old: T, b: T) => T) | undefined): Reduction | undefined {
  if (!codec || !update) return undefined;
  return (target, source) => {
    for (let at = 0; at < target.byteLength; at += codec.byteCount) {
      codec.set(target, at, update(codec.get(target, at), codec.get(source, at)));
    }
  };
}

/** The reduction for an operation and a type, if there is one. */
export function reductionOf(name: string, type: string): Reduction | undefined {
  return elementwise(INTEGERS[type], INTEGER_UPDATES[name]) ?? elementwise(FLOATS[type], FLOAT_UPDATES[name]);
}
