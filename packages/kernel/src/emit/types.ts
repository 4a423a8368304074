// The types of a kernel's values, and how PTX holds and spells each.

import { type DTypeKind, dtypes, type Half, invalid } from '@cu/base';

/** The integer types. */
export type IntegerType = 'int8' | 'uint8' | 'int16' | 'uint16' | 'int32' | 'uint32' | 'int64' | 'uint64';
/** The integer types that fill a register. */
export type Word = 'int32' | 'uint32' | 'int64' | 'uint64';

/** The floating-point types. Arithmetic on the 16-bit ones gives the result of `float32`, rounded. */
export type FloatType = 'float16' | 'bfloat16' | 'float32' | 'float64';
/** The type of one number, or of a truth. */
export type ScalarType = 'bool' | IntegerType | FloatType;
/** Two 16-bit floats, on both of which an operation works at once. */
export type PackedType = 'float16x2' | 'bfloat16x2';
/** The type of a value in a kernel. */
export type ValueType = ScalarType | PackedType;

/** The type of each half of a pair. */
export const halfOf = { float16x2: 'float16', bfloat16x2: 'bfloat16' } as const;
/** The type of each half of a pair of type `T`. */
export type HalfOf<T extends PackedType> = { float16x2: 'float16'; bfloat16x2: 'bfloat16' }[T];

/** A value of type `T` on the host. In a kernel it is a constant, which fills both halves of a pair. */
export type Literal<T extends ValueType> = Literals[T];

// A table rather than a conditional type, so that a function over any float type can use numbers.
type Literals = {
  [T in ValueType]: T extends 'bool' ? boolean : T extends 'int64' | 'uint64' ? number | bigint : number;
};

/** The PTX type of a register. An integer of 8 or 16 bits is kept extended to 32. */
export type RegisterType = 'pred' | 'b16' | 'b32' | 'b64' | 'f32' | 'f64';

/** How PTX holds and spells a type. */
export interface TypeInfo {
  readonly kind: Exclude<DTypeKind, 'complex'> | 'packed';
  readonly bytes: 1 | 2 | 4 | 8;
  readonly register: RegisterType;
  /** The suffix of arithmetic on its register. */
  readonly arithmetic: string;
  /** The suffix of loads, stores and parameters. */
  readonly memory: string;
  /** Its C++ name, by which `@cu/module` checks arguments. */
  readonly cType: string;
}

function spellingOf(type: ScalarType): Pick<TypeInfo, 'register' | 'arithmetic' | 'memory'> {
  const { kind, bytes } = dtypes[type];
  const bits = 8 * bytes;
  if (kind === 'bool') return { register: 'pred', arithmetic: 'pred', memory: 'u8' };
  if (isHalf(type)) return { register: 'b16', arithmetic: type === 'float16' ? 'f16' : 'bf16', memory: 'b16' };
  const registerBits = bits === 64 ? 64 : 32;
  const letter = ({ int: 's', uint: 'u', float: 'f' } as const)[kind];
  return {
    register: `${letter === 'f' ? 'f' : 'b'}${registerBits}`,
    arithmetic: letter + registerBits,
    memory: letter + bits,
  };
}

/** The scalar types, by name: every dtype that is not complex. */
export const scalarTypes = Object.fromEntries(
  Object.entries(dtypes).flatMap(([type, { kind, bytes, cType }]) =>
    kind === 'complex' ? [] : [[type, { kind, bytes, cType, ...spellingOf(type as ScalarType) }]],
  ),
) as Readonly<Record<ScalarType, TypeInfo>>;

function pairOf(half: ScalarType): TypeInfo {
  const { arithmetic, cType } = scalarTypes[half];
  return {
    kind: 'packed',
    bytes: 4,
    register: 'b32',
    arithmetic: `${arithmetic}x2`,
    memory: 'b32',
    cType: `${cType}2`,
  };
}

/** All the types, by name. */
export const valueTypes: Readonly<Record<ValueType, TypeInfo>> = {
  ...scalarTypes,
  float16x2: pairOf('float16'),
  bfloat16x2: pairOf('bfloat16'),
};

/** Whether `name` names a type. */
export function isValueType(name: unknown): name is ValueType {
  return typeof name === 'string' && Object.hasOwn(valueTypes, name);
}

/** Whether `type` is a pair of halves. */
export function isPacked(type: unknown): type is PackedType {
  return type === 'float16x2' || type === 'bfloat16x2';
}

/** Whether `type` is one 16-bit float. */
export function isHalf(type: ValueType): type is Half {
  return type === 'float16' || type === 'bfloat16';
}

/** Whether `type` is an integer, of either sign. */
export function isInteger(type: ValueType): type is IntegerType {
  const { kind } = valueTypes[type];
  return kind === 'int' || kind === 'uint';
}

/** Throws unless `type` names a type. */
export function checkType(call: string, type: unknown): void {
  if (!isValueType(type)) throw invalid(call, `a type (${Object.keys(valueTypes).join(', ')})`, type);
}

/** The unsigned type with the size of `type`. */
export function unsignedOf(type: ValueType): IntegerType {
  return `uint${8 * valueTypes[type].bytes}` as IntegerType;
}
