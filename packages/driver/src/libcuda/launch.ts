// A launch goes through cuLaunchKernelEx, whose sizes travel in a struct: storing a number there is nearly free, and
// handing one to koffi is not. The driver has read the struct and the arguments by the time that the call returns.

import { attributeLayout, type LaunchAttribute } from '../api/launch-config.ts';
import { structs } from '../api/structs.ts';
import { isUint, isUint64 } from '../api/unsigned.ts';
import type { BackendInternals, DriverApi } from '../backend/backend.ts';
import { hostAddress } from '../native/koffi.ts';
import type { PointerList } from './cooperative.ts';
import { addressOf, extraList, setAddress, writeExtraList } from './packed-arguments.ts';

/** The C functions that launches are made of. Each returns a `CUresult`. */
export interface LaunchNatives {
  launchEx(config: number, kernel: number, kernelParams: number, extra: number): unknown;
  push(context: number): unknown;
  pop(out: number): unknown;
}

type Launch = Parameters<DriverApi['cuLaunchKernel']>;

const { offsets } = structs.CUlaunchConfig;
const spareOffset = structs.CUlaunchConfig.byteCount;
const listOffset = spareOffset + 8;
const paramsAddressOffset = listOffset + extraList.address;
const sizeOffset = listOffset + extraList.size;

/** A `CUlaunchConfig`, and an `extra` list that points at the packed arguments where they are. */
class LaunchBlock {
  readonly config: number;
  /** The address of the list, or NULL for a kernel without parameters. */
  extra = 0;
  readonly #view = new DataView(new ArrayBuffer(listOffset + extraList.byteCount));
  /** The config's first seven words: the grid, the block and the shared bytes. */
  readonly sizes = new Uint32Array(this.#view.buffer, offsets.gridDimX, 7);
  #params: ArrayBufferView | undefined;
  #attributes: Uint32Array | undefined;
  #pointers: BigUint64Array | undefined;

  constructor() {
    this.config = hostAddress(this.#view);
    writeExtraList(this.#view, listOffset);
  }

  fill({
    1: gridX,
    2: gridY,
    3: gridZ,
    4: blockX,
    5: blockY,
    6: blockZ,
    7: sharedBytes,
    8: stream,
    9: params,
  }: Launch): void {
    const view = this.#view;
    view.setUint32(offsets.gridDimX, gridX, true);
    view.setUint32(offsets.gridDimY, gridY, true);
    view.setUint32(offsets.gridDimZ, gridZ, true);
    view.setUint32(offsets.blockDimX, blockX, true);
    view.setUint32(offsets.blockDimY, blockY, true);
    view.setUint32(offsets.blockDimZ, blockZ, true);
    view.setUint32(offsets.sharedMemBytes, sharedBytes, true);
    setAddress(view, offsets.hStream, stream ?? 0);
    if (params !== this.#params) setAddress(view, paramsAddressOffset, addressOf(params));
    this.#params = params;
    const { byteLength } = params;
    view.setUint32(sizeOffset, byteLength, true);
    this.extra = byteLength === 0 ? 0 : this.config + listOffset;
  }

  setAttributes(attributes: readonly LaunchAttribute[]): void {
    const { attrs, numAttrs, byteCount, value } = attributeLayout;
    this.#attributes = new Uint32Array((attributes.length * byteCount) / 4);
    for (const [i, attribute] of attributes.entries()) {
      this.#attributes[(i * byteCount) / 4] = attribute.id;
      this.#attributes.set(attribute.value, (i * byteCount + value) / 4);
    }
    setAddress(this.#view, attrs, attributes.length === 0 ? 0 : hostAddress(this.#attributes));
    this.#view.setUint32(numAttrs, attributes.length, true);
  }

  /** The launch's `kernelParams` and `extra`. It keeps `pointers` alive until the next launch. */
  argumentsAs(pointers: BigUint64Array | undefined): [kernelParams: number, extra: number] {
    this.#pointers = pointers;
    return this.#pointers ? [hostAddress(this.#pointers), 0] : [0, this.extra];
  }
}

/** A quick test that the full check of the arguments would have nothing to say. */
function looksRight(launch: Launch): boolean {
  for (let i = 1; i < 8; i++) if (!isUint(launch[i])) return false;
  return isUint64(launch[0]) && (launch[8] === null || isUint64(launch[8])) && ArrayBuffer.isView(launch[9]);
}

/** Makes `cuLaunchKernel`. `check` throws for wrong arguments, and `fail` for a result that is not success. */
export function bindLaunch(
  { launchEx }: LaunchNatives,
  check: (args: unknown[]) => void,
  fail: (result: number, args: unknown[]) => unknown,
): DriverApi['cuLaunchKernel'] {
  const block = new LaunchBlock();
  return (...launch) => {
    if (!looksRight(launch)) check(launch);
    block.fill(launch);
    const result = launchEx(block.config, launch[0] ?? 0, 0, block.extra) as number;
    if (result !== 0) fail(result, launch);
  };
}

/** Makes `cuLaunchKernelEx`, as `bindLaunch` makes `cuLaunchKernel`. */
export function bindLaunchEx(
  { launchEx }: LaunchNatives,
  check: (args: unknown[]) => void,
  fail: (result: number, args: unknown[]) => unknown,
  pointerListOf: PointerList,
): DriverApi['cuLaunchKernelEx'] {
  const block = new LaunchBlock();
  return (...args) => {
    check(args);
    const [config, kernel, params] = args;
    const { gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, hStream } = config;
    block.fill([
      kernel,
      gridDimX,
      gridDimY,
      gridDimZ,
      blockDimX,
      blockDimY,
      blockDimZ,
      sharedMemBytes,
      hStream,
      params,
    ]);
    block.setAttributes(config.attrs);
    const result = launchEx(block.config, kernel ?? 0, ...block.argumentsAs(pointerListOf(...args))) as number;
    if (result !== 0) fail(result, args);
  };
}

/** Makes `prepareLaunch`, which takes only what `cuLaunchKernel` has already taken. */
export function bindPrepareLaunch({
  launchEx,
  push,
  pop,
}: LaunchNatives): NonNullable<BackendInternals['prepareLaunch']> {
  return (context, ...launch) => {
    const block = new LaunchBlock();
    block.fill(launch);
    const [kernel] = launch;
    const { config, extra } = block;
    const popped = config + spareOffset;
    const launchAsIs = (): boolean => launchEx(config, kernel, 0, extra) === 0;
    const pushAndLaunch = (): boolean => {
      if (push(context as number) !== 0) return false;
      const result = launchEx(config, kernel, 0, extra);
      pop(popped);
      return result === 0;
    };
    // The function keeps the block, whose addresses it passes, alive.
    return Object.assign(context === null ? launchAsIs : pushAndLaunch, { block, sizes: block.sizes });
  };
}
