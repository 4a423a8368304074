// What a C++ type means for a launch. Declared signatures and demangled names both come here as text.

import { bufferDTypes, bytesPerElement, dtypes } from '@cu/base';
import type { DType } from '@cu/context';
import { spelling } from '../names/spelling.ts';

const isWindows = process.platform === 'win32';

/** The C++ types that the table of dtypes does not name. Device code follows its host in `long` and the sign of `char`. */
const otherScalars: Record<string, DType> = {
  bool: 'uint8',
  char: process.arch === 'arm64' && !isWindows ? 'uint8' : 'int8',
  char8_t: 'uint8',
  char16_t: 'uint16',
  char32_t: 'uint32',
  long: isWindows ? 'int32' : 'int64',
  'unsigned long': isWindows ? 'uint32' : 'uint64',
  'long long': 'int64',
  'unsigned long long': 'uint64',
  _Float16: 'float16',
};

/** The element type of each scalar, by its canonical spelling. */
const scalars = new Map<string, DType>([
  ...bufferDTypes.map((dtype) => [spelling(dtypes[dtype].cType), dtype] as const),
  ...Object.entries(otherScalars),
]);

/** A scalar, or a vector such as `float4`. */
export interface Numbers {
  readonly kind: 'numbers';
  readonly name: string;
  readonly dtype: DType;
  readonly length: number;
  readonly align: number;
  readonly isVector: boolean;
}

/** The kinds of type that take different arguments. An opaque one is a struct, an enum or a typedef such as `T::type`. */
export type CType =
  | Numbers
  | { readonly kind: 'pointer'; readonly name: string; readonly target: CType }
  | { readonly kind: 'texture' | 'surface' | 'address' | 'int128' | 'void'; readonly name: string }
  | { readonly kind: 'opaque' | 'struct' | 'enum'; readonly name: string };

const specialKinds = new Map(
  Object.entries({
    cudaTextureObject_t: 'texture',
    CUtexObject: 'texture',
    cudaSurfaceObject_t: 'surface',
    CUsurfObject: 'surface',
    CUdeviceptr: 'address',
    __int128: 'int128',
    'unsigned __int128': 'int128',
    void: 'void',
  } as const),
);

/** Reads a type as it is written in C++. */
export function cTypeOf(written: string): CType {
  const keyword = /^[\w\s]*?\b(struct|class|union|enum)\b/.exec(written)?.[1];
  const spelt = spelling(written.replace(/\b(?:const|volatile|__grid_constant__)\b/g, ' '));
  // A pointer to rows of numbers is a pointer to numbers.
  const name = spelt.replace(/\([*&]\)(?:\[\d*\])+$/, '*');
  let depth = 0;
  while (name.at(-1 - depth) === '*' || name.at(-1 - depth) === '&') depth++;
  const base = name.slice(0, name.length - depth);
  let type = baseType(base, keyword);
  for (let level = 1; level <= Math.min(depth, 8); level++)
    type = { kind: 'pointer', name: `${type.name}*`, target: type };
  return type;
}

function baseType(name: string, keyword: string | undefined): CType {
  const special = specialKinds.get(name);
  if (special) return { kind: special, name };
  if (/^CUtensorMap(_st)?$/.test(name)) return { kind: 'struct', name: 'CUtensorMap' };
  const dtype = scalars.get(name);
  if (dtype) return { kind: 'numbers', name, dtype, length: 1, align: bytesPerElement(dtype), isVector: false };
  if (name.endsWith(')') && name.includes('(*)(')) return { kind: 'pointer', name, target: { kind: 'void', name } };
  return vectorType(name) ?? { kind: keyword ? (keyword === 'enum' ? 'enum' : 'struct') : 'opaque', name };
}

function vectorType(name: string): Numbers | undefined {
  const complex = /^(?:thrust|cuda|std)::(?:\w+::)*complex<(float|double)>$/.exec(name)?.[1];
  const plain = complex ? `${complex}2` : name.replace(/^dim3$/, 'uint3');
  const match = /^(u?)(char|short|int|long|longlong|float|double|__half|__nv_bfloat16)([1-4])(?:_(16|32)a)?$/.exec(
    plain,
  );
  if (!match) return undefined;
  const [, sign, element = '', count, stated] = match;
  const scalar = `${sign ? 'unsigned ' : element === 'char' ? 'signed ' : ''}${element.replace('longlong', 'long long')}`;
  const dtype = scalars.get(scalar);
  if (!dtype) return undefined;
  const length = Number(count);
  const natural = Math.min(16, bytesPerElement(dtype) * (length === 3 || name.startsWith('std') ? 1 : length));
  return { kind: 'numbers', name, dtype, length, align: Number(stated ?? natural), isVector: true };
}

/** Whether it is 64 bits that lead to memory: a pointer, a `CUdeviceptr`, a texture or a surface. */
export function leadsToMemory({ kind }: CType): boolean {
  return kind === 'pointer' || kind === 'address' || kind === 'texture' || kind === 'surface';
}

/** What is left of a type without its pointers. */
export function baseOf(type: CType): CType {
  return type.kind === 'pointer' ? baseOf(type.target) : type;
}

/** Equal for types that only a typedef or a qualifier tells apart, such as `long` and `long long`. */
export function identityOf(type: CType): string {
  switch (type.kind) {
    case 'pointer':
      return `${identityOf(type.target)}*`;
    case 'numbers':
      return type.name === 'bool' ? 'bool' : `${type.dtype}${type.isVector ? `x${type.length}` : ''}`;
    case 'texture':
    case 'surface':
    case 'address':
      return 'uint64';
    default:
      return type.name;
  }
}
