import { FunctionAttribute, type KernelNodeParams, LaunchAttributeId } from '@cu/driver';
import { countOf, type Dim3 } from '../../executor/dim3.ts';
import type { Kernel } from '../../executor/interface.ts';
import { Refusal, refuse } from '../common/refusal.ts';
import { captureOf, invalidating } from '../graphs/capture.ts';
import type { Work } from '../graphs/graph.ts';
import {
  blocksPerMultiprocessor,
  type LoadedFunction,
  maxDynamicSharedBytesOf,
  maxThreadsOf,
} from '../modules/module.ts';
import type { Call } from '../state/call.ts';
import { type LaunchShape, launchWork } from '../work/launch.ts';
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
  const threads = countOf(block);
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
function paddedParams({ name, paramBytes }: Kernel, given: Uint8Array, isForNode: boolean): Uint8Array {
  const { length } = given;
  if (length === paramBytes) return given;
  if (isForNode && paramBytes === 0) return new Uint8Array();
  const detail = `${name} takes ${paramBytes} bytes of arguments, and was given ${length}.`;
  if (length === 0 || length > maxParamBytes) refuse('INVALID_VALUE', detail);
  if (length > paramBytes) refuse(isForNode ? 'INVALID_VALUE' : 'LAUNCH_OUT_OF_RESOURCES', detail);
  const padded = new Uint8Array(paramBytes);
  padded.set(given);
  return padded;
}

function checkCluster(fn: LoadedFunction, grid: Dim3, cluster: Dim3): void {
  const { name, requiredCluster } = fn.kernel;
  if (!fn.module.context.device.profile.attributes.CLUSTER_LAUNCH)
    refuse('INVALID_CLUSTER_SIZE', 'Clusters need sm_90 or later.');
  if (requiredCluster?.some((length, axis) => length !== cluster[axis])) {
    refuse('INVALID_CLUSTER_SIZE', `${name} requires a cluster of (${requiredCluster.join(', ')}).`);
  }
  const maxBlocks = fn.attributes.get(FunctionAttribute.NON_PORTABLE_CLUSTER_SIZE_ALLOWED) ? 16 : 8;
  const divides = cluster.every((length, axis) => (grid[axis] as number) % length === 0);
  if (!divides || countOf(cluster) > maxBlocks) {
    refuse('INVALID_CLUSTER_SIZE', `A cluster must divide the grid, and have at most ${maxBlocks} blocks.`);
  }
}

/** All the blocks of a cooperative launch must be able to reach its barrier at once. */
function checkResidency(fn: LoadedFunction, grid: Dim3, block: Dim3, sharedBytes: number): void {
  const perMultiprocessor = blocksPerMultiprocessor(fn, countOf(block), sharedBytes);
  const maxBlocks = perMultiprocessor * fn.module.context.device.profile.attributes.MULTIPROCESSOR_COUNT;
  if (countOf(grid) > maxBlocks) refuse('COOPERATIVE_LAUNCH_TOO_LARGE', `It holds ${maxBlocks}.`);
}

function checkLaunch(fn: LoadedFunction, shape: LaunchShape): void {
  const { grid, block, sharedBytes, cluster = fn.kernel.requiredCluster, isCooperative } = shape;
  checkShape(fn, grid, block, sharedBytes);
  if (cluster) checkCluster(fn, grid, cluster);
  if (isCooperative) checkResidency(fn, grid, fn.kernel.requiredBlock ?? block, sharedBytes);
}

function shapeOf(sizes: Omit<KernelNodeParams, 'func' | 'params'>): LaunchShape {
  const { gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes: sharedBytes } = sizes;
  return { grid: [gridDimX, gridDimY, gridDimZ], block: [blockDimX, blockDimY, blockDimZ], sharedBytes };
}

/** The work of a kernel node. */
export function nodeWork(call: Call, node: KernelNodeParams): Work {
  const fn = call.function(node.func);
  if (call.caller.stack.length === 0) {
    throw new Refusal('CU_SIM_WRONG_CONTEXT', 'No context is current. That crashes the driver, so push one first.');
  }
  const shape = shapeOf(node);
  checkLaunch(fn, shape);
  return launchWork(call, fn, shape, paddedParams(fn.kernel, node.params, true));
}

function launch(call: Call, handle: number, shape: LaunchShape, streamHandle: number, params: Uint8Array): void {
  const stream = call.streamForWork(streamHandle);
  const fn = call.function(handle);
  const { kernel, module } = fn;
  if (module.context !== stream.context) {
    refuse('INVALID_HANDLE', `${kernel.name} was loaded in ${module.context}, and the stream is in ${stream.context}.`);
  }
  invalidating(captureOf(stream), () => checkLaunch(fn, shape));
  call.submit(stream, launchWork(call, fn, shape, paddedParams(kernel, params, captureOf(stream) !== undefined)));
}

/** Launching kernels. */
export const launchCalls = {
  cuLaunchKernel(call, handle, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream, params) {
    launch(call, handle, { grid: [gridX, gridY, gridZ], block: [blockX, blockY, blockZ], sharedBytes }, stream, params);
  },

  cuLaunchKernelEx(call, config, handle, params) {
    const attribute = (wanted: number) => config.attrs.findLast(({ id }) => id === wanted)?.value;
    const [width = 0, height = 0, depth = 0] = attribute(LaunchAttributeId.CLUSTER_DIMENSION) ?? [];
    const shape: LaunchShape = {
      ...shapeOf(config),
      isCooperative: Boolean(attribute(LaunchAttributeId.COOPERATIVE)?.[0]),
      cluster: width + height + depth > 0 ? [width, height, depth] : undefined,
    };
    launch(call, handle, shape, config.hStream ?? 0, params);
  },
} satisfies Partial<Handlers>;
