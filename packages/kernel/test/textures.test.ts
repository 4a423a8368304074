import { CudaArray, DeviceBuffer, Stream, Surface, Texture } from '@cu/context';
import { constant, kernel, threadIdx } from '@cu/kernel';
import { test } from '@cu/test/vitest';
import { errorOf } from '@cu/testing';
import { expect } from 'vitest';
import { describeBuilds, made } from './support/assembly.ts';
import { expectRefusals } from './support/devices.ts';

const upTo = (count) => Array.from({ length: count }, (_, i) => i);
const ramp = (count) => Float32Array.from(upTo(count));

/** The values that `read` gets from a texture or a surface. */
function readFrom(view, read) {
  let count = 0;
  const tested = kernel('tested', ['float64*', view.dtype], (out, traced) => {
    const values = read(traced);
    count = values.length;
    for (const [at, value] of values.entries()) out.set(at, value.to('float64'));
  });
  made.push(tested);
  using out = DeviceBuffer.alloc(count, 'float64');
  tested.launch({ grid: 1, block: 1 }, out, view);
  return [...out.dataSync()];
}

test('a texture is sampled in each kind of array', () => {
  const cases = [
    [{ width: 8 }, [5.5], {}, 5],
    [{ width: 4, height: 2 }, [2.5, 1.5], {}, 6],
    [{ width: 4, height: 2, depth: 3 }, [1.5, 0.5, 2.5], {}, 17],
    [{ width: 4, depth: 3, layered: true }, [1.5], { layer: 2 }, 9],
    [{ width: 4, height: 2, depth: 3, layered: true }, [3.5, 1.5], { layer: 1 }, 15],
    // The faces are +x, -x, +y, -y, +z and -z.
    [{ width: 1, height: 1, depth: 6, cubemap: true }, [0, -1, 0], { cubemap: true }, 3],
    [{ width: 1, height: 1, depth: 12, cubemap: true, layered: true }, [0, 0, 1], { cubemap: true, layer: 1 }, 10],
  ];
  for (const [shape, at, options, expected] of cases) {
    using array = CudaArray.from(ramp(shape.width * (shape.height ?? 1) * (shape.depth ?? 1)), shape);
    using texture = new Texture(array);
    expect(
      readFrom(texture, (t) => t.sample('float32', at, options).slice(0, 1)),
      JSON.stringify(shape),
    ).toEqual([expected]);
  }
});

test('a texture filters, gives its channels, and is fetched from by index', () => {
  using array = CudaArray.from(ramp(8), { width: 2, height: 1, channels: 4 });
  using filtered = new Texture(array, { filter: 'linear' });
  expect(readFrom(filtered, (t) => t.sample('float32', [0.75, 0.5]))).toEqual([1, 2, 3, 4]);

  using buffer = DeviceBuffer.from(Int16Array.of(1, -2, 3, -4));
  using indexed = new Texture(buffer, { channels: 2 });
  const fetched = (t) => [constant('uint32', 1), 2].flatMap((index) => t.fetch('int32', index).slice(0, 2));
  expect(readFrom(indexed, fetched)).toEqual([3, -4, 0, 0]);
});

test('a surface is read and written by texel, whatever its size and its kind of array', () => {
  const cases = [
    [Int8Array, 'int8', { width: 4, channels: 1 }],
    [Uint8Array, 'uint8', { width: 4, height: 2, channels: 2 }],
    [Int16Array, 'int16', { width: 4, height: 2, depth: 2, channels: 2 }],
    [Uint16Array, 'uint16', { width: 4, depth: 2, layered: true, channels: 4 }],
    [Float32Array, 'float32', { width: 4, height: 2, depth: 2, layered: true, channels: 4 }],
  ];
  for (const [Host, type, shape] of cases) {
    const { width, height, depth, layered, channels } = shape;
    const tested = kernel('tested', ['surface'], (surface) => {
      const { x, y, z } = threadIdx;
      const [at, options] = [
        [x, ...(height ? [y] : []), ...(depth && !layered ? [z] : [])],
        layered ? { layer: z } : {},
      ];
      const position = x.add(y.mul(4)).add(z.mul(8)).to(type);
      const texel = surface.read(type, at, { ...options, channels });
      surface.write(
        at,
        texel.toReversed().map((value) => value.add(position)),
        options,
      );
    });
    made.push(tested);
    const block = [width, height ?? 1, depth ?? 1];
    const initial = Host.from(upTo(block[0] * block[1] * block[2] * channels), (i) => i - 2);
    using array = CudaArray.from(initial, shape);
    using surface = new Surface(array);
    tested.launch({ grid: 1, block }, surface);
    const expected = initial.map((_, i) => {
      const [texel, channel] = [Math.floor(i / channels), i % channels];
      const position = height ? texel : (texel % 4) + 8 * (texel >> 2);
      return initial[(texel + 1) * channels - 1 - channel] + position;
    });
    expect(array.dataSync(), type).toEqual(expected);
  }
});

test('outside a surface, an access is clamped or has no effect', () => {
  using array = CudaArray.from(Float32Array.of(1, 2, 3, 4), { width: 2, height: 2 });
  using surface = new Surface(array);
  const got = readFrom(surface, (s) => {
    s.write([2, 0], [constant('float32', 9)], { boundary: 'zero' });
    return ['clamp', 'zero'].flatMap((boundary) =>
      [
        [-1, 1],
        [5, 0],
      ].flatMap((at) => s.read('float32', at, { boundary })),
    );
  });
  expect([got, [...array.dataSync()]]).toEqual([
    [3, 2, 0, 0],
    [1, 2, 3, 4],
  ]);
});

test('launches keep the memory of textures and surfaces alive, and are ordered by it across streams', async () => {
  const doubler = kernel('doubler', ['surface', 'texture'], (to, from) => {
    const [value] = from.sample('float32', [threadIdx.x.to('float32').add(0.5)]);
    to.write([threadIdx.x], [value.mul(2)]);
  });
  using first = new Stream();
  using second = new Stream();
  const arrays = [
    CudaArray.from(ramp(4), { width: 4 }),
    ...upTo(2).map(() => CudaArray.alloc({ width: 4 }, 'float32')),
  ];
  using result = arrays[2];
  for (const [at, stream] of [first, second].entries()) {
    using to = new Surface(arrays[at + 1]);
    using from = new Texture(arrays[at]);
    arrays[at].dispose();
    doubler.launch({ grid: 1, block: 4, stream }, to, from);
    expect(errorOf(() => doubler.launch({ grid: 1, block: 4 }, from, to)).message).toContain('a surface');
  }
  expect([...(await result.data())]).toEqual([0, 4, 8, 12]);
});

test('accesses that no texture or surface has are refused', () => {
  expectRefusals(
    ['texture', 'surface', 'float32'],
    [
      [(t) => t.sample('uint8', [0]), /float32, int32 or uint32/],
      [(t, _s, x) => t.sample('float32', x), /one to three coordinates/],
      [(t) => t.sample('float32', [threadIdx.x]), /to\('float32'\)/],
      [(t) => t.sample('float32', [0, 0], { cubemap: true }), /three coordinates for a cube map/],
      [(t) => t.sample('float32', [0, 0, 0], { layer: 0 }), /one or two coordinates beside "layer"/],
      [(t, _s, x) => t.fetch('float32', x), /to\('int32'\)/],
      [(_t, s) => s.read('float64', [0]), /channels of float16/],
      [(_t, s) => s.read('float32', [0], { channels: 3 }), /1, 2 or 4 channels/],
      [(_t, s) => s.read('float32', [0], { boundary: 'wrap' }), /trap, clamp or zero/],
      [(_t, s) => s.write([0], [1]), /constant\('float32'/],
      [(t) => kernel('inner', [], () => t.fetch('int32', 0)), /outside that kernel/],
      [(t, s) => t.fetch('float32', 0)[0].gt(0) && s.write([0], [threadIdx.x]), /test a traced value/],
    ],
  );
});

describeBuilds();
