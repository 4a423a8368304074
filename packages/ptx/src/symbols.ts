// What a module offers the host: its kernels and its variables.

import { variableLayout } from './layout.ts';
import type { PtxFunction, PtxModule } from './tree.ts';

/** A parameter of a kernel, and its place among the packed arguments. */
export interface KernelParam {
  readonly name: string;
  /** The PTX type without its dot, such as `u32` or `f32`. A struct is an array of `b8`. */
  readonly type: string;
  readonly isArray: boolean;
  /** Whether it has the `.ptr` attribute. Most compilers leave that out, so `false` proves nothing. */
  readonly isPointer: boolean;
  readonly offset: number;
  readonly size: number;
}

/** What a kernel takes. */
export interface KernelSignature {
  readonly name: string;
  /** Where the last parameter ends. */
  readonly paramBytes: number;
  readonly params: readonly KernelParam[];
  /** The only block that it can be launched with, if it has `.reqntid`. */
  readonly requiredBlock?: readonly [x: number, y: number, z: number];
}

/** A `__device__` or `__constant__` variable. */
export interface ModuleVariable {
  readonly name: string;
  readonly space: 'global' | 'const';
  /** The PTX type of its elements, without the dot. */
  readonly type: string;
  readonly byteCount: number;
}

/** The signature of each kernel that the module defines, with its parameters laid out as the driver does. */
export function kernelSignatures(module: PtxModule): KernelSignature[] {
  return module.items.flatMap((item) => (item.kind === 'entry' && item.body ? [signatureOf(item)] : []));
}

/** The `.global` and `.const` variables that the module defines. */
export function moduleVariables(module: PtxModule): ModuleVariable[] {
  return module.items.flatMap((item) => {
    if (item.kind !== 'variable' || item.linkage === 'extern') return [];
    const { name, space, type } = item;
    if (space !== 'global' && space !== 'const') return [];
    return [{ name, space, type, byteCount: variableLayout(item).byteCount }];
  });
}

function signatureOf(kernel: PtxFunction): KernelSignature {
  let paramBytes = 0;
  const params = kernel.params.map((param) => {
    const { byteCount: size, align, shape } = variableLayout(param);
    const offset = Math.ceil(paramBytes / align) * align;
    paramBytes = offset + size;
    const { name, type, pointer } = param;
    return { name, type, isArray: shape.length > 0, isPointer: pointer !== undefined, offset, size };
  });
  return { name: kernel.name, paramBytes, params, requiredBlock: requiredBlockOf(kernel) };
}

function requiredBlockOf({ directives }: PtxFunction): KernelSignature['requiredBlock'] {
  const directive = directives.find((each) => each.kind === 'directive' && each.name === 'reqntid');
  if (!directive) return undefined;
  const [x = 1, y = 1, z = 1] = directive.values.map(Number);
  return [x, y, z];
}
