// What a kernel's PTX shows of its pointers: the element types that it rules out, and whether it stores through them.

import { type DType, dtypes } from '@cu/base';
import { type FloatType, pointeesOf, storesOf } from '@cu/ptx/internal';
import type { KernelLayout } from '../images/image.ts';
import { parseKernel } from '../images/ptx.ts';
import { partsOf, type Source } from '../images/source.ts';

/** What a kernel's code takes a pointer's memory for. */
export interface PointeeType {
  readonly dtype: string;
  /** The element types that would be misread. */
  readonly refused: readonly string[];
}

/** The dtypes that are made of floats of this size. */
function floatsOf(byteCount: number): DType[] {
  const parts = (dtype: DType) => dtypes[dtypes[dtype].part];
  return (Object.keys(dtypes) as DType[]).filter(
    (each) => parts(each).kind === 'float' && parts(each).bytes === byteCount,
  );
}

const [halves, singles, doubles] = [floatsOf(2), floatsOf(4), floatsOf(8)];

/**
 * What each type misreads, in arithmetic and in plain moves. Integers are never among them: a compiler turns a cast of
 * bits into a load of the other type. Nor is float32 for bfloat16, which is its upper half.
 */
const misread: Record<FloatType, { dtype: string; computed: string[]; moved: string[] }> = {
  f16: { dtype: 'float16', computed: ['bfloat16', ...singles, ...doubles], moved: [] },
  bf16: { dtype: 'bfloat16', computed: ['float16', ...doubles], moved: [] },
  f32: { dtype: 'float32', computed: [...halves, ...doubles], moved: doubles },
  f64: { dtype: 'float64', computed: [...halves, ...singles], moved: [] },
};

/** The elements of each parameter of a kernel, where its PTX proves them. Only that kernel is parsed again. */
export function pointeeTypesOf(source: Source, symbol: string, given?: readonly string[]): (PointeeType | undefined)[] {
  const text = textOf(source, symbol);
  // A kernel that names no type which misreads what it will be given needs no closer look.
  const misreads = ([type, { computed }]: [string, { computed: string[] }]): boolean =>
    (given?.some((dtype) => computed.includes(dtype)) ?? true) && text.includes(`.${type}`);
  if (!Object.entries(misread).some(misreads)) return [];
  const kernel = parseKernel(text, symbol);
  return (kernel ? pointeesOf(kernel) : []).map((pointee) => {
    if (!pointee) return undefined;
    const { dtype, computed, moved } = misread[pointee.type];
    return { dtype, refused: pointee.isComputed ? computed : moved };
  });
}

/** For each parameter of a kernel, whether it may store through it. Without PTX, only a `const` in its type rules that out. */
export function mayStoreTo(source: Source, layout: KernelLayout, types: readonly string[] | undefined): boolean[] {
  const text = textOf(source, layout.name);
  const kernel = parseKernel(text, layout.name);
  const isConst = (index: number): boolean => /\bconst\b[^*]*\*[^*]*$/.test(types?.[index] ?? '');
  if (!kernel) return layout.params.map((_, index) => !isConst(index));
  // A tensor map may describe the memory of a pointer that the code itself never stores through.
  const storesByMap = /\.bulk\.tensor\.\dd\.global/.test(text);
  const mayBeMapped = (index: number): boolean => storesByMap && !!types?.[index]?.includes('*') && !isConst(index);
  return storesOf(kernel).map((isStoredTo, index) => isStoredTo || mayBeMapped(index));
}

/** The lines that hold a kernel, in the first PTX that has it. */
function textOf(source: Source, symbol: string): string {
  for (const { bytes, kernels } of partsOf(source).flatMap(({ images }) => images)) {
    const range = kernels.find(({ name }) => name === symbol)?.textRange;
    if (range) return new TextDecoder().decode(bytes.subarray(...range));
  }
  return '';
}
