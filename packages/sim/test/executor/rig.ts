import { readFileSync } from 'node:fs';
import { brotliDecompressSync } from 'node:zlib';
import type { Backend, ContextHandle, FunctionHandle, ModuleHandle } from '@cu/driver';
import { freshBackend } from '@cu/testing';
import { afterAll, beforeAll } from 'vitest';

type Dimensions = number | readonly number[];

/** How many threads to launch. By default, one. */
export interface LaunchSize {
  readonly grid?: Dimensions;
  readonly block?: Dimensions;
  readonly sharedBytes?: number;
}

/** A typed array is copied to the device and back. A number is an `int`, and a bigint a `long long` or a pointer. */
export type Argument = NodeJS.TypedArray | number | bigint | { readonly struct: DataView };

/** A context on the backend under test, and a short way to run kernels in it. */
export class Rig {
  readonly cu: Backend;
  readonly #context: ContextHandle;

  constructor(options?: Parameters<typeof freshBackend>[0]) {
    this.cu = freshBackend(options);
    this.cu.cuInit(0);
    this.#context = this.cu.cuCtxCreate(0, this.cu.cuDeviceGet(0));
  }

  load(ptx: string): ModuleHandle {
    return this.cu.cuModuleLoadData(Buffer.from(`${ptx}\0`));
  }

  kernel(ptx: string, name = 'test'): FunctionHandle {
    return this.cu.cuModuleGetFunction(this.load(ptx), name);
  }

  /** Launches a kernel, and returns a function that waits for it and copies the arrays back. */
  start(kernel: FunctionHandle, { grid = 1, block = 1, sharedBytes = 0 }: LaunchSize, ...args: Argument[]): () => void {
    const { cu } = this;
    const params = Buffer.alloc(4096);
    const uploads = new Map<NodeJS.TypedArray, number>();
    let end = 0;
    for (const arg of args) {
      if (typeof arg !== 'number') end += end % 8;
      if (typeof arg === 'number') end = params.writeInt32LE(arg, end);
      else if (typeof arg === 'bigint') end = params.writeBigInt64LE(arg, end);
      else if ('struct' in arg) end += Buffer.from(arg.struct.buffer).copy(params, end);
      else {
        const pointer = cu.cuMemAlloc(arg.byteLength);
        cu.cuMemcpyHtoD(pointer, arg, arg.byteLength);
        uploads.set(arg, pointer);
        end = params.writeBigInt64LE(BigInt(pointer), end);
      }
    }
    cu.cuLaunchKernel(kernel, ...threeOf(grid), ...threeOf(block), sharedBytes, null, params.subarray(0, end));
    return () => {
      cu.cuCtxSynchronize();
      for (const [array, pointer] of uploads) {
        cu.cuMemcpyDtoH(array, pointer, array.byteLength);
        cu.cuMemFree(pointer);
      }
    };
  }

  run(kernel: FunctionHandle, shape: LaunchSize, ...args: Argument[]): void {
    this.start(kernel, shape, ...args)();
  }

  /** Runs the body of an `entry` on `data`, and gives what it leaves there. */
  runBody(body: string, shape: LaunchSize, data: number | ArrayLike<number>, declarations = ''): number[] {
    const words = typeof data === 'number' ? new Int32Array(data) : Int32Array.from(data);
    this.run(this.kernel(entry(body, declarations)), shape, words);
    return [...words];
  }

  [Symbol.dispose](): void {
    this.cu.cuCtxDestroy(this.#context);
  }
}

function threeOf(dimensions: Dimensions): [number, number, number] {
  const [x = 1, y = 1, z = 1] = [dimensions].flat();
  return [x, y, z];
}

/** One rig for all the tests of a file. */
export function sharedRig(): () => Rig {
  let rig: Rig;
  beforeAll(() => {
    rig = new Rig();
  });
  afterAll(() => rig[Symbol.dispose]());
  return () => rig;
}

/** The first lines of a module. */
export const HEADER = '.version 8.0\n.target sm_80\n.address_size 64\n';

/**
 * A module with a kernel `test(data)`. Its body finds the thread's `%tid.x` in `tid`, the argument in `data`, and the
 * address of the thread's own word of it in `mine`; and has registers `%p0`, `%h0`, `%r0` and `%rd0` onwards.
 */
export function entry(body: string, declarations = ''): string {
  return `${HEADER}${declarations}
    .visible .entry test(.param .u64 argument) {
      .reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 tid, %r<16>; .reg .b64 data, mine, %rd<8>;
      ld.param.u64 data, [argument]; mov.u32 tid, %tid.x; mad.wide.u32 mine, tid, 4, data;
      ${body}
    }`;
}

/** The PTX of a file in `kernels/`. */
export function fixture(name: string): string {
  return readFileSync(new URL(`kernels/${name}.ptx`, import.meta.url), 'utf8');
}

/** The builds in a `.ptx.br` archive, each as its flags and its PTX. */
export function archivedBuilds(url: URL): [flags: string, ptx: string][] {
  return Object.entries(JSON.parse(brotliDecompressSync(readFileSync(url)).toString()).builds);
}

/** `[0, 1, ...]`, or what `value` makes of each. */
export function range(length: number, value = (index: number) => index): number[] {
  return Array.from({ length }, (_, index) => value(index));
}
