import { fileURLToPath } from 'node:url';
import { FunctionAttribute } from '@cu/driver';
import { describe, expect, test } from 'vitest';
import { answer, pack, ptx, ptxFile } from '../rig.mjs';
import { a, cu } from './setup.ts';

const header = '.version 8.0\n.target sm_75\n.address_size 64\n';
const load = (text: string) => cu.cuModuleLoadData(Buffer.from(text));

test.each([
  ['nothing but a header', header, 'SUCCESS'],
  ['comments and blanks first', `/* a */ // b\n\t${header}`, 'SUCCESS'],
  ['CRLF line ends', ptx.toString().replaceAll('\n', '\r\n'), 'SUCCESS'],
  ['anything after a NUL', `${header}\0junk`, 'SUCCESS'],
  ['hundreds of kilobytes', `${header}${'// padding\n'.repeat(40_000)}`, 'SUCCESS'],
  ['no bytes', '', 'INVALID_IMAGE'],
  ['only a comment', '// hi\n', 'INVALID_IMAGE'],
  ['plain text', 'hello', 'INVALID_IMAGE'],
  ['text before the header', `junk\n${header}`, 'INVALID_IMAGE'],
  ['a byte order mark', `\ufeff${header}`, 'INVALID_IMAGE'],
  ['a bare ELF magic number', '\x7fELF', 'INVALID_IMAGE'],
  ['half a header', '.version 8.0\n', 'INVALID_PTX'],
  ['a syntax error', `${header}.entry k( {`, 'INVALID_PTX'],
  ['a comment that is not ASCII', `${header}// é\n`, 'INVALID_PTX'],
  ['an unknown opcode', `${header}.entry k() { bogus.u32; ret; }`, 'INVALID_PTX'],
  ['an undeclared register', `${header}.entry k() { mov.u32 %r1, 1; ret; }`, 'INVALID_PTX'],
  ['32-bit addresses', header.replace('64', '32'), 'INVALID_PTX'],
  ['a target that does not exist', header.replace('75', '77'), 'INVALID_PTX'],
  ['a target newer than the device', header.replace('8.0', '8.7').replace('75', '120'), 'INVALID_PTX'],
  ['a version from the future', header.replace('8.0', '99.0'), 'UNSUPPORTED_PTX_VERSION'],
  ['that version and a syntax error', `${header.replace('8.0', '99.0')}junk`, 'UNSUPPORTED_PTX_VERSION'],
])('an image with %s', (_, text, expected) => {
  expect(answer(() => load(text))).toBe(expected);
});

// The file is one empty kernel, built with `nvcc -cubin -arch=sm_80`.
test('a cubin for another architecture has no code for the device', () => {
  const cubin = fileURLToPath(new URL('../../../module/test/binaries/sm_80.cubin', import.meta.url));
  expect(answer(() => cu.cuModuleLoad(cubin))).toBe('NO_BINARY_FOR_GPU');
});

test('a module loads from a file, if there is one', () => {
  expect(cu.cuModuleGetFunction(cu.cuModuleLoad(fileURLToPath(ptxFile)), 'store')).not.toBe(a.kernels.store);
  expect(answer(() => cu.cuModuleLoad(`${fileURLToPath(ptxFile)}.missing`))).toBe('FILE_NOT_FOUND');
});

test('a name finds a thing of its own kind, and the same one each time', () => {
  expect(cu.cuModuleGetFunction(a.module, 'store')).toBe(a.kernels.store);
  const functions = ['missing', 'counter', ''].map((name) => answer(() => cu.cuModuleGetFunction(a.module, name)));
  expect(functions).toEqual(['NOT_FOUND', 'NOT_FOUND', 'INVALID_VALUE']);
  const globals = ['missing', 'store', ''].map((name) => answer(() => cu.cuModuleGetGlobal(a.module, name)));
  expect(globals).toEqual(['NOT_FOUND', 'INVALID_VALUE', 'INVALID_VALUE']);
});

test("a module's variables are initialised, its own, and memory like any other except that they cannot be freed", () => {
  const module = cu.cuModuleLoadData(ptx);
  const [counter, counterBytes] = cu.cuModuleGetGlobal(module, 'counter');
  const [weights, weightBytes] = cu.cuModuleGetGlobal(module, 'weights');
  expect([counterBytes, weightBytes, ...a.read(counter)]).toEqual([4, 16, 7]);

  const out = a.ints(1);
  cu.cuMemcpyHtoD(weights + 12, Int32Array.of(1234), 4);
  cu.cuLaunchKernel(cu.cuModuleGetFunction(module, 'bump'), 1, 1, 1, 1, 1, 1, 0, null, pack('bump', out));
  expect([out, counter, cu.cuModuleGetGlobal(a.module, 'counter')[0]].flatMap((at) => a.read(at))).toEqual([
    1234, 8, 7,
  ]);
  expect([answer(() => a.read(counter, 2)), answer(() => cu.cuMemFree(counter))]).toEqual(
    Array(2).fill('INVALID_VALUE'),
  );
});

test('a function knows its parameters and its limits', () => {
  const { saxpy, reverse } = a.kernels;
  const layout = [0, 1, 2, 3].map((index) => cu.cuFuncGetParamInfo(saxpy, index).join());
  expect(layout).toEqual(['0,4', '8,8', '16,8', '24,4']);
  expect(answer(() => cu.cuFuncGetParamInfo(saxpy, 4))).toBe('INVALID_VALUE');

  const values = Object.entries(FunctionAttribute).map(([name, value]) => [
    name,
    cu.cuFuncGetAttribute(value, reverse),
  ]);
  expect(Object.fromEntries(values)).toMatchObject({
    MAX_THREADS_PER_BLOCK: 64,
    SHARED_SIZE_BYTES: 256,
    CONST_SIZE_BYTES: 16,
    LOCAL_SIZE_BYTES: 0,
    MAX_DYNAMIC_SHARED_SIZE_BYTES: 49152 - 256,
  });
  for (const unknown of [-1, 999]) expect(answer(() => cu.cuFuncGetAttribute(unknown, reverse))).toBe('INVALID_VALUE');
});

describe('a launch', () => {
  const data = a.ints(64);
  const launch = (fn: number, { grid = [1, 1, 1], block = [1, 1, 1], shared = 0, params = new Uint8Array() }) =>
    answer(() => cu.cuLaunchKernel(fn, ...grid, ...block, shared, null, params));

  test('computes, from arguments that may be reused at once', () => {
    const x = Float32Array.from({ length: 1000 }, (_, i) => i);
    const [input, output] = [a.ints(new Int32Array(x.buffer)), a.ints(1000)];
    const params = pack('saxpy', 0.5, input, output, 1000);
    launch(a.kernels.saxpy, { grid: [8, 1, 1], block: [128, 1, 1], params });
    params.fill(0);
    expect(new Float32Array(Int32Array.from(a.read(output, 1000)).buffer)).toEqual(x.map((value) => value / 2));
  });

  test.each([
    [{ block: [1024, 1, 1] }, { block: [1025, 1, 1] }],
    [{ block: [1, 1024, 1] }, { block: [1, 1025, 1] }],
    [{ block: [1, 1, 64] }, { block: [1, 1, 65] }],
    [{ block: [32, 32, 1] }, { block: [32, 33, 1] }],
    [{ grid: [65536, 1, 1] }, { grid: [2 ** 31, 1, 1] }],
    [{ grid: [1, 65535, 1] }, { grid: [1, 65536, 1] }],
    [{ grid: [1, 1, 65535] }, { grid: [1, 1, 65536] }],
    [{ shared: 49152 }, { shared: 49153 }],
  ])('may have %j but not %j', (fits, exceeds) => {
    expect([launch(a.kernels.nothing, fits), launch(a.kernels.nothing, exceeds)]).toEqual(['SUCCESS', 'INVALID_VALUE']);
  });

  test.each([0, 1, 2])('may not be empty along axis %i', (axis) => {
    const empty = [1, 1, 1].with(axis, 0);
    expect(launch(a.kernels.nothing, { grid: empty })).toBe('INVALID_VALUE');
    expect(launch(a.kernels.nothing, { block: empty })).toBe('INVALID_VALUE');
  });

  test("keeps to the kernel's own limits", () => {
    const params = pack('reverse', data);
    expect(launch(a.kernels.reverse, { block: [64, 1, 1], shared: 49152 - 256, params })).toBe('SUCCESS');
    expect(launch(a.kernels.reverse, { block: [65, 1, 1], params })).toBe('INVALID_VALUE');
    expect(launch(a.kernels.reverse, { shared: 49152 - 255, params })).toBe('INVALID_VALUE');
  });

  test('has the block that the kernel requires, which a block of one thread stands for', () => {
    const body = '.reg .b64 p; .reg .b32 n; ld.param.u64 p, [out]; atom.global.add.u32 n, [p], 1; ret;';
    const fn = cu.cuModuleGetFunction(load(`${header}.entry k(.param .u64 out) .reqntid 32, 2, 1 { ${body} }`), 'k');
    const count = a.ints(1);
    const answers = [
      [32, 2, 1],
      [1, 1, 1],
      [64, 1, 1],
      [32, 1, 1],
    ].map((block) => launch(fn, { block, params: pack('bump', count) }));
    expect(answers).toEqual(['SUCCESS', 'SUCCESS', 'INVALID_VALUE', 'INVALID_VALUE']);
    expect(a.read(count)).toEqual([128]);
  });

  test.each([
    [0, 'INVALID_VALUE'],
    [8, 'SUCCESS'],
    [12, 'SUCCESS'],
    [13, 'LAUNCH_OUT_OF_RESOURCES'],
    [5000, 'LAUNCH_OUT_OF_RESOURCES'],
    [40_000, 'INVALID_VALUE'],
  ])('of a kernel with 12 bytes of parameters, given %i: %s', (byteCount, expected) => {
    const params = Buffer.concat([pack('store', data, 0)], byteCount);
    expect(launch(a.kernels.store, { params })).toBe(expected);
  });
});
