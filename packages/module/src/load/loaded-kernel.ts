import { cudaError, hasCode } from '@cu/base';
import { type ContextState, type StreamState, withReclaim } from '@cu/context/internal';
import type { Backend, FunctionHandle, ModuleHandle } from '@cu/driver';
import { describeImage, type Image, type KernelLayout, type Param } from '../images/image.ts';
import type { Code, Global } from './code.ts';
import type { KernelEntry } from './kernel-info.ts';
import { Capacity } from './occupancy.ts';

/** A kernel in one context. */
export interface LoadedKernel {
  readonly name: string;
  readonly code: Code;
  readonly context: ContextState;
  readonly handle: FunctionHandle;
  readonly capacity: Capacity;
  /** Whether the build that was loaded waits for earlier work itself. */
  readonly mayStartEarly: boolean;
  readonly globals: readonly Global[];
  /** Orders a launch on `stream` after the work on those. */
  readonly orderAfterGlobals: (stream: StreamState) => void;
  /** Moves packed arguments to where this device wants them, if that is not where the signature has them. */
  readonly relocate: ((packed: Uint8Array) => Uint8Array) | undefined;
}

/** Finds a kernel in a context, loading its module there first if need be. */
export function loadKernel(code: Code, { name, layout }: KernelEntry, context: ContextState): LoadedKernel {
  const module = code.loadedIn(context);
  const image = code.imageOf(module);
  const own = layoutIn(image, layout, name, code);
  return context.within((cu) => {
    const handle = withReclaim(context, () => cu.cuModuleGetFunction(module.handle as ModuleHandle, layout.name));
    const globals = code.globalsIn(context);
    return {
      name,
      code,
      context,
      handle,
      capacity: new Capacity(context, handle, own.requiredBlock),
      mayStartEarly: own.mayStartEarly === true,
      globals,
      orderAfterGlobals(stream) {
        for (const { span } of globals) if (!span.isReadyOn(stream)) span.makeReadyOn(stream);
      },
      relocate: relocator(layout, image.kind === 'ptx' ? offsetsAfterCompiling(cu, handle, own) : offsetsOf(own)),
    };
  });
}

/** The kernel as the loaded image has it. Its arguments are checked against `expected`, which may be another image's, so the two must agree. */
function layoutIn(image: Image, expected: KernelLayout, name: string, { source }: Code): KernelLayout {
  const own = image.kernels.find((kernel) => kernel.name === expected.name);
  const isSame = ({ size, type }: Param, index: number): boolean => {
    const other = expected.params[index] as Param;
    const isFloat = [type, other.type].filter((ptx) => /^[fsu]/.test(ptx ?? '')).map((ptx) => ptx?.[0] === 'f');
    return size === other.size && new Set(isFloat).size < 2;
  };
  if (own?.params.length === expected.params.length && own.params.every(isSame)) return own;
  throw cudaError(
    own ? 'CUDA_ERROR_INVALID_IMAGE' : 'CUDA_ERROR_NOT_FOUND',
    `The images of ${source.name} disagree: the ${describeImage(image)}, which this device runs, has ${own ? 'other parameters for' : 'no kernel'} ${name}.`,
    "A module's images must be builds of the same code. Build them all again, or make a module of each.",
  );
}

function offsetsOf({ params }: KernelLayout): number[] {
  return params.map(({ offset }) => offset);
}

/** A struct that is aligned to more than 16 bytes has an offset that depends on the architecture. */
function offsetsAfterCompiling(cu: Backend, handle: FunctionHandle, layout: KernelLayout): number[] {
  if (!layout.params.some(({ isArray, size }) => isArray && size >= 32)) return offsetsOf(layout);
  try {
    return layout.params.map((_, index) => cu.cuFuncGetParamInfo(handle, index)[0]);
  } catch (error) {
    if (hasCode(error, 'CU_DRIVER_TOO_OLD')) return offsetsOf(layout);
    throw error;
  }
}

function relocator({ params }: KernelLayout, offsets: readonly number[]): LoadedKernel['relocate'] {
  const moves = params.map(({ offset, size }, index) => ({ from: offset, to: offsets[index] as number, size }));
  if (moves.every(({ from, to }) => from === to)) return undefined;

  const moved = new Uint8Array(Math.max(...moves.map(({ to, size }) => to + size)));
  return (packed) => {
    for (const { from, to, size } of moves) moved.set(packed.subarray(from, from + size), to);
    return moved;
  };
}
