import { CudaArray, DeviceBuffer, PitchedBuffer, Surface, Texture } from '@cu/context';
import { errorOf, onGpu, runProgram } from '@cu/testing';
import { describe, expect, test } from 'vitest';
import { centres, fetchAt, textureKernels } from './texture-fixture.ts';

const shapes = {
  '1d': { width: 5 },
  '2d': { width: 5, height: 3 },
  '3d': { width: 5, height: 3, depth: 2 },
  a1d: { width: 5, depth: 2, layered: true },
  a2d: { width: 5, height: 3, depth: 2, layered: true },
};
const noise = (length: number) => Float64Array.from({ length }, (_, i) => 1000 * Math.sin(i + 1));
const floats = (length: number) => Float32Array.from(noise(length));
const along = (...xs: number[]) => xs.map((x) => [x, 0.5]);

describe('a texture gives back its texels', () => {
  describe.each(Object.entries(shapes))('of a %s array', (kind, shape) => {
    const points = centres(shape);

    test.each([1, 2, 4] as const)('with %i channels', (channels) => {
      const host = floats(points.length * channels);
      using array = CudaArray.from(host, { ...shape, channels });
      using texture = new Texture(array);
      expect(fetchAt(`fetch_${kind}`, texture, points, channels)).toEqual([...host]);
    });
  });

  test.each(['2d', '3d', 'a2d'] as const)('of doubles, as two int32 channels of a %s array', (kind) => {
    const points = centres(shapes[kind]);
    const host = noise(points.length);
    using texture = new Texture(CudaArray.from(new Int32Array(host.buffer), { ...shapes[kind], channels: 2 }));
    expect(fetchAt(`doubles_${kind}`, texture, points)).toEqual([...host]);
  });

  test.each([1, 2, 4] as const)('of a buffer with %i channels, and zeros beyond it', (channels) => {
    const host = floats(3 * channels);
    using texture = new Texture(DeviceBuffer.from(host), { channels });
    const zeros = Array(channels).fill(0);
    expect(fetchAt('fetch_linear', texture, along(-1, 0, 1, 2, 3), channels)).toEqual([...zeros, ...host, ...zeros]);
  });

  test('of a buffer of doubles', () => {
    using texture = new Texture(DeviceBuffer.from(noise(3)), { dtype: 'int32', channels: 2 });
    expect(fetchAt('doubles_linear', texture, along(0, 1, 2))).toEqual([...noise(3)]);
  });

  test('of pitched memory, and of its lower rows', () => {
    using pitched = PitchedBuffer.from(floats(30), { ...shapes['2d'], channels: 2 });
    using whole = new Texture(pitched);
    using lower = new Texture(pitched.region({ y: 1 }));
    expect(fetchAt('fetch_2d', whole, centres(pitched), 2)).toEqual([...floats(30)]);
    expect(fetchAt('fetch_2d', lower, centres({ width: 5, height: 2 }), 2)).toEqual([...floats(30).subarray(10)]);
  });

  test.each([Int8Array, Uint8Array, Int16Array, Uint16Array, Int32Array, Uint32Array])(
    'of a %o, as integers',
    (Type) => {
      const host = Type.of(0, 1, -1, 127, 128, 32767, 32768, 2 ** 31);
      using texture = new Texture(CudaArray.from(host, { width: 2, height: 1, channels: 4 }));
      expect(fetchAt('fetch_ints', texture, along(0, 1), 4)).toEqual([...Int32Array.from(host)]);
    },
  );

  test('of halves, as floats', () => {
    using array = CudaArray.alloc({ width: 4 }, 'float16');
    array.writeSync(Uint16Array.of(0x3c00, 0xc100, 0x7bff, 0x0001));
    expect(fetchAt('fetch_1d', new Texture(array), centres(array))).toEqual([1, -2.5, 65504, 2 ** -24]);
  });

  test.each(['level', 'grad'])('at any %s, since there are no mipmaps', (kind) => {
    using texture = new Texture(CudaArray.from(floats(15), shapes['2d']));
    const points = centres(shapes['2d']).map(([x, y]) => [x, y, 0, 3]);
    expect(fetchAt(`fetch_${kind}`, texture, points)).toEqual([...floats(15)]);
  });

  test('beside another, in one kernel', () => {
    const [a, b] = [floats(15), floats(15).reverse()];
    const textures = [a, b].map((host) => new Texture(CudaArray.from(host, shapes['2d'])));
    using sum = DeviceBuffer.alloc(15, 'float32');
    textureKernels.kernel('add_textures').launch({ grid: 1, block: [5, 3] }, sum, ...textures);
    expect(sum.dataSync()).toEqual(a.map((value, i) => value + b[i]));
  });

  test('of a cube map, by direction', () => {
    // For each face, the directions of the texels of its top row: the table in the CUDA programming guide, backwards.
    const directions = [
      [
        [2, 1, 1],
        [2, 1, -1],
      ],
      [
        [-2, 1, -1],
        [-2, 1, 1],
      ],
      [
        [-1, 2, -1],
        [1, 2, -1],
      ],
      [
        [-1, -2, 1],
        [1, -2, 1],
      ],
      [
        [-1, 1, 2],
        [1, 1, 2],
      ],
      [
        [1, 1, -2],
        [-1, 1, -2],
      ],
    ].flat();
    const host = Float32Array.from({ length: 48 }, (_, i) => i);
    const topRows = [...host].filter((i) => i % 4 < 2);
    const cube = { width: 2, height: 2, cubemap: true };
    using single = new Texture(CudaArray.from(host.subarray(0, 24), { ...cube, depth: 6 }));
    using layered = new Texture(CudaArray.from(host, { ...cube, depth: 12, layered: true }));
    expect(fetchAt('fetch_cube', single, directions)).toEqual(topRows.slice(0, 12));
    expect(
      fetchAt(
        'fetch_acube',
        layered,
        directions.map((direction) => [...direction, 1]),
      ),
    ).toEqual(topRows.slice(12));
  });
});

describe('sampling', () => {
  const ramp = (options) => new Texture(CudaArray.from(Float32Array.of(1, 2, 3, 4), { width: 4, height: 1 }), options);

  test.each([
    ['clamp', [1, 1, 1, 4, 4, 4]],
    ['border', [9, 9, 1, 4, 9, 9]],
    ['wrap', [3, 4, 1, 4, 1, 2]],
    ['mirror', [2, 1, 1, 4, 4, 3]],
  ])('%s decides what lies outside', (addressMode, expected) => {
    using texture = ramp({ addressMode, borderColor: [9], normalizedCoordinates: true });
    expect(fetchAt('fetch_2d', texture, along(...[-2, -1, 0, 3, 4, 5].map((i) => (i + 0.5) / 4)))).toEqual(expected);
  });

  test('each axis has its own address mode', () => {
    using texture = ramp({ addressMode: ['clamp', 'border'] });
    expect(
      fetchAt('fetch_2d', texture, [
        [9, 0],
        [0, 9],
      ]),
    ).toEqual([4, 0]);
  });

  test('a layer past the last is the last, and layers are not blended', () => {
    using texture = new Texture(CudaArray.from(Float32Array.of(1, 2), { width: 1, depth: 2, layered: true }), {
      filter: 'linear',
    });
    expect(
      fetchAt(
        'fetch_a1d',
        texture,
        [0, 1, 7].map((layer) => [0.5, 0, 0, layer]),
      ),
    ).toEqual([1, 2, 2]);
  });

  test('linear filtering blends neighbours, and the border', () => {
    using texture = ramp({ filter: 'linear', addressMode: 'border' });
    expect(fetchAt('fetch_2d', texture, along(0, 0.5, 0.75, 2, 4, 4.5))).toEqual([0.5, 1, 1.25, 2.5, 2, 0]);
  });

  test('a weight has 8 bits', () => {
    using texture = ramp({ filter: 'linear' });
    const fractions = [0.001, 0.003, 0.1, 1 / 3, 0.999];
    const expected = fractions.map((fraction) => 1 + Math.round(256 * fraction) / 256);
    expect(fetchAt('fetch_2d', texture, along(...fractions.map((fraction) => 0.5 + fraction)))).toEqual(expected);
  });

  test('a volume is filtered on all three axes', () => {
    const host = Float32Array.from({ length: 8 }, (_, i) => i);
    using texture = new Texture(CudaArray.from(host, { width: 2, height: 2, depth: 2 }), { filter: 'linear' });
    expect(fetchAt('fetch_3d', texture, [[0.75, 1, 1.25]])).toEqual([0.25 + 2 * 0.5 + 4 * 0.75]);
  });

  // The expected weights are an H200's.
  test.each([
    [
      [229, 248, 48],
      [1, 6, 21, 180, 0, 1, 5, 42],
    ],
    [
      [191, 23, 144],
      [25, 76, 3, 8, 34, 97, 3, 10],
    ],
    [
      [256, 210, 64],
      [0, 35, 0, 157, 0, 12, 0, 52],
    ],
  ])('at %o 256ths of a cell, the corners have weights of 8 bits too', (position, weights) => {
    const shares = [0, 4].flatMap((first) => {
      const host = new Float32Array(32).map((_, i) => Number(i >> 2 === first + (i % 4)));
      using texture = new Texture(CudaArray.from(host, { width: 2, height: 2, depth: 2, channels: 4 }), {
        filter: 'linear',
      });
      return fetchAt('fetch_3d', texture, [position.map((steps) => 0.5 + steps / 256)], 4);
    });
    expect(shares).toEqual(weights.map((weight) => weight / 256));
  });

  test('a normalized coordinate is cut to 21 bits, so the very edge of a texel can be in the one before', () => {
    const array = CudaArray.from(Float32Array.of(0, 1, 2, 3, 4), { width: 5 });
    using texture = new Texture(array, { normalizedCoordinates: true });
    expect(fetchAt('fetch_1d', texture, along(0.2, 0.4, 0.6, 0.8))).toEqual([0, 1, 2, 3]);
  });

  test('a 1D array has a border only at its ends', () => {
    using texture = new Texture(CudaArray.from(Float32Array.of(2, 4), { width: 2 }), {
      filter: 'linear',
      addressMode: 'border',
    });
    expect(fetchAt('fetch_1d', texture, along(0, 0.5, 1))).toEqual([1, 2, 3]);
  });

  test('a border has the range and the precision of the texels', () => {
    const options = { addressMode: 'border', borderColor: [0.3, 2.5, -1.5, 300], normalizedReads: true } as const;
    using texture = new Texture(CudaArray.alloc({ width: 1, height: 1, channels: 4 }, 'uint8'), options);
    expect(fetchAt('fetch_2d', texture, along(-1), 4)).toEqual([Math.fround(76 / 255), 1, 0, 1]);
  });

  test.each([
    [Uint8Array.of(0, 51, 255), [0, 0.2, 1]],
    [Int8Array.of(-128, -127, 127), [-1, -1, 1]],
    [Uint16Array.of(0, 13107, 65535), [0, 0.2, 1]],
    [Int16Array.of(-32768, 0, 32767), [-1, 0, 1]],
  ])('normalized reads turn %o into %o', (host, expected) => {
    using texture = new Texture(CudaArray.from(host, { width: 3 }), { normalizedReads: true });
    expect(fetchAt('fetch_1d', texture, along(0, 1, 2))).toEqual(expected.map(Math.fround));
  });

  test.skipIf(onGpu).each([
    ['fetch_ints', 'texture (2d, floats) as if it were (2d, integers)'],
    ['fetch_a2d', 'texture (2d, floats) as if it were (a2d, floats)'],
  ])('the simulator finds %s on a texture of another kind', (kernel, message) => {
    expect(errorOf(() => fetchAt(kernel, ramp({}), along(0)))).toMatchObject({
      code: 'CU_SIM_WRONG_TEXTURE',
      message: expect.stringContaining(message),
    });
  });
});

describe('a surface', () => {
  describe.each(Object.entries(shapes).map(([kind, shape], index) => ({ kind, shape, index })))(
    'of a $kind array',
    ({ shape, index }) => {
      test.each([
        [Int8Array, 1],
        [Uint8Array, 2],
        [Float32Array, 1],
        [Int32Array, 2],
        [Float32Array, 4],
      ] as const)('is read and written, as %o with %i channels', (Type, channels) => {
        const host = Type.from(noise(centres(shape).length * channels));
        using from = CudaArray.from(host, { ...shape, channels });
        using to = CudaArray.alloc({ ...shape, channels }, from.dtype);
        const kernel = textureKernels.kernel(`mirror_${Type.BYTES_PER_ELEMENT * channels}`);
        kernel.launch({ grid: 1, block: [to.width, to.height, to.depth] }, new Surface(to), new Surface(from), index);
        const mirrored = host.map((_, i) => host[i + (4 - 2 * (Math.floor(i / channels) % 5)) * channels]);
        expect(to.dataSync()).toEqual(mirrored);
      });
    },
  );

  test.each([
    [-4, 0, 0],
    [8, 0, 1],
    [0, 2, 2],
    [400, -1, 1],
  ])('at (%i, %i), outside it, is clamped to texel %i or taken for zero', (x, y, nearest) => {
    const host = Int32Array.of(1, 2, 3, 4);
    using array = CudaArray.from(host, { width: 2, height: 2 });
    using surface = new Surface(array);
    using out = DeviceBuffer.alloc(2, 'int32');
    textureKernels.kernel('load_beyond').launch({ grid: 1, block: 1 }, out, surface, x, y);
    textureKernels.kernel('store_beyond').launch({ grid: 1, block: 1 }, surface, x, y);
    expect([...out.dataSync()]).toEqual([host[nearest], 0]);
    expect(array.dataSync()).toEqual(host.with(nearest, -1));
  });

  test.concurrent.each([
    ['8', 'CUDA_ERROR_ILLEGAL_ADDRESS'],
    ['1', 'CUDA_ERROR_MISALIGNED_ADDRESS'],
  ])('faults by default at x = %s', async (x, code) => {
    const { stdout, stderr } = await runProgram(new URL('programs/surface-fault.mjs', import.meta.url), { args: [x] });
    expect(stdout.trim(), stderr).toBe(code);
  });
});

test('a kernel finds the rows of pitched memory by its pitch', () => {
  using rows = PitchedBuffer.alloc({ width: 3, height: 3 }, 'int32').fill(-1);
  textureKernels.kernel('number_rows').launch({ grid: 1, block: [2, 2] }, rows.region({ x: 1, y: 1 }), rows.pitchBytes);
  expect([...rows.dataSync()]).toEqual([-1, -1, -1, -1, 0, 1, -1, 10, 11]);
});
