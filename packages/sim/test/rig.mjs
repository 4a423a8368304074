// What the tests do again and again with a bare backend. It is JavaScript so that child processes and Workers can use it.

import { readFileSync } from 'node:fs';
import { CaptureMode, MemoryConstant, StreamFlag } from '@cu/driver';
import { hostAddress } from '@cu/driver/internal';

/** The file of the test kernels, and its bytes. */
export const ptxFile = new URL('./kernels/kernels.ptx', import.meta.url);
export const ptx = readFileSync(ptxFile);

/** How each kernel's arguments are packed: `p` is a pointer, `i` an int and `f` a float. */
const layouts = {
  nothing: '',
  store: 'pi',
  copy: 'pp',
  saxpy: 'fppi',
  append: 'pi',
  bump: 'p',
  await_flag: 'p',
  hold: 'pi',
  insist: 'i',
  reverse: 'p',
  trap: '',
};

/** The packed arguments of a test kernel. */
export function pack(kernel, ...args) {
  const bytes = Buffer.alloc(64);
  let end = 0;
  for (const [i, kind] of [...layouts[kernel]].entries()) {
    if (kind === 'p') end = bytes.writeBigUInt64LE(BigInt(args[i]), Math.ceil(end / 8) * 8);
    else end = kind === 'i' ? bytes.writeInt32LE(args[i], end) : bytes.writeFloatLE(args[i], end);
  }
  return bytes.subarray(0, end);
}

/** What a call answers: `SUCCESS`, or its error's code without `CUDA_ERROR_`. */
export function answer(call) {
  return errorOf(call)?.code.replace('CUDA_ERROR_', '') ?? 'SUCCESS';
}

/** The `CudaError` that a call throws, if it throws. */
export function errorOf(call) {
  try {
    call();
    return undefined;
  } catch (error) {
    if (error.name !== 'CudaError') throw error;
    return error;
  }
}

/** A `CUmemLocation` for a device. */
export function locationOf(device) {
  return { type: MemoryConstant.LOCATION_TYPE_DEVICE, id: device };
}

/** The properties of an ordinary pool. */
export function poolOn(device) {
  return { allocType: MemoryConstant.ALLOCATION_TYPE_PINNED, handleTypes: 0, location: locationOf(device) };
}

/** A `CUlaunchConfig` of one dimension. */
export function configOf({ grid = 1, block = 1, sharedBytes = 0, stream = null, attrs = [] } = {}) {
  const ones = { gridDimY: 1, gridDimZ: 1, blockDimY: 1, blockDimZ: 1 };
  return { ...ones, gridDimX: grid, blockDimX: block, sharedMemBytes: sharedBytes, hStream: stream, attrs };
}

const pageBytes = 4096;

/** Ints in shared memory of their own. */
export function sharedInts(length) {
  return new Int32Array(new SharedArrayBuffer(4 * length));
}

/** Whole pages that hold nothing else. `READ_ONLY` applies to a page, so it would clash with whatever malloc put beside. */
export function sharedPages(count) {
  const bytes = new Uint8Array(new SharedArrayBuffer((count + 1) * pageBytes));
  const start = pageBytes - (hostAddress(bytes) % pageBytes);
  return bytes.subarray(start, start + count * pageBytes);
}

/** Empties this thread's stack, and pushes `contexts`. */
export function setStack(cu, ...contexts) {
  while (cu.cuCtxGetCurrent() !== null) cu.cuCtxPopCurrent();
  for (const context of contexts) cu.cuCtxPushCurrent(context);
}

/** Registered memory must outlive its registration. */
const everPinned = [];

/** A context with the test kernels in it. Its methods work whichever context is current. */
export class Rig {
  /** Makes a context and leaves it current, unless it is given one. */
  constructor(cu, { device = 0, context } = {}) {
    cu.cuInit(0);
    this.cu = cu;
    this.context = context ?? cu.cuCtxCreate(0, device);
    this.module = this.inside(() => cu.cuModuleLoadData(ptx));
    // The driver loads a function when it is first asked for, which may wait for running kernels.
    this.kernels = Object.fromEntries(
      Object.keys(layouts).map((name) => [name, cu.cuModuleGetFunction(this.module, name)]),
    );
  }

  /** Calls `fn` with this context current. */
  inside(fn) {
    this.cu.cuCtxPushCurrent(this.context);
    try {
      return fn();
    } finally {
      this.cu.cuCtxPopCurrent();
    }
  }

  launch(kernel, { stream = null, grid = 1, block = 1 }, ...args) {
    this.inside(() =>
      this.cu.cuLaunchKernel(this.kernels[kernel], grid, 1, 1, block, 1, 1, 0, stream, pack(kernel, ...args)),
    );
  }

  stream(flags = 0) {
    return this.inside(() => this.cu.cuStreamCreate(flags));
  }

  /** The parameters of a kernel node. */
  node(kernel, { grid = 1, block = 1 }, ...args) {
    const { hStream, attrs, ...sizes } = configOf({ grid, block });
    return { func: this.kernels[kernel], ...sizes, params: pack(kernel, ...args) };
  }

  /** The graph of what `record` gives to a new stream. */
  capture(record) {
    const stream = this.stream(StreamFlag.NON_BLOCKING);
    this.cu.cuStreamBeginCapture(stream, CaptureMode.RELAXED);
    try {
      record(stream);
    } catch (error) {
      answer(() => this.cu.cuStreamEndCapture(stream));
      throw error;
    }
    return this.cu.cuStreamEndCapture(stream);
  }

  /** A new stream whose work comes after what `stream` has been given. */
  fork(stream) {
    const branch = this.stream(StreamFlag.NON_BLOCKING);
    this.join(branch, stream);
    return branch;
  }

  /** Makes `stream` wait for `branch`. */
  join(stream, branch) {
    this.cu.cuStreamWaitEvent(stream, this.mark(branch), 0);
  }

  instantiate(graph, flags = 0) {
    return this.inside(() => this.cu.cuGraphInstantiateWithFlags(graph, flags));
  }

  /** An event that has been recorded on `stream`. */
  mark(stream, flags = 0) {
    return this.inside(() => {
      const event = this.cu.cuEventCreate(flags);
      this.cu.cuEventRecord(event, stream);
      return event;
    });
  }

  /** Device memory that holds these ints, or this many zeros, by the time that it is returned. */
  ints(values) {
    const host = new Int32Array(values);
    return this.inside(() => {
      const pointer = this.cu.cuMemAlloc(host.byteLength);
      this.cu.cuMemcpyHtoD(pointer, host, host.byteLength);
      this.cu.cuStreamSynchronize(null);
      return pointer;
    });
  }

  read(pointer, length = 1) {
    const host = new Int32Array(length);
    this.inside(() => this.cu.cuMemcpyDtoH(host, pointer, host.byteLength));
    return [...host];
  }

  /** Registered ints, with their device address as `pointer`. */
  pinned(length, flags = 0) {
    const pages = sharedPages(Math.ceil((4 * length) / pageBytes));
    const host = new Int32Array(pages.buffer, pages.byteOffset, length);
    everPinned.push(host);
    return this.inside(() => {
      this.cu.cuMemHostRegister(host, host.byteLength, flags);
      return Object.assign(host, { pointer: this.cu.cuMemHostGetDevicePointer(host, 0) });
    });
  }

  /** Keeps `stream` busy until `open()`, or for `ms`. `isOver()` says whether the hold has ended. */
  hold(stream, ms = 10_000) {
    const flag = this.pinned(1);
    this.launch('hold', { stream }, flag.pointer, ms * 1000);
    const end = this.mark(stream);
    return {
      isOver: () => this.cu.cuEventQuery(end),
      open: () => {
        Atomics.store(flag, 0, 1);
        this.cu.cuEventSynchronize(end);
      },
    };
  }
}
