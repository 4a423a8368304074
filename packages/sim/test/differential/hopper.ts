// Kernels for sm_90a, written as a few lines of PTX.

import { DeviceAttribute } from '@cu/driver';
import type { Rig } from '../executor/rig.ts';

/** Whether the rig's device runs them. */
export function isHopper({ cu }: Rig): boolean {
  return cu.cuDeviceGetAttribute(DeviceAttribute.COMPUTE_CAPABILITY_MAJOR, 0) === 9;
}

/**
 * A module with a kernel `test(from, to, map)`, where `map` is the address of a tensor map. Its body has `tid`, the
 * predicate `first` for thread 0, the addresses `tile` and `gate` of shared memory and of a barrier, and spare registers.
 */
export function hopperKernel(body: string, { tileBytes = 4096, directives = '' } = {}): string {
  return `.version 8.3\n.target sm_90a\n.address_size 64
    .visible .entry test(.param .u64 input, .param .u64 output, .param .u64 descriptor) ${directives} {
      .shared .align 1024 .b8 tile_[${tileBytes}]; .shared .align 8 .b64 gate_;
      .reg .pred first, %p<4>; .reg .b16 %h<2>; .reg .b32 tid, tile, gate, %r<16>; .reg .b64 from, to, map, %rd<4>;
      ld.param.u64 from, [input]; ld.param.u64 to, [output]; ld.param.u64 map, [descriptor];
      mov.u32 tid, %tid.x; setp.eq.u32 first, tid, 0; mov.u32 tile, tile_; mov.u32 gate, gate_;
      ${body}
    }`;
}

function eachWord(byteCount: number, pointer: string, move: string): string {
  return `{ .reg .pred more; .reg .b32 at, place, word, step; .reg .b64 address;
    mov.u32 step, %ntid.x; shl.b32 at, tid, 2;
    next: setp.lt.u32 more, at, ${byteCount}; @!more bra done;
    add.u32 place, tile, at; mad.wide.u32 address, at, 1, ${pointer}; ${move}
    mad.lo.u32 at, step, 4, at; bra next; done: }`;
}

/** The block fills its tile from global memory, where asynchronous units then see it. */
export function fillTile(byteCount: number, pointer = 'from'): string {
  const copy = eachWord(byteCount, pointer, 'ld.global.b32 word, [address]; st.shared.b32 [place], word;');
  return `${copy} fence.proxy.async.shared::cta; bar.sync 0;`;
}

/** The block copies its tile to global memory. */
export function dumpTile(byteCount: number, pointer = 'to'): string {
  return eachWord(byteCount, pointer, 'ld.shared.b32 word, [place]; st.global.b32 [address], word;');
}

/** Thread 0 sets the barrier up for one arrival, and arrives to await this many bytes. */
export function expectBytes(byteCount: number): string {
  return `@first mbarrier.init.shared.b64 [gate], 1; @first mbarrier.arrive.expect_tx.shared.b64 _, [gate], ${byteCount};
    fence.proxy.async; bar.sync 0;`;
}

/** Waits for the barrier's first phase, but not for ever. `%p0` says whether that has ended. */
export const AWAIT_GATE = `{ .reg .pred again; .reg .b32 tries; mov.u32 tries, 0;
  retry: mbarrier.test_wait.parity.acquire.cluster.shared.b64 %p0, [gate], 0; add.u32 tries, tries, 1;
  setp.lt.and.u32 again, tries, 200000, !%p0; @again bra retry; }`;

/** All the threads of the cluster meet. */
export const CLUSTER_SYNC = 'barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;';

/** How a copy to shared memory completes. */
export const BY_BARRIER = 'mbarrier::complete_tx::bytes';
