import type { ContextState } from '@cu/context/internal';
import { type Backend, FunctionAttribute, type FunctionHandle, type ModuleHandle } from '@cu/driver';
import { hasCode } from '@cu/driver/internal';
import type { KernelSignature } from '@cu/ptx';
import type { Code, Global } from './code.ts';

/** A kernel in one context. */
export interface Loaded {
  readonly name: string;
  readonly context: ContextState;
  readonly handle: FunctionHandle;
  readonly maxThreads: number;
  readonly globals: readonly Global[];
  /** Moves packed arguments to where this device wants them, if that is not where the signature has them. */
  readonly relocate: ((packed: Uint8Array) => Uint8Array) | undefined;
}

/** Finds a kernel in a context, loading its module there first if need be. */
export function loadKernel(code: Code, signature: KernelSignature, context: ContextState): Loaded {
  const module = code.loadedIn(context).handle as ModuleHandle;
  return context.within((cu) => {
    const handle = cu.cuModuleGetFunction(module, signature.name);
    const maxThreads = cu.cuFuncGetAttribute(FunctionAttribute.MAX_THREADS_PER_BLOCK, handle);
    return {
      name: signature.name,
      context,
      handle,
      maxThreads,
      globals: code.globalsIn(context),
      relocate: relocator(cu, handle, signature),
    };
  });
}

/** A struct that is aligned to more than 16 bytes has an offset that depends on the architecture. */
function relocator(cu: Backend, handle: FunctionHandle, { params }: KernelSignature): Loaded['relocate'] {
  if (!params.some(({ isArray, size }) => isArray && size >= 32)) return undefined;
  let moves: { from: number; to: number; size: number }[];
  try {
    moves = params.map(({ offset, size }, i) => ({ from: offset, to: cu.cuFuncGetParamInfo(handle, i)[0], size }));
  } catch (error) {
    if (hasCode(error, 'CU_DRIVER_TOO_OLD')) return undefined;
    throw error;
  }
  if (moves.every(({ from, to }) => from === to)) return undefined;

  const moved = new Uint8Array(Math.max(...moves.map(({ to, size }) => to + size)));
  return (packed) => {
    for (const { from, to, size } of moves) moved.set(packed.subarray(from, from + size), to);
    return moved;
  };
}
