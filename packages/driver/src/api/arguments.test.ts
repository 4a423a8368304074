import { errorOf } from '@cu/testing';
import { expect, test } from 'vitest';
import { argumentCheck } from './arguments.ts';
import type { FunctionName } from './functions.ts';

const location = { type: 1, id: 0 };

test.each<[FunctionName, unknown[]]>([
  ['cuDeviceGet', [-(2 ** 31)]],
  ['cuInit', [2 ** 32 - 1]],
  ['cuMemAlloc', [0]],
  ['cuMemAlloc', [2 ** 53 - 1]],
  ['cuStreamQuery', [null]],
  ['cuMemcpyHtoD', [16, new Float64Array(2), 16]],
  ['cuMemcpyDtoH', [new DataView(new SharedArrayBuffer(4)), 16, 0]],
  ['cuMemPoolSetAccess', [1, [{ location, flags: 3 }], 1]],
])('%s takes %o', (name, args) => {
  expect(() => argumentCheck(name)(args)).not.toThrow();
});

test.each<[FunctionName, unknown[], string]>([
  ['cuDeviceGet', [2 ** 31], 'ordinal'],
  ['cuDeviceGet', ['0'], 'ordinal'],
  ['cuDeviceGet', [], 'ordinal'],
  ['cuInit', [-1], 'flags'],
  ['cuInit', [2 ** 32], 'flags'],
  ['cuMemAlloc', [1.5], 'byteCount'],
  ['cuMemAlloc', [Number.NaN], 'byteCount'],
  ['cuMemAlloc', [2 ** 53], 'byteCount'],
  ['cuMemAlloc', [4n], 'byteCount'],
  ['cuStreamQuery', [undefined], 'stream'],
  ['cuStreamQuery', [{}], 'stream'],
  ['cuModuleLoad', ['a\0b'], 'path'],
  ['cuModuleLoadData', ['.version 8.0'], 'image'],
  ['cuMemcpyHtoD', [16, [1, 2], 2], 'source'],
  ['cuMemcpyDtoH', [new ArrayBuffer(4), 16, 4], 'destination'],
  ['cuMemPoolCreate', [null], 'properties'],
  ['cuMemPoolCreate', [{ allocType: 1, handleTypes: 0, location: { type: 1 } }], 'properties'],
  ['cuMemPoolSetAccess', [1, [{ location }], 1], 'map'],
])('%s refuses %o, naming "%s"', (name, args, parameter) => {
  expect(errorOf(() => argumentCheck(name)(args))).toMatchObject({
    code: 'CU_INVALID_ARGUMENT',
    message: expect.stringMatching(`^${name} needs .* for "${parameter}", and was given`),
  });
});

test.each<[FunctionName, unknown[], string]>([
  ['cuMemcpyHtoD', [16, new Float32Array(8).subarray(6), 9], '9 bytes of an array that has 8'],
  ['cuMemcpyDtoHAsync', [new Uint8Array(0), 16, 1, null], '1 bytes of an array that has 0'],
  ['cuMemHostRegister', [new Uint8Array(4), 4096, 0], '4096 bytes of an array that has 4'],
  ['cuMemPoolSetAccess', [1, [{ location, flags: 3 }], 2], '2 items of an array that has 1'],
])('%s refuses to go past the end of its array', (name, args, sizes) => {
  expect(errorOf(() => argumentCheck(name)(args)).message).toContain(sizes);
});

const floats = { srcMemoryType: 1, srcHost: new Float32Array(14), dstMemoryType: 2, dstDevice: 512 };
const rows = { ...floats, srcPitch: 16, WidthInBytes: 8, Height: 4 };
const box = { ...rows, srcHeight: 2, Height: 2, Depth: 2 };

test('a 2D or 3D copy may end with the last byte of its host memory', () => {
  expect(() => argumentCheck('cuMemcpy2D')([rows])).not.toThrow();
  expect(() => argumentCheck('cuMemcpy3D')([box])).not.toThrow();
});

test.each<[FunctionName, object, string]>([
  ['cuMemcpy2D', { ...rows, srcXInBytes: 1 }, 'needs 57 bytes of srcHost, which has 56'],
  ['cuMemcpy2D', { ...rows, srcY: 1 }, 'needs 72 bytes'],
  ['cuMemcpy2D', { ...rows, srcPitch: 0, Height: 8 }, 'needs 64 bytes'],
  ['cuMemcpy2D', { ...rows, Depth: 0, Height: 5 }, 'needs 72 bytes'],
  ['cuMemcpy2D', { ...rows, dstMemoryType: 1, dstHost: new Uint8Array(31) }, 'needs 32 bytes of dstHost'],
  ['cuMemcpy2D', { ...rows, dstMemoryType: 1 }, 'there is no dstHost'],
  ['cuMemcpy2D', { ...rows, dstMemoryType: 4 }, 'UNIFIED'],
  ['cuMemcpy2D', { ...rows, srcHost: 4096 }, 'srcHost must be a typed array'],
  ['cuMemcpy2D', { ...rows, srcY: -1 }, 'srcY must be a whole number'],
  ['cuMemcpy3D', { ...box, srcZ: 1 }, 'needs 88 bytes'],
  ['cuMemcpy3D', { ...box, srcHeight: 2 ** 52 }, 'bytes of srcHost'],
  ['cuSurfObjectCreate', { res: { array: { hArray: 8 }, linear: { devPtr: 512 } } }, 'members of one union'],
])('%s refuses a struct, and says why (%#)', (name, struct, why) => {
  expect(errorOf(() => argumentCheck(name)([struct])).message).toContain(why);
});

test('a huge wrong argument makes a short message', () => {
  expect(errorOf(() => argumentCheck('cuMemAlloc')([new Array(1e5).fill(1)])).message.length).toBeLessThan(200);
});
