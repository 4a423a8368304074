// The types of a kernel's values, and how PTX holds and spells each.

import { invalid } from '@cu/base';

/** The integer types. */
export type IntegerType = 'int8' | 'uint8' | 'int16' | 'uint16' | 'int32' | 'uint32' | 'int64' | 'uint64';
/** The integer types that fill a register. */
export type Word = 'int32' | 'uint32' | 'int64' | 'uint64';

/** The floating-point types. Arithmetic on the 16-bit ones is done in `float32`, and rounded. */
export type FloatType = 'float16' | 'bfloat16' | 'float32' | 'float64';
/** The type of a value in a kernel. */
export type ScalarType = 'bool' | IntegerType | FloatType;

/** A value of type `T` on the host. In a kernel it is a constant. */
export type Literal<T extends ScalarType> = Literals[T];

// A table rather than a conditional type, so that a function over any float type can use numbers.
type Literals = {
  [T in ScalarType]: T extends 'bool' ? boolean : T extends 'int64' | 'uint64' ? number | bigint : number;
};

/** The PTX type of a register. An integer of 8 or 16 bits is kept extended to 32. */
export type RegisterType = 'pred' | 'b16' | 'b32' | 'b64' | 'f32' | 'f64';

/** All that tracing needs to know of a type. */
export interface TypeInfo {
  readonly kind: 'bool' | 'int' | 'uint' | 'float';
  readonly bytes: 1 | 2 | 4 | 8;
  readonly register: RegisterType;
  /** The suffix of arithmetic on its register. */
  readonly arithmetic: string;
  /** The suffix of loads, stores and parameters. */
  readonly memory: string;
  /** Its C++ name, by which `@cu/module` checks arguments. */
  readonly cType: string;
}

function row(
  kind: TypeInfo['kind'],
  bytes: TypeInfo['bytes'],
  register: RegisterType,
  arithmetic: string,
  memory: string,
  cType: string,
): TypeInfo {
  return { kind, bytes, register, arithmetic, memory, cType };
}

/** The types, by name. */
export const scalarTypes: Readonly<Record<ScalarType, TypeInfo>> = {
  bool: row('bool', 1, 'pred', 'pred', 'u8', 'bool'),
  int8: row('int', 1, 'b32', 's32', 's8', 'int8_t'),
  uint8: row('uint', 1, 'b32', 'u32', 'u8', 'uint8_t'),
  int16: row('int', 2, 'b32', 's32', 's16', 'int16_t'),
  uint16: row('uint', 2, 'b32', 'u32', 'u16', 'uint16_t'),
  int32: row('int', 4, 'b32', 's32', 's32', 'int32_t'),
  uint32: row('uint', 4, 'b32', 'u32', 'u32', 'uint32_t'),
  int64: row('int', 8, 'b64', 's64', 's64', 'int64_t'),
  uint64: row('uint', 8, 'b64', 'u64', 'u64', 'uint64_t'),
  float16: row('float', 2, 'b16', 'f16', 'b16', '__half'),
  bfloat16: row('float', 2, 'b16', 'bf16', 'b16', '__nv_bfloat16'),
  float32: row('float', 4, 'f32', 'f32', 'f32', 'float'),
  float64: row('float', 8, 'f64', 'f64', 'f64', 'double'),
};

/** Whether `name` names a type. */
export function isScalarType(name: unknown): name is ScalarType {
  return typeof name === 'string' && Object.hasOwn(scalarTypes, name);
}

/** Throws unless `type` names a type. */
export function checkType(call: string, type: unknown): void {
  if (!isScalarType(type)) throw invalid(call, `a type (${Object.keys(scalarTypes).join(', ')})`, type);
}

/** Whether it is an integer type, signed or not. */
export function isInteger(type: ScalarType): type is IntegerType {
  const { kind } = scalarTypes[type];
  return kind === 'int' || kind === 'uint';
}

/** Whether it is one of the 16-bit floats. */
export function isHalf(type: ScalarType): type is 'float16' | 'bfloat16' {
  return scalarTypes[type].register === 'b16';
}

/** The unsigned type with the size of `type`. */
export function unsignedOf(type: ScalarType): IntegerType {
  return `uint${8 * scalarTypes[type].bytes}` as IntegerType;
}
