import { readFileSync } from 'node:fs';
import { DeviceBuffer, PinnedBuffer, Stream, Texture } from '@cu/context';
import { backend } from '@cu/driver';
import { In, InOut, Module, Out } from '@cu/module';
import { codeOf, errorOf } from '@cu/testing';
import { test as base, expect } from 'vitest';
import { one, module as plain, ptxUrl, sharedContext } from './fixture.ts';

const context = sharedContext();
const typed = Module.fromFile(new URL('kernels/typed.ptx', import.meta.url));
const test = (name, body) => base(name, () => context().run(body));

/** What a kernel writes to its first argument. */
function resultOf(kernel, length, dtype, ...args) {
  using out = DeviceBuffer.zeros(length, dtype);
  kernel.launch(one, out, ...args);
  return [...out.dataSync()];
}

test('scalars are packed by the types in a mangled name', () => {
  const scalars = typed.kernel('scalars');

  expect(resultOf(scalars, 7, 'float64', 2, 2, 2, 2, 2, 2, true)).toEqual([2, 2, 2, 2, 2, 2, 1]);
  expect(resultOf(scalars, 7, 'float64', -128, 65535, -(2n ** 31n), 2 ** 32 - 1, Float32Array.of(0.5), 0.1, 0)).toEqual(
    [-128, 65535, -(2 ** 31), 2 ** 32 - 1, 0.5, 0.1, 0],
  );
});

test('integers of 64 and 128 bits keep every bit', () => {
  const wide = typed.kernel('wide');

  expect(resultOf(wide, 4, 'int64', 2, 2, -2)).toEqual([2n, 2n, -2n, -1n]);
  expect(resultOf(wide, 4, 'int64', -(2n ** 63n), 2n ** 64n - 1n, (5n << 64n) + 3n)).toEqual([
    -(2n ** 63n),
    -1n,
    3n,
    5n,
  ]);
});

const fitting = {
  scalars: [null, 0, 0, 0, 0, 0, 0, false],
  wide: [null, 0, 0, 0],
  halves: [null, 0, [0, 0], null, 0],
  vectors: [null, [0, 0, 0], [0, 0], [0, 0]],
  fold: [null, new Uint8Array(16), 0],
};

base.for([
  ['scalars', 1, 'signed char', [128, true]],
  ['scalars', 2, 'unsigned short', [-1, 65536]],
  ['scalars', 3, 'int', [2.5, Number.NaN, 2 ** 31, undefined, null, '2', Float32Array.of(2)]],
  ['scalars', 4, 'unsigned int', [-1, 2 ** 32]],
  ['scalars', 5, 'float', [1e39, 2n, Int32Array.of(2)]],
  ['scalars', 7, 'bool', [2]],
  ['scalars', 0, 'double*', [8, 2 ** 40 + 4, -8, [1, 2], new Float64Array(1), undefined]],
  ['wide', 1, 'long long', [2 ** 53, 2n ** 63n, null]],
  ['wide', 2, 'unsigned long long', [-1, -1n, 2n ** 64n]],
  ['halves', 1, '__half', [65520, 1n]],
  ['vectors', 1, 'float3', [1, [1, 2], [1, 2, 3, 4], Array(3), new Int32Array(3)]],
  ['vectors', 2, 'uchar2', [[1, 256]]],
  ['fold', 1, 'Span', [1, new Uint8Array(12), {}]],
  ['fold', 2, 'Mode', [0.5]],
])('%s refuses misfits at index %i, which is %s', ([name, index, type, misfits]) => {
  for (const misfit of misfits) {
    expect(errorOf(() => typed.kernel(name).launch(one, ...fitting[name].with(index, misfit)))).toMatchObject({
      code: 'CU_INVALID_ARGUMENT',
      message: expect.stringContaining(`${name} cannot use argument ${index + 1}.\n  The parameter is ${type},`),
    });
  }
});

test('a buffer must have the element type that is pointed to, also in a repeated launch', () => {
  const iterate = typed.kernel('iterate<float, 8>');
  using floats = DeviceBuffer.zeros(1, 'float32');
  using doubles = DeviceBuffer.zeros(1, 'float64');
  using unsigned = DeviceBuffer.zeros(1, 'uint32');
  typed.kernel('put(unsigned*, unsigned)').launch(one, unsigned, 1);
  for (let i = 0; i < 40; i++) iterate.launch(one, floats, i);

  expect(errorOf(() => iterate.launch(one, doubles, 1)).message).toMatch(/of float32.*given a buffer of float64/);
  expect(codeOf(() => typed.kernel('put(int*, int)').launch(one, unsigned, 1))).toBe('CU_INVALID_ARGUMENT');
  expect(codeOf(() => typed.kernel('wide').launch(one, null, floats, 0, 0))).toBe('CU_INVALID_ARGUMENT');
  expect(floats.dataSync()[0]).toBe((8 * 39 * 40) / 2);
});

test('a pointer takes null, a view, a foreign address and foreign memory; void* and structs take any type', () => {
  const address = typed.kernel('address');
  const foreign = context().activate(() => backend().cuMemAlloc(16));
  using wrapped = DeviceBuffer.wrap(foreign, 4, 'float32');
  const at = BigInt(foreign);

  expect(resultOf(address, 3, 'uint64', null, foreign, at)).toEqual([0n, at, at]);
  expect(resultOf(address, 3, 'uint64', wrapped.subarray(1), wrapped, wrapped)).toEqual([at + 4n, at, at]);
});

test('vectors are arrays or typed arrays, and a pointer to them must be aligned', () => {
  const vectors = typed.kernel('vectors');
  using out = DeviceBuffer.zeros(8, 'float32');
  for (let i = 0; i < 40; i++)
    vectors.launch(one, out.subarray(4), [i, 0.5, 3], Uint8Array.of(255, 5), [2n ** 40n, 2 ** 40 + i]);

  expect([...out.dataSync()]).toEqual([0, 0, 0, 0, 39.5, 3, 250, -39]);
  expect(errorOf(() => vectors.launch(one, out.subarray(1), ...fitting.vectors.slice(1))).message).toContain(
    'multiple of 16 bytes',
  );
});

test('a struct is its bytes, and an enum its number', () => {
  using values = DeviceBuffer.from(Float32Array.of(5, 3));
  const span = BigUint64Array.of(BigInt(values.pointer), 2n);

  expect([0, 1].flatMap((mode) => resultOf(typed.kernel('fold'), 1, 'float32', span, mode))).toEqual([8, 2]);
});

test('a type that a name leaves unresolved is packed as the image has it, and can be declared', () => {
  const declared = typed.kernel('dependent<Single>', ['float*', 'float']);

  for (const kernel of [typed.kernel('dependent'), declared]) expect(resultOf(kernel, 1, 'float32', 2)).toEqual([2]);
  expect(codeOf(() => resultOf(declared, 1, 'int32', 2))).toBe('CU_INVALID_ARGUMENT');
  expect(codeOf(() => typed.kernel('dependent', ['float*', 'int']))).toBe('CU_WRONG_SIGNATURE');
});

test('textures and buffers do not pass for each other, nor for a declared surface', () => {
  using buffer = DeviceBuffer.from(Float32Array.of(1, 2));
  using texture = new Texture(buffer);

  for (const fetch of [typed.kernel('fetch'), typed.kernel('fetch', ['float*', 'cudaTextureObject_t'])]) {
    expect(resultOf(fetch, 1, 'float32', texture)).toEqual([2]);
    expect(errorOf(() => fetch.launch(one, buffer, buffer)).message).toContain('argument 2');
  }
  expect(errorOf(() => typed.kernel('address').launch(one, null, null, texture, null)).message).toContain(
    'given a texture',
  );
  const asSurface = typed.kernel('fetch', ['float*', 'cudaSurfaceObject_t']);
  expect(errorOf(() => asSurface.launch(one, buffer, texture)).message).toContain('takes a surface');
});

test('halves are rounded to the nearest, or given by their bits', () => {
  const halves = typed.kernel('halves');
  using brain = DeviceBuffer.alloc(1, 'bfloat16');

  expect(resultOf(halves, 3, 'float16', 0.1, [65519, -(2 ** -24)], brain, Math.PI)).toEqual([0x2e66, 0x7bff, 0x8001]);
  expect(brain.dataSync()).toEqual(Uint16Array.of(0x4049));
  expect(resultOf(halves, 3, 'float16', Uint16Array.of(1234), [2049, 2051], brain, 0)).toEqual([1234, 0x6800, 0x6802]);
  expect(errorOf(() => halves.launch(one, brain, 0, [0, 0], brain, 0)).message).toContain('a buffer of bfloat16');
});

test('buffers of halves are filled with numbers, and copied as bits', async () => {
  using buffer = DeviceBuffer.alloc(3, 'float16');
  using pinned = PinnedBuffer.alloc(3, 'float16');
  await buffer.write(Uint16Array.of(1, 2, 3));
  buffer.subarray(1).fill(-1.5).subarray(1).fill(Number.POSITIVE_INFINITY);

  expect(await buffer.data({ into: pinned })).toEqual(pinned.array);
  expect([...pinned.array]).toEqual([1, 0xbe00, 0x7c00]);
  expect(DeviceBuffer.from(pinned.array).dtype).toBe('uint16');
  expect(codeOf(() => buffer.fill(1e5))).toBe('CU_INVALID_ARGUMENT');
});

test('an extern "C" kernel gets its types from a signature, or from the name of a function like it', () => {
  const lent = Module.fromImages([readFileSync(ptxUrl)], { mangled: { add: '_Z5probeIJPiPKiijEEvDpT_' } });
  using ints = DeviceBuffer.from(Int32Array.of(1));
  using floats = DeviceBuffer.zeros(1, 'float32');

  for (const add of [
    lent.kernel('add'),
    plain.kernel('add', ['int *', 'const int32_t* __restrict__', 'int', 'unsigned']),
  ]) {
    expect(resultOf(add, 1, 'int32', ints, -3, 1)).toEqual([-2]);
    for (const args of [
      [floats, 1, 1],
      [ints, 2 ** 31, 1],
      [ints, 1, -1],
    ]) {
      expect(codeOf(() => add.launch(one, ints, ...args))).toBe('CU_INVALID_ARGUMENT');
    }
  }
  const stale = Module.fromImages([readFileSync(ptxUrl)], { mangled: { add: '_Z1fPi' } });
  expect(codeOf(() => stale.kernel('add'))).toBe('CU_WRONG_SIGNATURE');
});

base.for(
  [
    [plain, 'wide', ['long long*'], 'has 1 parameters, and the kernel has 2'],
    [plain, 'wide', ['long long*', 'double'], 'declared as double, and is .u64'],
    [plain, 'wide', ['long long*', 'int'], 'declared as int, and is .u64'],
    [plain, 'wide', ['long long*', 'struct Pair'], 'declared as struct Pair, and is .u64'],
    [plain, 'wide', ['lnog*', 'int64_t'], '"lnog" is no type'],
    [plain, 'by_value', ['float*', 'double'], 'declared as double, and is 8 bytes'],
    [typed, 'shift', ['int*'], 'declared as int*, and is float*'],
    [typed, 'fold', ['float*', 'struct Other', 'enum Mode'], 'declared as struct Other, and is Span'],
    [typed, 'shift', 'float*', 'needs a signature such as'],
  ].map(([module, ...rest]) => [...rest, module]),
)('%s cannot be declared as %j', ([name, signature, reason, module]) => {
  expect(errorOf(() => module.kernel(name, signature)).message).toContain(reason);
});

test('a constant in a namespace is set by its C++ name', async () => {
  const data = Float32Array.of(1, 2);
  await typed.global('ns::offsets', 'float32').write(Float32Array.of(100, 200));
  await typed.kernel('ns::shift').call({ grid: 1, block: 2 }, InOut(data));

  expect(data).toEqual(Float32Array.of(101, 202));
});

test('host arrays are copied in and out, on any stream, and their buffers are freed', async () => {
  const multiply = typed.kernel('multiply<float>');
  const [a, b] = [1, 2].map((step) => Float32Array.from({ length: 400 }, (_, i) => step * i));
  const products = [0, 1, 2].map(() => new Float32Array(400));
  const shape = { grid: 1, block: 400 };
  using stream = new Stream({ nonBlocking: true });
  using onDevice = DeviceBuffer.from(b);
  const before = context().memory().liveBytes;

  await multiply.call(shape, Out(products[0]), In(a), In(b));
  await multiply.call({ ...shape, stream }, Out(products[1]), In(a), onDevice);
  multiply.callSync({ ...shape, stream }, Out(products[2]), In(a), In(b));
  await expect(multiply.call(shape, Out(new Float64Array(400)), In(a), In(b))).rejects.toThrow('of float32');

  expect(products).toEqual(Array(3).fill(a.map((x) => 2 * x * x)));
  expect(context().memory().liveBytes).toBe(before);
  expect(errorOf(() => multiply.launch(shape, Out(a), In(a), In(b))).message).toContain('await kernel.call');
  expect(codeOf(() => In([1, 2]))).toBe('CU_INVALID_ARGUMENT');
});

test('a Uint16Array stands for whichever half a kernel takes', () => {
  const [out, brain] = [new Uint16Array(4).fill(9), new Uint16Array(1)];
  typed.kernel('halves').callSync(one, Out(out), 1, [2, -2], Out(brain), 1);

  expect([...out, ...brain]).toEqual([0x3c00, 0x4000, 0xc000, 0, 0x3f80]);
});

test("one kernel runs in a context of the program's own and in the primary one", async () => {
  using primary = context().device.primaryContext();
  const iterate = typed.kernel('iterate<int, 8>');
  const data = Int32Array.of(1);
  for (const each of [context(), primary, context()]) await iterate.call({ ...one, context: each }, InOut(data), 1);

  expect(data[0]).toBe(25);
});
