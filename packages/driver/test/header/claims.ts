// Turns the rows of our tables into statements that a C compiler can judge. Nothing here is particular to one library.

import type { DriverFunction } from '../../src/api/functions.ts';
import { fieldBytes, type StructLayout } from '../../src/api/layout.ts';
import type { Param, Passing } from '../../src/api/params.ts';
import { planCall } from '../../src/libcuda/marshal.ts';
import { koffi } from '../../src/native/koffi.ts';

/** Something that we assume of a header. */
export interface Claim {
  readonly about: string;
  /** A constant expression of C. */
  readonly holds: string;
  /** A name that is meant as it is written, whatever macro the header has for it. */
  readonly unmapped?: string;
}

/** The C type that is read back from an out-parameter of each kind. */
const readAs: Partial<Record<Passing, string>> = {
  int: 'int32_t',
  uint: 'uint32_t',
  boolean: 'int32_t',
  uint64: 'uint64_t',
  handle: 'uint64_t',
  float: 'float',
  'ipc-handle': 'struct { char bytes[64]; }',
  'unique-id': 'struct { char bytes[128]; }',
  'tensor-map': 'struct { char bytes[128]; }',
};

const cTypesOf = (params: readonly Param[]): string[] => params.flatMap(({ c }) => c.split(', '));

/** Calling conventions tell only two classes of scalar apart: floating point, and integers with pointers. */
const isFloat = (value: string): string => `(__builtin_classify_type(${value}) == __builtin_classify_type(0.0))`;

/** The header declares exactly this symbol, with these types. */
export function signatureClaim({ symbol, params }: DriverFunction, resultType: string): Claim {
  const list = cTypesOf(params).join(', ') || 'void';
  return {
    about: `${resultType} ${symbol}(${list})`,
    holds: `__builtin_types_compatible_p(__typeof__(${symbol}), ${resultType}(${list}))`,
    unmapped: symbol,
  };
}

/** A C program that calls `name` is linked to this symbol, and not to another version with the same signature. */
export function symbolClaim(name: string, { symbol }: DriverFunction): Claim {
  return { about: `${name} is ${symbol}`, holds: `__builtin_strcmp(EXPANDED(${name}), "${symbol}") == 0` };
}

/** Each argument is passed, and each result read, with the size and class of its C type. */
export function passingClaims({ symbol, params }: DriverFunction): Claim[] {
  const cTypes = cTypesOf(params);
  const { args } = planCall(params);
  if (args.length !== cTypes.length) return [{ about: `${symbol} is passed ${args.length} arguments`, holds: '0' }];

  const passed = args.map(({ type }, index) => {
    const { size, primitive } = koffi().type(type);
    const zero = `(${cTypes[index]}){0}`;
    // The conditional widens a char or a short to an int, as a C caller does.
    const promotedSize = `sizeof(1 ? ${zero} : ${zero})`;
    return {
      about: `${symbol} is passed its ${cTypes[index]} as ${typeof type === 'string' ? type : 'a struct'}`,
      holds: `${promotedSize} == ${size} && ${isFloat(zero)} == ${Number(primitive.startsWith('Float'))}`,
    };
  });
  const read = params
    .filter(({ out, passing, c }) => out && passing !== 'string' && c !== 'void *')
    .map(({ c, passing }) => {
      const [theirs, ours] = [`*(${c})0`, `(${readAs[passing]}){0}`];
      return {
        about: `${symbol} has its ${c} read as ${readAs[passing]}`,
        holds: `sizeof(${theirs}) == sizeof(${ours}) && ${isFloat(theirs)} == ${isFloat(ours)}`,
      };
    });
  return [...passed, ...read];
}

/** The struct has this size, and its fields these offsets, sizes and classes. */
export function structClaims(name: string, { byteCount, offsets, kinds }: StructLayout): Claim[] {
  return [
    { about: `${name} has ${byteCount} bytes`, holds: `sizeof(${name}) == ${byteCount}` },
    ...Object.entries(kinds).map(([path, kind]) => {
      const member = path.replace(/\.(\d+)/g, '[$1]');
      const field = `((${name} *)0)->${member}`;
      return {
        about: `${name}.${member} is ${kind} at ${offsets[path]}`,
        holds: [
          `offsetof(${name}, ${member}) == ${offsets[path]}`,
          `sizeof(${field}) == ${fieldBytes(kind)}`,
          `${isFloat(field)} == ${Number(kind === 'float')}`,
        ].join(' && '),
      };
    }),
  ];
}

/** The constants, whose C names are `prefix` and their keys, have these values. */
export function constantClaims(values: Readonly<Record<string, number>>, prefix = ''): Claim[] {
  return Object.entries(values).map(([key, value]) => ({
    about: `${prefix}${key} is ${value}`,
    holds: `(intptr_t)${prefix}${key} == ${value}`,
  }));
}
