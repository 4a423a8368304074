// The types of a kernel's values, and how PTX holds and spells each.

import { type DTypeKind, dtypes, invalid, isHalf } from '@cu/base';

/** The integer types. */
export type IntegerType = 'int8' | 'uint8' | 'int16' | 'uint16' | 'int32' | 'uint32' | 'int64' | 'uint64';
/** The integer types that fill a register. */
export type Word = 'int32' | 'uint32' | 'int64' | 'uint64';

/** The floating-point types. Arithmetic on the 16-bit ones gives the result of `float32`, rounded. */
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

/** How PTX holds and spells a type. */
export interface TypeInfo {
  readonly kind: Exclude<DTypeKind, 'complex'>;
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

/** The types, by name: every dtype that is not complex. */
export const scalarTypes = Object.fromEntries(
  Object.entries(dtypes).flatMap(([type, { kind, bytes, cType }]) =>
    kind === 'complex' ? [] : [[type, { kind, bytes, cType, ...spellingOf(type as ScalarType) }]],
  ),
) as Readonly<Record<ScalarType, TypeInfo>>;

/** Whether `name` names a type. */
export function isScalarType(name: unknown): name is ScalarType {
  return typeof name === 'string' && Object.hasOwn(scalarTypes, name);
}

/** Throws unless `type` names a type. */
export function checkType(call: string, type: unknown): void {
  if (!isScalarType(type)) throw invalid(call, `a type (${Object.keys(scalarTypes).join(', ')})`, type);
}

/** The unsigned type with the size of `type`. */
export function unsignedOf(type: ScalarType): IntegerType {
  return `uint${8 * scalarTypes[type].bytes}` as IntegerType;
}
