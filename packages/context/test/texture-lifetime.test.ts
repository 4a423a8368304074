import { CudaArray, Device, DeviceBuffer, PitchedBuffer, Stream, Surface, Texture } from '@cu/context';
import { backend } from '@cu/driver';
import { codeOf, errorOf, onGpu, runProgram } from '@cu/testing';
import { describe, expect, test } from 'vitest';
import { holdUp, module, one } from '../../module/test/fixture.ts';
import { centres, context, fetchAt, launchAt, textureKernels } from './texture-fixture.ts';

const shape = { width: 2, height: 1 };
const points = centres(shape);
const [first, second] = [Float32Array.of(1, 2), Float32Array.of(3, 4)];
const firstChannels = (out: Float32Array) => out.filter((_, i) => i % 4 === 0);

// The driver loads a function at its first launch, which may wait for running kernels.
await module.load(context);
holdUp(new Stream())();
fetchAt('fetch_2d', new Texture(CudaArray.from(first, shape)), points);

describe.each([CudaArray, PitchedBuffer])('a texture over a %o', (Memory) => {
  test('keeps its memory alive, and frees it at its own end', async () => {
    await context.done();
    const before = context.memory().liveBytes;
    const memory = Memory.from(first, shape);
    const texture = new Texture(memory);
    memory.dispose();
    using _decoy = Memory.from(second, shape);
    expect(fetchAt('fetch_2d', texture, points)).toEqual([...first]);
    _decoy.dispose();
    expect(context.memory().liveBytes).toBeGreaterThan(before);
    texture.dispose();
    expect(context.memory().liveBytes).toBe(before);
  });

  test('can be disposed, without blocking, while a slow stream has yet to use it', async () => {
    using stream = new Stream({ nonBlocking: true });
    const memory = Memory.from(first, shape);
    const texture = new Texture(memory);
    const open = holdUp(stream);
    using out = launchAt('fetch_2d', texture, points, stream);
    texture.dispose();
    memory.dispose();
    expect(stream.isDone()).toBe(false);
    open();
    using _decoy = new Texture(Memory.from(second, shape));
    expect(firstChannels(await out.data())).toEqual(first);
  });

  test('is read after an upload on another stream, and before the next', async () => {
    using writer = new Stream({ nonBlocking: true });
    using reader = new Stream({ nonBlocking: true });
    using memory = Memory.from(new Float32Array(2), shape);
    using texture = new Texture(memory);
    using at = DeviceBuffer.from(Float32Array.of(1.5, 0.5, 0, 0));
    using out = DeviceBuffer.alloc(4, 'float32');
    // Repeated, so that the launch has a plan to reuse when the upload comes.
    const launch = () => textureKernels.kernel('fetch_2d').launch({ ...one, stream: reader }, out, texture, at, 1);
    for (let i = 0; i < 20; i++) launch();

    let open = holdUp(writer);
    const writes = [memory.write(first, { stream: writer })];
    launch();
    setTimeout(open, 20);
    expect((await out.data({ stream: reader }))[0]).toBe(2);

    open = holdUp(reader);
    launch();
    writes.push(memory.write(second, { stream: writer }));
    setTimeout(open, 20);
    await Promise.all(writes);
    expect((await out.data())[0]).toBe(2);
  });

  test('outlives the holders that transferred it and its memory', () => {
    const before = context.memory().liveBytes;
    const memory = Memory.from(first, shape);
    const token = new Texture(memory).transfer();
    memory.dispose();
    const adopted = Texture.adopt(structuredClone(token));
    expect(fetchAt('fetch_2d', adopted, points)).toEqual([...first]);
    adopted.dispose();
    expect(context.memory().liveBytes).toBe(before);
    expect(codeOf(() => Texture.adopt(token))).toBe('CU_DISPOSED');
  });
});

test('a surface is written by a Worker, whose own texture outlives it', async () => {
  const { stdout, stderr } = await runProgram(new URL('programs/texture-worker.mjs', import.meta.url));
  expect(stdout, stderr).toBe('2,1 7\n');
});

test('a disposed texture is refused, also by a repeated launch', () => {
  using array = CudaArray.from(first, shape);
  using out = DeviceBuffer.alloc(1, 'float32');
  const texture = new Texture(array);
  const launch = () => textureKernels.kernel('add_textures').launch(one, out, texture, texture);
  launch();
  launch();
  texture.dispose();
  expect(errorOf(launch)).toMatchObject({ code: 'CU_DISPOSED', message: expect.stringContaining('The texture') });
});

test('a texture is for its own context, whatever the peer access, and ends with it', () => {
  const other = Device.get(onGpu ? 0 : 1).createContext();
  const array = CudaArray.from(first, shape, { context: other });
  const [texture, surface] = [new Texture(array), new Surface(array)];
  using stream = new Stream();
  const launch = () => launchAt('fetch_2d', texture, points, stream);
  expect(errorOf(launch)).toMatchObject({
    code: 'CU_WRONG_CONTEXT',
    message: expect.stringContaining('The texture belongs'),
  });
  if (!onGpu) context.enablePeerAccess(other);
  expect(codeOf(launch)).toBe('CU_WRONG_CONTEXT');
  expect(fetchAt('fetch_2d', texture, points)).toEqual([...first]);

  other.destroy();
  expect([array, texture, surface].map(({ disposed }) => disposed)).toEqual([true, true, true]);
  for (const thing of [array, texture, surface]) thing.dispose();
});

test.skipIf(onGpu)('the simulator finds a texture that foreign code destroyed under a launch', () => {
  const cu = backend();
  using array = CudaArray.from(first, shape);
  using out = DeviceBuffer.alloc(1, 'float32');
  const handle = cu.cuTexObjectCreate({ resType: 0, res: { array: { hArray: array.handle } } }, {}, null);
  textureKernels.kernel('add_textures').launch(one, out, handle, handle);
  cu.cuTexObjectDestroy(handle);
  expect(codeOf(() => out.dataSync())).toBe('CU_SIM_USE_AFTER_FREE');
});
