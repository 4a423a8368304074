// The fields that have no fields of their own. Each takes what a parameter of its type does.

import { bytesOf, bytesPerElement, decodeHalf, dtypes, isHalf } from '@cu/base';
import type { DType } from '@cu/context';
import type { ValueType } from '../images/layouts.ts';
import { cTypeOf, leadsToMemory } from '../params/c-type.ts';
import type { DeviceMemory } from '../params/signature.ts';
import { slotOf, spanOf } from '../params/slots.ts';
import { type Codec, wrongType } from './codec.ts';

type Read = Codec['read'];

const readers: Record<Exclude<DType, 'float16' | 'bfloat16'>, Read> = {
  int8: (view, offset) => view.getInt8(offset),
  uint8: (view, offset) => view.getUint8(offset),
  int16: (view, offset) => view.getInt16(offset, true),
  uint16: (view, offset) => view.getUint16(offset, true),
  int32: (view, offset) => view.getInt32(offset, true),
  uint32: (view, offset) => view.getUint32(offset, true),
  int64: (view, offset) => view.getBigInt64(offset, true),
  uint64: (view, offset) => view.getBigUint64(offset, true),
  float32: (view, offset) => view.getFloat32(offset, true),
  float64: (view, offset) => view.getFloat64(offset, true),
};

/** The codec of a value in the field `field`. */
export function valueCodec(type: ValueType, field: string): Codec {
  const slot = slotOf({ offset: 0, size: type.size }, type.name);
  const cType = cTypeOf(type.name);
  const takesMemory = leadsToMemory(cType) || ['unsigned long long', 'CUtensorMap'].includes(cType.name);
  return {
    takes: slot.takes,
    write(view, offset, value, inner) {
      if (!slot.write(view, offset, value)) return wrongType(type.name, slot.takes, value, slot);
      if (takesMemory && spanOf(value)) inner.push({ memory: value as DeviceMemory, field, offset });
      return undefined;
    },
    read: readerOf(type),
    mapPointers: takesMemory ? (value, map) => map(value, slot.dtype) : undefined,
  };
}

/** The codec of a bit-field, which starts at bit `first` of its byte. */
export function bitFieldCodec(type: ValueType, [first, count]: readonly [number, number]): Codec {
  const cType = cTypeOf(type.name);
  const isBool = cType.name === 'bool';
  const isSigned = isSignedType(type);
  const half = 1n << BigInt(count - 1);
  const [min, max] = isSigned ? [-half, half - 1n] : [0n, isBool ? 1n : 2n * half - 1n];
  const takes = isBool ? 'true or false' : `a whole number from ${min} to ${max}`;
  const byteCount = Math.ceil((first + count) / 8);
  return {
    takes,
    write(view, offset, value) {
      const isWhole = Number.isSafeInteger(value) || typeof value === (isBool ? 'boolean' : 'bigint');
      const whole = isWhole ? BigInt(value as number) : undefined;
      if (whole === undefined || whole < min || whole > max) return wrongType(`${type.name} : ${count}`, takes, value);
      let bits = BigInt.asUintN(count, whole) << BigInt(first);
      for (let at = offset; bits > 0n; at++, bits >>= 8n) view.setUint8(at, view.getUint8(at) | Number(bits & 0xffn));
      return undefined;
    },
    read(view, offset) {
      const bits = unsignedAt(view, offset, byteCount) >> BigInt(first);
      const whole = isSigned ? BigInt.asIntN(count, bits) : BigInt.asUintN(count, bits);
      return isBool ? whole !== 0n : type.size < 8 ? Number(whole) : whole;
    },
    mapPointers: undefined,
  };
}

function isSignedType({ name, isSigned = false }: ValueType): boolean {
  const type = cTypeOf(name);
  if (type.kind === 'int128') return !name.startsWith('unsigned');
  return type.kind === 'numbers' ? dtypes[type.dtype].kind === 'int' : isSigned;
}

function unsignedAt(view: DataView, offset: number, byteCount: number): bigint {
  return bytesOf(view)
    .subarray(offset, offset + byteCount)
    .reduceRight((sum, byte) => (sum << 8n) | BigInt(byte), 0n);
}

function readerOf(value: ValueType): Read {
  const type = cTypeOf(value.name);
  switch (type.kind) {
    case 'numbers': {
      if (type.name === 'bool') return (view, offset) => view.getUint8(offset) !== 0;
      const { dtype, length } = type;
      const read: Read = isHalf(dtype)
        ? (view, offset) => decodeHalf(dtype, view.getUint16(offset, true))
        : readers[dtype];
      const step = bytesPerElement(dtype);
      return type.isVector ? (view, offset) => Array.from({ length }, (_, i) => read(view, offset + i * step)) : read;
    }
    case 'enum':
    case 'int128':
      return bitFieldCodec(value, [0, 8 * value.size]).read;
    case 'struct':
      return (view, offset) => Uint8Array.from(bytesOf(view).subarray(offset, offset + value.size));
    default:
      return readers.uint64;
  }
}
