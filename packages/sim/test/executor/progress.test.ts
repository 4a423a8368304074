import { DeviceAttribute, HostRegisterFlag } from '@cu/driver';
import { onGpu } from '@cu/testing';
import { describe, expect, test } from 'vitest';
import { entry, type LaunchSize, Rig, range, sharedRig } from './rig.ts';

describe('threads that wait on memory', () => {
  const rig = sharedRig();

  test('pass a token from the last thread of the grid to the first', () => {
    const body = `
      mov.u32 %r0, %ctaid.x; mad.lo.u32 %r0, %r0, 40, tid; sub.u32 %r0, 159, %r0;
      wait: ld.acquire.gpu.u32 %r1, [data]; setp.eq.u32 %p0, %r1, %r0; @!%p0 bra wait;
      add.u32 %r1, %r1, 1; st.release.gpu.u32 [data], %r1;`;
    expect(rig().runBody(body, { grid: 4, block: 40 }, 1)).toEqual([160]);
  });

  test('take turns at a lock', () => {
    const body = `
      lock: atom.acquire.gpu.cas.b32 %r0, [data], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra lock;
      ld.u32 %r1, [data+4]; add.u32 %r1, %r1, 1; st.u32 [data+4], %r1;
      atom.release.gpu.exch.b32 %r0, [data], 0;`;
    expect(rig().runBody(body, { grid: 3, block: 64 }, 2)).toEqual([0, 192]);
  });

  test('add by compare-and-swap, thousands at once', () => {
    const body = `
      retry: ld.volatile.u32 %r0, [data]; add.u32 %r1, %r0, 1;
      atom.cas.b32 %r2, [data], %r0, %r1; setp.ne.u32 %p0, %r2, %r0; @%p0 bra retry;`;
    expect(rig().runBody(body, { grid: 64, block: 256 }, 1)).toEqual([64 * 256]);
  });

  test('meet at a barrier of the whole grid', () => {
    const body = `
      setp.ne.u32 %p0, tid, 0; @%p0 bra met;
      red.add.u32 [data], 1;
      wait: atom.add.u32 %r0, [data], 0; setp.lt.u32 %p1, %r0, 40; @%p1 bra wait;
      met: barrier.sync 0; ld.volatile.u32 %r0, [data]; red.add.u32 [data+4], %r0;`;
    expect(rig().runBody(body, { grid: 40, block: 64 }, 2)).toEqual([40, 40 * 40 * 64]);
  });

  test('see a flag that the host sets', () => {
    const { cu } = rig();
    const flag = new Int32Array(new SharedArrayBuffer(4096));
    cu.cuMemHostRegister(flag, flag.byteLength, HostRegisterFlag.DEVICEMAP);
    const body = `wait: ld.volatile.u32 %r0, [data]; setp.eq.u32 %p0, %r0, 0; @%p0 bra wait; st.u32 [data+4], %r0;`;
    const finish = rig().start(rig().kernel(entry(body)), {}, BigInt(cu.cuMemHostGetDevicePointer(flag, 0)));
    const answers = range(20).map(() => cu.cuStreamQuery(null));
    Atomics.store(flag, 0, 7);
    finish();
    cu.cuMemHostUnregister(flag);
    expect(answers).not.toContain(true);
    expect(flag[1]).toBe(7);
  });
});

describe('time', () => {
  const rig = sharedRig();

  const waitFor = (ns: number) => `
    mov.u64 %rd0, %globaltimer;
    wait: mov.u64 %rd1, %globaltimer; sub.u64 %rd1, %rd1, %rd0; setp.lt.u64 %p0, %rd1, ${ns}; @%p0 bra wait;`;

  function deviceMs(body: string, shape: LaunchSize): number {
    const { cu } = rig();
    const kernel = rig().kernel(entry(body));
    const [start, end] = [cu.cuEventCreate(0), cu.cuEventCreate(0)];
    cu.cuEventRecord(start, null);
    const finish = rig().start(kernel, shape, 0n);
    cu.cuEventRecord(end, null);
    finish();
    return cu.cuEventElapsedTime(start, end);
  }

  test('passes for all the threads of a grid at once', () => {
    const ms = deviceMs(waitFor(100e6), { grid: 16, block: 128 });
    expect(ms).toBeGreaterThanOrEqual(99);
    expect(ms).toBeLessThan(200);
  });

  test.skipIf(onGpu)('is simulated: a wait of a minute ends on time by its own clock', () => {
    expect(deviceMs(waitFor(60e9), {}) / 60_000).toBeCloseTo(1, 3);
  });

  test.skipIf(onGpu)('passes in nanosleep, and more blocks than fit take turns', () => {
    expect(deviceMs('nanosleep.u32 1000000;', { grid: 100, block: 64 })).toBeCloseTo(1, 1);
    expect(deviceMs('nanosleep.u32 1000000;', { grid: 3 * 132 * 32 })).toBeCloseTo(3, 1);
  });

  test('passes once for each set of blocks whose shared memory fits', () => {
    const { cu } = rig();
    const [sharedBytes, multiprocessors] = [48 << 10, cu.cuDeviceGetAttribute(DeviceAttribute.MULTIPROCESSOR_COUNT, 0)];
    const fitting = cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(rig().kernel(entry('')), 1, sharedBytes);
    const ms = deviceMs(waitFor(20e6), { grid: fitting * multiprocessors + 1, sharedBytes });
    expect(ms).toBeGreaterThanOrEqual(39);
  });
});

test.skipIf(onGpu)('the seed, and nothing else, picks the order of blocks and warps', () => {
  const ticketsUnder = (seed: number) => {
    using rig = new Rig({ seed });
    const body = `
      mov.u32 %r0, %ctaid.x; mad.wide.u32 %rd0, %r0, 512, mine; atom.add.u32 %r1, [data], 1; st.u32 [%rd0+4], %r1;`;
    return rig.runBody(body, { grid: 8, block: 128 }, 1025);
  };
  const tickets = ticketsUnder(1);
  expect(ticketsUnder(1)).toEqual(tickets);
  expect(ticketsUnder(2)).not.toEqual(tickets);
});

test.skipIf(onGpu)("blocks are spread over the multiprocessors of the device's profile", () => {
  using rig = new Rig({ devices: ['sm_80'] });
  const body = 'mov.u32 %r0, %nsmid; mov.u32 %r1, %smid; red.max.u32 [data], %r0; red.max.u32 [data+4], %r1;';
  expect(rig.runBody(body, { grid: 300 }, 2)).toEqual([108, 107]);
});
