import type { Dim3, Kernel } from '../../executor/interface.ts';
import { KernelMemory } from '../memory/kernel-memory.ts';
import { type LoadedFunction, maxDynamicSharedBytesOf, maxThreadsOf } from '../module.ts';
import { refuse } from '../refusal.ts';
import type { Handlers } from './handlers.ts';

const maxParamBytes = 32764;

function checkExtent(what: string, extent: Dim3, limits: Dim3): void {
  if (extent.every((length, axis) => length >= 1 && length <= (limits[axis] as number))) return;
  refuse(
    'INVALID_VALUE',
    `The ${what} is (${extent.join(', ')}), and must be from (1, 1, 1) to (${limits.join(', ')}).`,
  );
}

function checkShape(fn: LoadedFunction, grid: Dim3, block: Dim3, sharedBytes: number): void {
  const { name, requiredBlock } = fn.kernel;
  const limits = fn.module.context.device.profile.attributes;
  checkExtent('grid', grid, [limits.MAX_GRID_DIM_X, limits.MAX_GRID_DIM_Y, limits.MAX_GRID_DIM_Z]);
  checkExtent('block', block, [limits.MAX_BLOCK_DIM_X, limits.MAX_BLOCK_DIM_Y, limits.MAX_BLOCK_DIM_Z]);
  const threads = block[0] * block[1] * block[2];
  if (threads > maxThreadsOf(fn)) {
    refuse('INVALID_VALUE', `The block has ${threads} threads, and ${name} takes at most ${maxThreadsOf(fn)}.`);
  }
  // A block of one thread asks for the required block.
  if (threads > 1 && requiredBlock?.some((length, axis) => length !== block[axis])) {
    refuse('INVALID_VALUE', `${name} requires a block of (${requiredBlock.join(', ')}).`);
  }
  if (sharedBytes > maxDynamicSharedBytesOf(fn)) {
    refuse('INVALID_VALUE', `${name} can have at most ${maxDynamicSharedBytesOf(fn)} bytes of dynamic shared memory.`);
  }
}

/** The arguments at their full size. The driver takes too few bytes, but neither none nor too many. */
function paddedParams({ name, paramBytes }: Kernel, given: Uint8Array): Uint8Array {
  const { length } = given;
  if (length === paramBytes) return given;
  const detail = `${name} takes ${paramBytes} bytes of arguments, and was given ${length}.`;
  if (length === 0 || length > maxParamBytes) refuse('INVALID_VALUE', detail);
  if (length > paramBytes) refuse('LAUNCH_OUT_OF_RESOURCES', detail);
  const padded = new Uint8Array(paramBytes);
  padded.set(given);
  return padded;
}

/** Launching kernels. */
export const launchCalls = {
  cuLaunchKernel(call, handle, gridX, gridY, gridZ, blockX, blockY, blockZ, dynamicSharedBytes, streamHandle, given) {
    const stream = call.stream(streamHandle);
    const fn = call.function(handle);
    const { kernel, module } = fn;
    const { context } = stream;
    if (module.context !== context) {
      refuse('INVALID_HANDLE', `${kernel.name} was loaded in ${module.context}, and the stream is in ${context}.`);
    }
    const grid: Dim3 = [gridX, gridY, gridZ];
    const asked: Dim3 = [blockX, blockY, blockZ];
    checkShape(fn, grid, asked, dynamicSharedBytes);
    const block = kernel.requiredBlock ?? asked;
    const params = paddedParams(kernel, given);
    kernel.prepare();

    const { space, settings } = call.state;
    const seed = settings.seed === 0 ? 0 : call.state.launchSeeds.below(2 ** 31) + 1;
    call.enqueue(stream, {
      start(startNs, reportAlways) {
        const report = settings.checks ? reportAlways : undefined;
        const memory = new KernelMemory(space, context, report);
        return kernel.start({ grid, block, dynamicSharedBytes, params, memory, seed, startNs, report });
      },
    });
  },
} satisfies Partial<Handlers>;
