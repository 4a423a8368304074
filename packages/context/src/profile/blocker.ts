// An idle stream passes an event at once, and then waits for the host to enqueue the work that the event is to time. So a
// kernel of one thread blocks the stream until the host has enqueued both events and the work, as NVBench does.
//
// It gives up after a while, since a call that enqueues may first wait for the device: to load code, to grow local memory,
// or under CUDA_LAUNCH_BLOCKING. `cuStreamWaitValue32`, which cannot give up, would then be a deadlock.

import type { FunctionHandle, StreamHandle } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import { devicePointerOf, newPages, pinInternal } from '../memory/host-memory.ts';
import { defineKind } from '../ownership/kind.ts';

/** How long a stream stays blocked, at most. */
export const maxBlockMs = 1;

const ptx = `.version 7.0
.target sm_52
.address_size 64

.visible .entry cu_profile_blocker(.param .u64 released, .param .u32 ticket)
{
  .reg .pred %waits;
  .reg .b32 %ticket, %ahead;
  .reg .b64 %released, %start, %elapsed;

  ld.param.u64 %released, [released];
  ld.param.u32 %ticket, [ticket];
  mov.u64 %start, %globaltimer;
poll:
  ld.volatile.global.u32 %ahead, [%released];
  sub.s32 %ahead, %ahead, %ticket;
  mov.u64 %elapsed, %globaltimer;
  sub.u64 %elapsed, %elapsed, %start;
  setp.lt.s32 %waits, %ahead, 0;
  setp.lt.and.u64 %waits, %elapsed, ${maxBlockMs * 1e6}, %waits;
  @%waits bra poll;
  ret;
}
`;

const moduleKind = defineKind({ name: 'blocker module', destroy: 'cuModuleUnload', isDestroyedWhenIdle: true });

/** Blocks the streams of one context for one thread. Make it and use it within the context. */
export class Blocker {
  readonly #context: ContextState;
  readonly #kernel: FunctionHandle;
  /** The last ticket that may pass, in pinned memory. */
  readonly #released: Int32Array;
  readonly #params = Buffer.from(new ArrayBuffer(12));
  #ticket = 0;

  constructor(context: ContextState) {
    const { cu } = context;
    this.#context = context;
    const module = context.slowly(() => cu.cuModuleLoadData(Buffer.from(ptx)));
    context.ownInternal(moduleKind, module);
    this.#kernel = cu.cuModuleGetFunction(module, 'cu_profile_blocker');

    // No garbage may be collected for these pages: the launch that is about to be timed has only its buffers' addresses.
    const byteLength = Int32Array.BYTES_PER_ELEMENT;
    const pinned = pinInternal(context, byteLength, newPages(byteLength));
    this.#released = new Int32Array(pinned.memory, pinned.byteOffset, 1);
    this.#params.writeBigUInt64LE(BigInt(devicePointerOf(pinned, context)));
  }

  /** Keeps `stream` from starting what `enqueue` gives it until that has returned, or for `maxBlockMs`. */
  blockDuring(stream: StreamHandle | null, enqueue: () => void): void {
    this.#ticket = (this.#ticket + 1) | 0;
    this.#params.writeInt32LE(this.#ticket, 8);
    try {
      this.#context.cu.cuLaunchKernel(this.#kernel, 1, 1, 1, 1, 1, 1, 0, stream, this.#params);
      enqueue();
    } finally {
      Atomics.store(this.#released, 0, this.#ticket);
    }
  }
}
