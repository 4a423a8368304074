// Host values as PTX constants.

import { encodeHalf, invalid, isHalf } from '@cu/base';
import { type ScalarType, scalarTypes } from './types.ts';

const scratch = new DataView(new ArrayBuffer(8));

/** The constant of `type` that `value` is. A float is rounded; a value that the type cannot hold is refused. */
export function literal(call: string, type: ScalarType, value: unknown): string {
  const text = spell(type, value);
  if (text !== undefined) return text;
  throw invalid(call, `a traced ${type}, or a constant that ${type} can hold`, value);
}

function spell(type: ScalarType, value: unknown): string | undefined {
  const { kind, bytes } = scalarTypes[type];
  if (kind === 'bool') return typeof value === 'boolean' ? String(Number(value)) : undefined;
  if (kind === 'float') return typeof value === 'number' ? spellFloat(type, value) : undefined;
  if (typeof value !== 'bigint' && !Number.isSafeInteger(value)) return undefined;
  const whole = BigInt(value as number | bigint);
  if (whole !== (kind === 'int' ? BigInt.asIntN : BigInt.asUintN)(8 * bytes, whole)) return undefined;
  // The least int64 has no decimal form, since PTX reads a minus sign as an operator.
  return bytes === 8 && whole !== BigInt.asIntN(32, whole) ? `0x${BigInt.asUintN(64, whole).toString(16)}` : `${whole}`;
}

function spellFloat(type: ScalarType, value: number): string | undefined {
  if (isHalf(type)) return encodeHalf(type, value)?.toString();
  if (type === 'float64') {
    scratch.setFloat64(0, value);
    return `0d${scratch.getBigUint64(0).toString(16).padStart(16, '0')}`;
  }
  if (Number.isFinite(value) !== Number.isFinite(Math.fround(value))) return undefined;
  scratch.setFloat32(0, value);
  return `0f${scratch.getUint32(0).toString(16).padStart(8, '0')}`;
}
