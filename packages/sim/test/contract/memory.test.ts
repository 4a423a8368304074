import { HostRegisterFlag } from '@cu/driver';
import { describe, expect, test } from 'vitest';
import { answer, sharedInts, sharedPages } from '../rig.mjs';
import { a, cu } from './setup.ts';

const allocators = {
  cuMemAlloc: (byteCount: number) => cu.cuMemAlloc(byteCount),
  cuMemAllocAsync: (byteCount: number) => cu.cuMemAllocAsync(byteCount, null),
};
const frees = {
  cuMemFree: (pointer: number) => cu.cuMemFree(pointer),
  cuMemFreeAsync: (pointer: number) => cu.cuMemFreeAsync(pointer, null),
};

const spare = a.ints(1024);
const host = new Uint8Array(4096);
/** Every way to name a range of device memory. */
const uses: Record<string, (pointer: number, byteCount: number) => void> = {
  upload: (pointer, byteCount) => cu.cuMemcpyHtoD(pointer, host, byteCount),
  uploadAsync: (pointer, byteCount) => cu.cuMemcpyHtoDAsync(pointer, host, byteCount, null),
  download: (pointer, byteCount) => cu.cuMemcpyDtoH(host, pointer, byteCount),
  downloadAsync: (pointer, byteCount) => cu.cuMemcpyDtoHAsync(host, pointer, byteCount, null),
  copyTo: (pointer, byteCount) => cu.cuMemcpyDtoD(pointer, spare, byteCount),
  copyFrom: (pointer, byteCount) => cu.cuMemcpyDtoDAsync(spare, pointer, byteCount, null),
  peerTo: (pointer, byteCount) => cu.cuMemcpyPeer(pointer, a.context, spare, a.context, byteCount),
  peerFrom: (pointer, byteCount) => cu.cuMemcpyPeerAsync(spare, a.context, pointer, a.context, byteCount, null),
  fill8: (pointer, byteCount) => cu.cuMemsetD8(pointer, 0, byteCount),
  fill16: (pointer, byteCount) => cu.cuMemsetD16Async(pointer, 0, byteCount / 2, null),
  fill32: (pointer, byteCount) => cu.cuMemsetD32(pointer, 0, byteCount / 4),
};

function expectAllUses(pointer: number, byteCount: number, expected: string): void {
  for (const [name, use] of Object.entries(uses)) {
    expect
      .soft(
        answer(() => use(pointer, byteCount)),
        `${name} of ${byteCount} bytes`,
      )
      .toBe(expected);
  }
  cu.cuCtxSynchronize();
}

test('of no bytes, cuMemAlloc is refused and cuMemAllocAsync gives NULL', () => {
  expect(answer(() => cu.cuMemAlloc(0))).toBe('INVALID_VALUE');
  expect(cu.cuMemAllocAsync(0, null)).toBe(0);
});

test('a range of no bytes needs no address, and any other does', () => {
  expectAllUses(0, 0, 'SUCCESS');
  expectAllUses(0, 4, 'INVALID_VALUE');
  expectAllUses(8, 4, 'INVALID_VALUE');
});

test('free memory is within the total', () => {
  const [free, total] = cu.cuMemGetInfo();
  expect(total).toBe(cu.cuDeviceTotalMem(0));
  expect(free).toBeGreaterThan(0);
  expect(free).toBeLessThan(total);
});

describe.each(Object.entries(allocators))('memory from %s', (_, allocate) => {
  test('runs out without harm', () => {
    expect([2 ** 50, 1024].map((size) => answer(() => allocate(size)))).toEqual(['OUT_OF_MEMORY', 'SUCCESS']);
  });

  test('is dealt out 512 bytes at a time, and a freed address comes back', () => {
    const pointers = Array.from({ length: 8 }, () => allocate(1));
    expect(pointers.map((pointer) => pointer % 512)).toEqual(Array(8).fill(0));
    expect(pointers[7] - pointers[6]).toBe(512);
    cu.cuCtxSynchronize();
    cu.cuMemFree(pointers[7]);
    expect(allocate(1)).toBe(pointers[7]);
  });

  test('has exactly the size that was asked for', () => {
    const pointer = allocate(100);
    expect(cu.cuMemGetAddressRange(pointer + 99)).toEqual([pointer, 100]);
    expect(answer(() => cu.cuMemGetAddressRange(pointer + 100))).toBe('NOT_FOUND');
    expectAllUses(pointer, 100, 'SUCCESS');
    expectAllUses(pointer + 96, 4, 'SUCCESS');
    expectAllUses(pointer, 104, 'INVALID_VALUE');
    expectAllUses(pointer + 96, 8, 'INVALID_VALUE');
  });

  test.each(Object.entries(frees))('is freed by %s, once, and by its first byte', (_, free) => {
    const pointer = allocate(100);
    cu.cuCtxSynchronize();
    const answers = [pointer + 8, 0, pointer].map((address) => answer(() => free(address)));
    expect(answers).toEqual(['INVALID_VALUE', 'SUCCESS', 'SUCCESS']);
    cu.cuCtxSynchronize();
    expect(answer(() => free(pointer))).toBe('INVALID_VALUE');
    expect(answer(() => cu.cuMemGetAddressRange(pointer))).toBe('NOT_FOUND');
    expectAllUses(pointer, 4, 'INVALID_VALUE');
  });
});

test('a fill must be aligned to its element, unless it is empty', () => {
  expect(answer(() => cu.cuMemsetD16(spare + 1, 0, 1))).toBe('INVALID_VALUE');
  expect(answer(() => cu.cuMemsetD32(spare + 1, 0, 1))).toBe('INVALID_VALUE');
  expect(answer(() => cu.cuMemsetD32Async(spare + 2, 0, 1, null))).toBe('INVALID_VALUE');
  expect(answer(() => cu.cuMemsetD16(spare + 1, 0, 0))).toBe('SUCCESS');
});

test('fills write elements of their own width, and nothing else', () => {
  const pointer = a.ints(5);
  cu.cuMemsetD8(pointer + 1, 0xab, 2);
  cu.cuMemsetD16(pointer + 6, 0x1234, 2);
  cu.cuMemsetD32(pointer + 12, 0xffff_fffe, 1);
  expect(a.read(pointer, 5)).toEqual([0x00ab_ab00, 0x1234_0000, 0x1234, -2, 0]);
});

test.each([1, 1000, (256 << 10) + 1, 9_000_001])(
  '%i bytes go up, across and down, from the middle of views',
  (size) => {
    const source = Buffer.alloc(size + 8, 'a pattern of prime length 29.').subarray(3);
    const [first, second] = [cu.cuMemAlloc(size + 1), cu.cuMemAlloc(size)];
    const result = Buffer.alloc(size + 2);
    cu.cuMemcpyHtoDAsync(first + 1, source, size, null);
    cu.cuMemcpyDtoD(second, first + 1, size);
    cu.cuMemcpyDtoH(new DataView(result.buffer, result.byteOffset + 1), second, size);
    expect(result.equals(Buffer.concat([Buffer.of(0), source.subarray(0, size), Buffer.of(0)]))).toBe(true);
  },
);

test('a kernel that overruns a small allocation is not noticed', () => {
  a.launch('store', { block: 256 }, a.ints(1), 1);
  expect(answer(() => cu.cuCtxSynchronize())).toBe('SUCCESS');
});

describe('registered memory', () => {
  const bytes = new Uint8Array(new SharedArrayBuffer(4096));
  const register = (start: number, byteCount: number, flags = 0) =>
    answer(() => cu.cuMemHostRegister(bytes.subarray(start), byteCount, flags));
  const unregister = (start: number) => answer(() => cu.cuMemHostUnregister(bytes.subarray(start)));

  test('needs some bytes, and known flags', () => {
    expect([register(0, 0), register(0, 8, 4), register(0, 8, 16)]).toEqual(Array(3).fill('INVALID_VALUE'));
  });

  test('may touch other registered memory, but not overlap it, and is unregistered by its first byte', () => {
    expect([register(16, 100), register(116, 100)]).toEqual(['SUCCESS', 'SUCCESS']);
    expect([register(16, 100), register(50, 8), register(0, 17)]).toEqual(
      Array(3).fill('HOST_MEMORY_ALREADY_REGISTERED'),
    );
    expect([unregister(20), unregister(16), unregister(116)]).toEqual(['INVALID_VALUE', 'SUCCESS', 'SUCCESS']);
    expect(unregister(16)).toBe('HOST_MEMORY_NOT_REGISTERED');
  });

  test('has device addresses, for kernels, copies and fills', () => {
    const ints = a.pinned(4);
    expect(cu.cuMemHostGetDevicePointer(ints.subarray(1), 0)).toBe(ints.pointer + 4);
    expect(cu.cuMemGetAddressRange(ints.pointer + 4)).toEqual([ints.pointer, 16]);
    ints[0] = 7;
    a.launch('copy', {}, ints.pointer + 4, ints.pointer);
    cu.cuMemcpyDtoD(ints.pointer + 8, a.ints([8]), 4);
    cu.cuMemsetD32(ints.pointer + 12, 9, 1);
    cu.cuCtxSynchronize();
    expect([...ints]).toEqual([7, 7, 8, 9]);
    expect(answer(() => cu.cuMemFree(ints.pointer))).toBe('INVALID_VALUE');
    expect(answer(() => cu.cuMemHostGetDevicePointer(ints, 1))).toBe('INVALID_VALUE');
    expect(answer(() => cu.cuMemHostGetDevicePointer(sharedInts(1), 0))).toBe('INVALID_VALUE');
  });

  test('may start anywhere in its buffer', () => {
    const ints = new Int32Array(bytes.buffer, 1028, 2);
    cu.cuMemHostRegister(ints, 8, 0);
    a.launch('store', { block: 2 }, cu.cuMemHostGetDevicePointer(ints, 0), 3);
    cu.cuMemHostUnregister(ints);
    expect([...new Int32Array(bytes.buffer, 1024, 4)]).toEqual([0, 3, 3, 0]);
  });

  test('must hold all of a copy that starts in it', () => {
    register(2048, 512);
    expect(answer(() => cu.cuMemcpyHtoD(spare, bytes.subarray(2048), 1024))).toBe('INVALID_VALUE');
    expect(answer(() => cu.cuMemcpyDtoH(bytes.subarray(2048), spare, 1024))).toBe('INVALID_VALUE');
    expect(answer(() => cu.cuMemcpyHtoD(spare, bytes.subarray(2000), 512))).toBe('SUCCESS');
    unregister(2048);
  });

  test('cannot be downloaded to if it is read-only', () => {
    const ints = a.pinned(1, HostRegisterFlag.READ_ONLY);
    expect(answer(() => cu.cuMemcpyDtoH(ints, spare, 4))).toBe('INVALID_VALUE');
    expect(answer(() => cu.cuMemcpyHtoD(spare, ints, 4))).toBe('SUCCESS');
  });

  test('need not be shared memory', () => {
    const ints = new Int32Array(1024).fill(6);
    cu.cuMemHostRegister(ints, ints.byteLength, 0);
    cu.cuMemcpyHtoDAsync(spare, ints, ints.byteLength, null);
    cu.cuMemHostUnregister(ints);
    expect(a.read(spare + 4092)).toEqual([6]);
  });
});

test.each([
  [0, 0, 64, 'SUCCESS'],
  [0, HostRegisterFlag.READ_ONLY, 64, 'INVALID_VALUE'],
  [HostRegisterFlag.READ_ONLY, 0, 64, 'INVALID_VALUE'],
  [HostRegisterFlag.READ_ONLY, 0, 4096, 'SUCCESS'],
])('a page is read-only or not: flags %i, then %i at offset %i: %s', (first, second, offset, expected) => {
  const page = sharedPages(2).fill(1);
  cu.cuMemHostRegister(page, 64, first);
  const answered = answer(() => cu.cuMemHostRegister(page.subarray(offset), 64, second));
  if (answered === 'SUCCESS') cu.cuMemHostUnregister(page.subarray(offset));
  cu.cuMemHostUnregister(page);
  expect(answered).toBe(expected);
});
