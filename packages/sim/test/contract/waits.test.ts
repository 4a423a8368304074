// Which calls wait for a running kernel. Each row is a call, and the streams whose kernels it waits for.

import { StreamFlag } from '@cu/driver';
import { expect, test } from 'vitest';
import { poolOn, ptx, Rig, sharedInts } from '../rig.mjs';
import { a, cu } from './setup.ts';

const b = new Rig(cu);
const streams = {
  own: a.stream(),
  blocking: a.stream(),
  nonBlocking: a.stream(StreamFlag.NON_BLOCKING),
  otherContext: b.stream(),
};
const { own } = streams;
const large = new Uint8Array(64 << 20);
const small = new Int32Array(1);
const [to, from, pinned] = [a.inside(() => cu.cuMemAlloc(large.length)), a.ints(1), a.pinned(1)];
const toRegister: Int32Array[] = [];

const never: string[] = [];
const itsStream = ['own'];
const blockingStreams = ['own', 'blocking'];
const wholeContext = ['own', 'blocking', 'nonBlocking'];

type WaitCase = [name: string, waitsFor: string[], call: (made: never) => unknown, make?: () => unknown];
const rows: WaitCase[] = [
  ['cuCtxSynchronize', wholeContext, () => cu.cuCtxSynchronize()],
  ['cuMemFree', wholeContext, (pointer) => cu.cuMemFree(pointer), () => a.ints(1)],
  ['cuMemHostUnregister', wholeContext, (host) => cu.cuMemHostUnregister(host), () => a.pinned(1)],
  ['cuModuleLoadData', wholeContext, () => cu.cuModuleLoadData(ptx)],
  ['cuModuleUnload', wholeContext, (module) => cu.cuModuleUnload(module), () => cu.cuModuleLoadData(ptx)],

  ['cuStreamSynchronize(NULL)', blockingStreams, () => cu.cuStreamSynchronize(null)],
  ['cuMemcpyDtoH', blockingStreams, () => cu.cuMemcpyDtoH(small, from, 4)],
  ['cuMemcpyDtoH to pinned memory', blockingStreams, () => cu.cuMemcpyDtoH(pinned, from, 4)],
  ['cuMemcpyHtoD', blockingStreams, () => cu.cuMemcpyHtoD(to, small, 4)],
  ['cuMemcpyHtoD from pinned memory', blockingStreams, () => cu.cuMemcpyHtoD(to, pinned, 4)],
  ['cuMemsetD8 of pinned memory', blockingStreams, () => cu.cuMemsetD8(pinned.pointer, 0, 4)],

  ['cuStreamSynchronize', itsStream, () => cu.cuStreamSynchronize(own)],
  ['cuMemcpyDtoHAsync to pageable memory', itsStream, () => cu.cuMemcpyDtoHAsync(small, from, 4, own)],
  ['cuMemcpyHtoDAsync of 64 pageable MiB', itsStream, () => cu.cuMemcpyHtoDAsync(to, large, large.length, own)],

  ['cuMemcpyHtoDAsync of 4 pageable bytes', never, () => cu.cuMemcpyHtoDAsync(to, small, 4, own)],
  ['cuMemcpyHtoDAsync from pinned memory', never, () => cu.cuMemcpyHtoDAsync(to, pinned, 4, own)],
  ['cuMemcpyDtoHAsync to pinned memory', never, () => cu.cuMemcpyDtoHAsync(pinned, from, 4, own)],
  ['a copy of no bytes', never, () => cu.cuMemcpyHtoD(to, small, 0)],
  ['cuMemcpyDtoD', never, () => cu.cuMemcpyDtoD(to, from, 4)],
  ['cuMemcpyPeer', never, () => cu.cuMemcpyPeer(to, a.context, from, a.context, 4)],
  ['cuMemsetD8', never, () => cu.cuMemsetD8(to, 0, 4)],
  ['cuMemAlloc', never, () => cu.cuMemAlloc(4)],
  [
    'cuMemHostRegister',
    never,
    () => cu.cuMemHostRegister(toRegister.at(-1), 4, 0),
    () => toRegister.push(sharedInts(1)),
  ],
  ['cuMemFree of pool memory', never, (pointer) => cu.cuMemFree(pointer), () => cu.cuMemAllocAsync(4, null)],
  ['cuMemFreeAsync', never, (pointer) => cu.cuMemFreeAsync(pointer, own), () => cu.cuMemAllocAsync(4, null)],
  ['cuMemPoolDestroy', never, (pool) => cu.cuMemPoolDestroy(pool), () => cu.cuMemPoolCreate(poolOn(0))],
];

test.each(rows)('%s waits for %j', (_, waitsFor, call, make) => {
  for (const [name, stream] of Object.entries(streams)) {
    const made = make?.();
    cu.cuCtxSynchronize();
    const waits = waitsFor.includes(name);
    const hold = (name === 'otherContext' ? b : a).hold(stream, waits ? 60 : 3000);
    call(made as never);
    expect.soft(hold.isOver(), name).toBe(waits);
    hold.open();
  }
});

test('a small pageable upload takes its bytes at the call, and a pinned one when it runs', () => {
  const [pageable, pointer] = [Int32Array.of(1), a.ints(2)];
  pinned[0] = 1;
  const hold = a.hold(own);
  cu.cuMemcpyHtoDAsync(pointer, pageable, 4, own);
  cu.cuMemcpyHtoDAsync(pointer + 4, pinned, 4, own);
  pageable[0] = pinned[0] = 2;
  hold.open();
  expect(a.read(pointer, 2)).toEqual([1, 2]);
});

test("a copy on the NULL stream also comes after the blocking streams of the memory's own context", () => {
  a.hold(own, 60);
  a.launch('store', { stream: own }, from, 77);
  expect(b.read(from)).toEqual([77]);

  a.hold(own, 60);
  a.launch('store', { stream: own }, from, 78);
  b.inside(() => cu.cuMemcpyDtoHAsync(small, from, 4, null));
  expect(small[0]).toBe(78);
});
