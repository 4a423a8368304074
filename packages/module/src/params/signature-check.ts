// Whether C++ types can be those of a kernel's parameters.

import { bytesPerElement, cudaError, invalid, isHalf, isInteger as isIntegerDType } from '@cu/base';
import type { KernelLayout, Param } from '../images/image.ts';
import type { Source } from '../images/source.ts';
import { baseOf, type CType, cTypeOf, identityOf } from './c-type.ts';
import { pointeeTypesOf } from './pointees.ts';

/** What is known of a kernel's parameters. */
export interface KernelParameters {
  readonly layout: KernelLayout;
  readonly declaration: string;
  /** Their C++ types. */
  readonly types: readonly string[] | undefined;
}

/** A parameter by what its image says. */
export function describeParam({ type, isArray, size }: Param): string {
  return type === undefined || isArray ? `${size} byte${size === 1 ? '' : 's'}` : `.${type}`;
}

function fits(type: CType, { size, type: ptx, isArray, isPointer }: Param): boolean {
  // A cubin has no types and `.b32` is none, so there only the size can disagree.
  const is = (pattern: RegExp): boolean => ptx === undefined || (!isArray && (/^b\d/.test(ptx) || pattern.test(ptx)));
  const isStruct = ptx === undefined || isArray === true;
  const isInteger = is(/^[su]/) && !isPointer;
  switch (type.kind) {
    case 'numbers':
      if (size !== type.length * bytesPerElement(type.dtype)) return false;
      if (type.isVector) return isStruct;
      if (isHalf(type.dtype)) return isStruct || is(/f16$/);
      return isIntegerDType(type.dtype) ? isInteger : is(/^f/) && !isPointer;
    case 'pointer':
    case 'address':
      return size === 8 && is(/^[su]/);
    case 'texture':
    case 'surface':
      return size === 8 && isInteger;
    case 'int128':
      return size === 16;
    case 'enum':
      return [1, 2, 4, 8].includes(size) && isInteger;
    case 'struct':
      return isStruct;
    default:
      return type.kind === 'opaque';
  }
}

/** A mangled name keeps `T::type` and `decltype` as they were written, so those may be any of the built-in types. */
function canBeSame(declared: CType, real: CType): boolean {
  const { kind, name } = baseOf(real);
  const isAlias = kind === 'opaque' && /::\w+$|^decltype\(/.test(name);
  return identityOf(declared) === identityOf(real) || (isAlias && baseOf(declared).kind === 'numbers');
}

/** Why `types` cannot be the kernel's, if they cannot. */
export function mismatchOf(
  types: readonly string[],
  { layout, types: known }: Omit<KernelParameters, 'declaration'>,
): string | undefined {
  const { params } = layout;
  if (types.length !== params.length)
    return `The signature has ${types.length} parameters, and the kernel has ${params.length}.`;
  for (const [index, written] of types.entries()) {
    const [type, param, real] = [cTypeOf(written), params[index] as Param, known?.[index]];
    const isOther = real !== undefined && !canBeSame(type, cTypeOf(real));
    if (isOther || !fits(type, param)) {
      return `Parameter ${index + 1} is declared as ${written}, and is ${isOther ? real : describeParam(param)} in the kernel.`;
    }
  }
  return undefined;
}

/** Throws unless `signature` is a list of types. */
export function checkSignatureForm(signature: readonly string[]): void {
  if (Array.isArray(signature) && [...signature].every((type) => typeof type === 'string')) return;
  throw invalid('module.kernel', "a signature such as ['float*', 'int']", signature);
}

/** Throws unless a user's signature can be the kernel's. */
export function checkSignature(signature: readonly string[], kernel: KernelParameters, source: Source): void {
  const reason =
    mismatchOf(signature, kernel) ??
    (kernel.types
      ? undefined
      : (signature.map(unknownTypeReason).find(Boolean) ?? misreading(signature, kernel.layout, source)));
  if (reason)
    throw cudaError(
      'CU_WRONG_SIGNATURE',
      `${kernel.declaration} does not have the signature (${signature.join(', ')}).`,
      reason,
    );
}

/** Why the kernel's code would misread what one of the declared pointers points to, if it would. */
function misreading(signature: readonly string[], { name }: KernelLayout, source: Source): string | undefined {
  const dtypes = signature
    .map(cTypeOf)
    .map((type) => (type.kind === 'pointer' && type.target.kind === 'numbers' ? type.target.dtype : ''));
  for (const [index, elements] of pointeeTypesOf(source, name, dtypes).entries()) {
    if (!elements?.refused.includes(dtypes[index] as string)) continue;
    return `Parameter ${index + 1} is declared as ${signature[index]}, and the kernel's code takes its memory for ${elements.dtype}.`;
  }
  return undefined;
}

/** A misspelt type would pass for a struct, and turn its checks off. */
function unknownTypeReason(written: string): string | undefined {
  const type = baseOf(cTypeOf(written));
  if (type.kind !== 'opaque') return undefined;
  return `"${type.name}" is no type that CUDA defines. Write "struct" or "enum" before one of your own, spell out a typedef, and give no parameter names.`;
}

/** A demangled type as a signature needs it: with `struct` or `enum` before the author's own, if the image tells which. */
export function declarable(written: string, { type, isArray, size }: Param): string {
  if (!unknownTypeReason(written)) return written;
  if (cTypeOf(written).kind === 'pointer' || isArray || ![1, 2, 4, 8].includes(size)) return `struct ${written}`;
  return size < 8 && /^[su]/.test(type ?? '') ? `enum ${written}` : written;
}
