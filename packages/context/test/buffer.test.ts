import { Device, DeviceBuffer, PinnedBuffer, Stream } from '@cu/context';
import { codeOf, errorOf, onGpu, thorough } from '@cu/testing';
import { expect } from 'vitest';
import { test } from './fixture.ts';

const types = [
  ['int8', Int8Array, -128, 128],
  ['uint8', Uint8Array, 255, -1],
  ['int16', Int16Array, -300, 2 ** 15],
  ['uint16', Uint16Array, 65534, 0.5],
  ['int32', Int32Array, -70000, 2 ** 31],
  ['uint32', Uint32Array, 2 ** 32 - 2, Number.NaN],
  ['int64', BigInt64Array, -(2n ** 40n) - 3n, 2n ** 63n],
  ['uint64', BigUint64Array, 2n ** 64n - 2n, -1],
  ['float32', Float32Array, -0, 1e300],
  ['float64', Float64Array, Math.PI, undefined],
];

/** Words that differ from their neighbours, so that a chunk in the wrong place shows. */
function pattern(length) {
  const words = new Uint32Array(length);
  for (let i = 0; i < length; i++) words[i] = Math.imul(i + 1, 2654435761);
  return words;
}
const same = (a, b) =>
  Buffer.from(a.buffer, a.byteOffset, a.byteLength).equals(Buffer.from(b.buffer, b.byteOffset, b.byteLength));

test.for(types)('%s is zeroed, filled in part and read back', async ([dtype, Type, value, misfit], { context }) => {
  using buffer = DeviceBuffer.zeros(15, dtype, { context });
  buffer.subarray(1, -1).fill(value);
  const expected = new Type(15).fill(value, 1, -1);

  expect(await buffer.data()).toEqual(expected);
  using copy = DeviceBuffer.from(expected, { context });
  expect(copy).toMatchObject({
    dtype,
    length: 15,
    byteLength: expected.byteLength,
  });
  expect(codeOf(() => buffer.fill(misfit))).toBe('CU_INVALID_ARGUMENT');
});

// Around each size at which copies take another path.
const lengths = [0, 1, 1024, 1025, 65537, 2 ** 18 + 1, 2 ** 22 + 3, ...(thorough ? [2 ** 23 + 5] : [])];

test.for(lengths)('%i words survive every way up and down', async (length, { context }) => {
  const host = pattern(length + 1).subarray(1);
  using pinned = PinnedBuffer.alloc(length, 'uint32', { context });
  using buffer = DeviceBuffer.from(host, { context });
  expect(same(await buffer.data(), host)).toBe(true);

  await buffer.fill(0).write(host);
  expect(same(buffer.dataSync(), host)).toBe(true);

  buffer.fill(0).writeSync(host);
  expect(await buffer.data({ into: pinned })).toBe(pinned.array);
  await buffer.fill(0).write(pinned.array);
  const into = new Uint32Array(length + 2);
  await buffer.data({ into: into.subarray(1, -1) });
  expect([same(into.subarray(1, -1), host), into[0], into.at(-1)]).toEqual([true, 0, 0]);
});

test.for([4, thorough ? 2 ** 24 : 9 << 20])(
  'copies of %i words happen in the order of their calls, awaited or not',
  async (length, { context }) => {
    const host = pattern(length);
    const buffer = DeviceBuffer.alloc(length, 'uint32', { context });

    const written = buffer.write(host);
    const before = buffer.data();
    const after = buffer.fill(7).data();
    buffer.dispose();
    context.dispose();

    await written;
    expect(same(await before, host)).toBe(true);
    expect(same(await after, new Uint32Array(length).fill(7))).toBe(true);
    expect(buffer.context.disposed).toBe(true);
  },
);

test('stream.done covers a large write that was not awaited', async ({ cu, context }) => {
  const host = pattern(2 ** 23 + 1);
  using stream = new Stream({ context, nonBlocking: true });
  using buffer = DeviceBuffer.alloc(host.length, 'uint32', { stream });

  buffer.write(host, { stream });
  await stream.done();

  const last = new Uint32Array(1);
  context.activate(() => cu.cuMemcpyDtoH(last, buffer.subarray(-1).pointer, 4));
  expect(last[0]).toBe(host.at(-1));
});

test('the array given to `from` may be changed at once', ({ context }) => {
  for (const length of [4, 2 ** 16]) {
    const host = new Int32Array(length).fill(1);
    using buffer = DeviceBuffer.from(host, { context });
    host.fill(2);
    expect(buffer.dataSync().every((value) => value === 1)).toBe(true);
  }
});

test('an array that is transferred in the middle of a write is an error', async ({ context }) => {
  const host = new Uint8Array(40 << 20);
  using buffer = DeviceBuffer.alloc(host.length, 'uint8', { context });

  const written = buffer.write(host);
  structuredClone(host.buffer, { transfer: [host.buffer] });

  await expect(written).rejects.toThrow('transferred or resized');
});

test("subarray takes a typed array's indices", ({ context }) => {
  const host = Int16Array.from({ length: 10 }, (_, i) => i);
  using buffer = DeviceBuffer.from(host, { context });

  for (const range of [[], [3], [2, 5], [-3], [-4, -1], [5, 2], [8, 99], [-99, 1]]) {
    expect(buffer.subarray(...range).dataSync()).toEqual(host.subarray(...range));
  }
  expect(buffer.subarray(2).subarray(3).pointer).toBe(buffer.pointer + 10);
  expect(codeOf(() => buffer.subarray(0.5))).toBe('CU_INVALID_ARGUMENT');
});

test('a view ends with its buffer, and not the other way round', ({ context }) => {
  const buffer = DeviceBuffer.from(Int32Array.of(1, 2, 3), { context });
  const view = buffer.subarray(1).subarray(1);
  buffer.subarray(0, 1).dispose();
  using adopted = DeviceBuffer.adopt(view.share());
  expect(view.dataSync()).toEqual(Int32Array.of(3));

  buffer.dispose();
  expect(errorOf(() => view.dataSync()).message).toContain('that this is a view of');
  expect(adopted.dataSync()).toEqual(Int32Array.of(3));
});

test('copyTo copies within a context, and to another on any device', async ({ context }) => {
  using other = Device.get(onGpu ? 0 : 1).createContext();
  using stream = new Stream({ context, nonBlocking: true });
  const source = DeviceBuffer.from(Int32Array.of(1, 2, 3, 4), { context });

  source.subarray(0, 2).copyTo(source.subarray(2));
  const copies = [source.copyTo(other), source.copyTo(DeviceBuffer.alloc(4, 'int32', { context: other }), { stream })];
  source.dispose();

  for (const copy of copies) {
    expect([copy.context.id, await copy.data()]).toEqual([other.id, Int32Array.of(1, 2, 1, 2)]);
  }
});

test('bad arguments are refused with what was needed', async ({ context }) => {
  using buffer = DeviceBuffer.zeros(4, 'float32', { context });
  using other = Device.get(0).createContext();
  const refusals = [
    [() => DeviceBuffer.alloc(-1, 'int8', { context }), 'whole number'],
    [() => DeviceBuffer.alloc(1.5, 'int16', { context }), 'whole number'],
    [() => DeviceBuffer.alloc(1, 'float', { context }), 'float32, float64'],
    [() => DeviceBuffer.alloc(1, 'int8', context), 'options such as { context }'],
    [() => DeviceBuffer.alloc(1, 'int8', { contxt: context }), 'no option "contxt"'],
    [() => DeviceBuffer.alloc(1, 'int8', { context: context.share() }), 'Context.adopt(token)'],
    [() => DeviceBuffer.from([1, 2], { context }), 'Float32Array.from'],
    [() => DeviceBuffer.wrap(buffer.pointer + 1, 1, 'int32', { context }), 'aligned'],
    [() => buffer.writeSync(new Float64Array(4)), 'needs 4 float32 elements, and was given 4 float64'],
    [() => buffer.dataSync({ into: new Float32Array(3) }), 'given 3 float32'],
    [() => buffer.copyTo(buffer.subarray(1)), 'lengths must be equal'],
    [() => buffer.subarray(0, 3).copyTo(buffer.subarray(1)), 'overlap'],
    [() => buffer.fill(1, { stream: new Stream({ context: other }) }), `belongs to context ${other.id}`],
  ];

  for (const [attempt, message] of refusals) expect(errorOf(attempt).message).toContain(message);
  await expect(buffer.data({ signal: 5 })).rejects.toMatchObject({ code: 'CU_INVALID_ARGUMENT' });
  expect(buffer.dataSync()).toEqual(new Float32Array(4));
});
