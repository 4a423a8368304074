// One list of parameters gives the PTX, the checks of the arguments, and the types of both the body and `launch`.

import { type dtypes, invalid } from '@cu/base';
import type { ArgumentsOf } from '@cu/module';
import {
  type HalfOf,
  isValueType,
  type PackedType,
  type ScalarType,
  type ValueType,
  valueTypes,
} from '../emit/types.ts';
import { ConstPointer, Pointer } from './pointer.ts';
import { TracedSurface, TracedTexture } from './textures.ts';
import { type AnyValue, instruction, move, type Value } from './value.ts';

/** The type of a parameter: `'uint32'`, `'float32*'`, `'const float32*'` for memory that is only read, `'texture'` or `'surface'`. */
export type ParamType = ValueType | `${ValueType}*` | `const ${ValueType}*` | keyof typeof handles;

const handles = {
  texture: { Kind: TracedTexture, cType: 'cudaTextureObject_t' },
  surface: { Kind: TracedSurface, cType: 'cudaSurfaceObject_t' },
} as const;

/** What a kernel's body gets for a parameter. A union of pointer types is one pointer, whose methods can still be called. */
export type TracedParam<P> = [P] extends [`${infer T extends ValueType}*`]
  ? Pointer<T>
  : P extends `const ${infer T extends ValueType}*`
    ? ConstPointer<T>
    : P extends `${infer T extends ValueType}*`
      ? Pointer<T>
      : P extends 'texture'
        ? TracedTexture
        : P extends 'surface'
          ? TracedSurface
          : Value<P & ValueType>;

/** What a kernel's body is given. */
export type TracedParams<P extends readonly ParamType[]> = { -readonly [I in keyof P]: TracedParam<P[I]> };

type CName<T> = T extends PackedType
  ? `${(typeof dtypes)[HalfOf<T>]['cType']}2`
  : T extends keyof typeof handles
    ? (typeof handles)[T]['cType']
    : (typeof dtypes)[T & ScalarType]['cType'];
type CType<P> = P extends `const ${infer Rest}` ? CType<Rest> : P extends `${infer T}*` ? `${CName<T>}*` : CName<P>;

/** What a kernel's `launch` is given. */
export type LaunchArguments<P extends readonly ParamType[]> = ArgumentsOf<{ [I in keyof P]: CType<P[I]> }>;

/** A parameter, understood. */
export interface Param {
  /** Its declaration in PTX. */
  readonly declaration: string;
  /** Its C++ type. */
  readonly cType: string;
  /** Emits what reads it. */
  read(): Value<ValueType> | ConstPointer<ValueType> | TracedTexture | TracedSurface;
}

/** For our own kernels: the type of a parameter that is given a `Uint32Array` of this length, and is read through a pointer. */
export function tableParam(length: number): 'const uint32*' {
  return `table ${length}` as 'const uint32*';
}

/** Checks and reads the parameter list of the kernel `kernelName`. */
export function paramsOf(kernelName: string, types: readonly ParamType[], allowsTables: boolean): Param[] {
  return Array.from(types, (written, index) => {
    const name = `${kernelName}_param_${index}`;
    if (allowsTables && written.startsWith('table ')) return tableOf(name, Number(written.split(' ')[1]));
    if (written === 'texture' || written === 'surface') return handleOf(name, written);
    const [, constness = '', type, star = ''] =
      /^(const )?(\w+)(\*)?$/.exec(typeof written === 'string' ? written : '') ?? [];
    if (!isValueType(type) || (constness && !star)) {
      const remedy = `Write texture, surface, T, T* or const T*, where T is one of ${Object.keys(valueTypes).join(', ')}.`;
      throw invalid('kernel', `a type for parameter ${index + 1}`, written, remedy);
    }
    const { memory, cType } = valueTypes[type];
    return {
      declaration: `.param .${star ? 'u64' : memory} ${name}`,
      cType: constness + cType + star,
      read: () => (star ? readPointer(name, type, constness ? ConstPointer : Pointer) : readScalar(name, type)),
    };
  });
}

/** The text of a kernel up to the brace that opens its body. */
export function declarationOf(
  name: string,
  params: readonly Pick<Param, 'declaration'>[],
  directives: readonly string[],
): string {
  const declarations = params.map(({ declaration }) => `\n  ${declaration}`);
  return [`.visible .entry ${name}(${declarations.join(',')}\n)`, ...directives].join('\n');
}

function handleOf(name: string, kind: keyof typeof handles): Param {
  const { Kind, cType } = handles[kind];
  return { declaration: `.param .u64 ${name}`, cType, read: () => new Kind(readScalar(name, 'uint64')) };
}

function tableOf(name: string, length: number): Param {
  return {
    declaration: `.param .align 8 .b8 ${name}[${4 * length}]`,
    cType: 'struct Table',
    read: () => new ConstPointer('uint32', { space: 'param', base: move('uint64', name), byteOffset: 0 }),
  };
}

function readScalar(name: string, type: ValueType): AnyValue {
  const opcode = `ld.param.${valueTypes[type].memory}`;
  if (type !== 'bool') return instruction(type, opcode, `[${name}]`);
  return instruction(type, 'setp.ne.u32', instruction('uint8', opcode, `[${name}]`), '0');
}

function readPointer(name: string, type: ValueType, Kind: typeof ConstPointer): ConstPointer<ValueType> {
  const base = instruction('uint64', 'cvta.to.global.u64', readScalar(name, 'uint64'));
  return new Kind(type, { space: 'global', base, byteOffset: 0 });
}
