import { type Backend, libcuda } from '@cu/driver';
import { codeOf, errorOf } from '@cu/testing';
import { beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { openForGood } from '../src/native/koffi.ts';
import { buildFake, missingForFakes } from './fakes/build.ts';
import { describeUnless } from './tools.ts';

const [INVALID_VALUE, INVALID_PTX, NOT_READY, ILLEGAL_ADDRESS] = [1, 218, 600, 700];

const handle = (value: number): never => value as never;

describeUnless(missingForFakes, 'the binding, to a driver that records its calls', () => {
  let cu: Backend;
  let lastCall: () => string;
  let setResult: (result: number) => void;

  beforeAll(() => {
    const path = buildFake('recorder.c');
    vi.stubEnv('CU_CUDA_LIBRARY', path);
    cu = libcuda();
    cu.cuInit(0);
    const library = openForGood(path);
    lastCall = library.func('const char *lastCall()');
    setResult = library.func('void setResult(int)');
  });
  beforeEach(() => setResult(0));

  const launch = (params: Uint8Array): void => cu.cuLaunchKernel(handle(1), 1, 1, 1, 1, 1, 1, 0, null, params);

  test('numbers keep all their bits, in and out', () => {
    expect(cu.cuMemAlloc(2 ** 53 - 1)).toBe(0x7fff87654321);
    expect(lastCall()).toBe('9007199254740991');
    cu.cuMemsetD32(0x7fff87654321, 2 ** 32 - 1, 2 ** 32 + 8);
    expect(lastCall()).toBe('7fff87654321 4294967295 4294967304');
    cu.cuMemsetD8(16, 255, 3);
    expect(lastCall()).toBe('10 255 3');
    expect(cu.cuEventElapsedTime(handle(0x100000001), handle(0x200000002))).toBe(1.5);
    expect(lastCall()).toBe('100000001 200000002');
  });

  test('NULL is null, in and out', () => {
    cu.cuCtxSetCurrent(null);
    expect(lastCall()).toBe('0');
    expect(cu.cuCtxGetCurrent()).toBeNull();
  });

  test('several out-parameters come back as a tuple', () => {
    expect(cu.cuDevicePrimaryCtxGetState(handle(1))).toEqual([0x80000004, true]);
    expect(cu.cuDevicePrimaryCtxGetState(handle(0))).toEqual([0x80000004, false]);
    expect(cu.cuModuleGetGlobal(handle(9), 'größe')).toEqual([0x700000001, 0x100000002]);
    expect(lastCall()).toBe('9 größe');
  });

  test('a string that comes back has nothing of an earlier one', () => {
    expect([0, 1].map((device) => cu.cuDeviceGetName(handle(device)))).toEqual(['A GPU with a long name', 'Short']);
  });

  test.each([ArrayBuffer, SharedArrayBuffer])('a view of part of a %o is read and written in place', (Memory) => {
    const bytes = new Uint8Array(new Memory(6));
    bytes.set(Buffer.from('abcdef'));
    cu.cuMemcpyHtoD(16, new DataView(bytes.buffer, 2), 3);
    expect(lastCall()).toBe('10 cde');
    cu.cuMemcpyDtoH(bytes.subarray(1), 16, 2);
    expect([...bytes]).toEqual([97, 7, 7, 100, 101, 102]);
  });

  test('structs are laid out, with zeros in the fields that we do not set', () => {
    expect(cu.cuMemPoolCreate({ allocType: 1, handleTypes: 2, location: { type: 3, id: 4 } })).toBe(0x500000001);
    expect(lastCall()).toBe('1 2 3 4, then 0');
    const map = [1, 2].map((id) => ({ location: { type: 1, id }, flags: 3 }));
    cu.cuMemPoolSetAccess(handle(1), map, 2);
    expect(lastCall()).toBe('2, the last 1 2 3');
  });

  test("an attribute's value is passed by reference", () => {
    cu.cuMemPoolSetAttribute(handle(1), 4, 2 ** 40);
    expect(lastCall()).toBe('1 4 1099511627776');
  });

  test('an image ends where its view does', () => {
    cu.cuModuleLoadData(Buffer.from('before PTX after').subarray(7, 10));
    expect(lastCall()).toBe('PTX');
  });

  test('a load on several threads passes their count as its one option', () => {
    expect(cu.cuModuleLoadDataEx(Buffer.from('PTX'), 3)).toBe(0x600000002);
    expect(lastCall()).toBe('PTX 34 3');
    setResult(INVALID_VALUE);
    expect(errorOf(() => cu.cuModuleLoadDataEx(Buffer.from('PTX'), 3)).message).toContain('threads: 3');
  });

  test("refused PTX comes with the driver's log", () => {
    setResult(INVALID_PTX);
    expect(errorOf(() => cu.cuModuleLoadData(Buffer.from('oops')))).toMatchObject({
      code: 'CUDA_ERROR_INVALID_PTX',
      message: expect.stringContaining('line 1: oops?'),
    });
  });

  test('a query is true when done and false when not ready, and throws otherwise', () => {
    expect(cu.cuStreamQuery(null)).toBe(true);
    setResult(NOT_READY);
    expect(cu.cuStreamQuery(null)).toBe(false);
    expect(codeOf(() => cu.cuEventElapsedTime(handle(1), handle(2)))).toBe('CUDA_ERROR_NOT_READY');
    setResult(INVALID_VALUE);
    expect(codeOf(() => cu.cuStreamQuery(null))).toBe('CUDA_ERROR_INVALID_VALUE');
  });

  test('a result that is newer than our table keeps its number', () => {
    setResult(987);
    expect(errorOf(() => cu.cuCtxSynchronize())).toMatchObject({
      code: 'CUDA_ERROR_UNKNOWN',
      message: expect.stringContaining('987'),
    });
  });

  test('a launch reaches cuLaunchKernelEx with its sizes, stream and arguments', () => {
    const params = Uint8Array.of(0, 0xab, 0xcd, 0).subarray(1, 3);
    cu.cuLaunchKernel(handle(0x7f0000000001), 2 ** 31, 2, 3, 4, 5, 6, 7, handle(0x7f00fedcba98), params);
    expect(lastCall()).toBe('7f0000000001 <<<(2147483648 2 3), (4 5 6), 7, 7f00fedcba98>>>(abcd)');
    launch(new Uint8Array(0));
    expect(lastCall()).toBe('1 <<<(1 1 1), (1 1 1), 0, 0>>>()');
  });

  test("a launch's attributes are laid out as an array", () => {
    const sizes = {
      gridDimX: 1,
      gridDimY: 2,
      gridDimZ: 3,
      blockDimX: 4,
      blockDimY: 5,
      blockDimZ: 6,
      sharedMemBytes: 7,
    };
    const launchWith = (...attrs: { id: number; value: number[] }[]): void =>
      cu.cuLaunchKernelEx({ ...sizes, hStream: handle(8), attrs }, handle(9), Uint8Array.of(0xab));
    launchWith({ id: 2, value: [1] }, { id: 4, value: [2, 3, 4] });
    expect(lastCall()).toBe('2 attributes, the last 4: 2 3 4');
    launchWith();
    expect(lastCall()).toBe('9 <<<(1 2 3), (4 5 6), 7, 8>>>(ab)');
    expect(codeOf(() => launchWith({ id: 1, value: [1] }))).toBe('CU_INVALID_ARGUMENT');
  });

  test('an IPC handle comes back as text, and is passed by value', () => {
    const text = cu.cuIpcGetMemHandle(16);
    expect(text).toMatch(/^0004080c.{116}f8fc$/);
    expect(cu.cuIpcOpenMemHandle(text, 1)).toBe(0x800000001);
    expect(lastCall()).toBe('0 4 252, flags 1');
    expect(codeOf(() => cu.cuIpcOpenMemHandle(text.slice(2), 1))).toBe('CU_INVALID_ARGUMENT');
  });

  test.each([1, 64, 65, 200])('a launch passes %i bytes of arguments', (length) => {
    const params = Buffer.from(Array.from({ length }, (_, i) => i + length));
    launch(params);
    expect(lastCall()).toContain(`>>>(${params.toString('hex')})`);
  });

  test('a launch that the driver refuses throws, with its sizes', () => {
    setResult(INVALID_VALUE);
    expect(errorOf(() => launch(new Uint8Array(8))).message).toMatch(/^cuLaunchKernel\(.*blockX: 1.*8 bytes\) failed/);
  });

  test.each<[string, () => unknown]>([
    ['a negative size', () => cu.cuMemAlloc(-1)],
    ['a copy longer than its array', () => cu.cuMemcpyDtoH(new Uint8Array(4), 16, 5)],
    ['a count beyond its structs', () => cu.cuMemPoolSetAccess(handle(1), [], 1)],
    ['a fractional grid', () => cu.cuLaunchKernel(handle(1), 1.5, 1, 1, 1, 1, 1, 0, null, new Uint8Array(0))],
    ['a plain array of kernel arguments', () => launch([1] as never)],
  ])('%s never reaches the driver', (_, call) => {
    cu.cuCtxSetCurrent(handle(0xabc));
    expect(codeOf(call)).toBe('CU_INVALID_ARGUMENT');
    expect(lastCall()).toBe('abc');
  });

  test("one function's fault is cited by another's error", () => {
    setResult(ILLEGAL_ADDRESS);
    const fault = errorOf(() => cu.cuCtxSynchronize());
    expect(errorOf(() => cu.cuMemAlloc(4))).toMatchObject({ fatal: true, cause: fault });
  });
});
