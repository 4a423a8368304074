import { Device, DeviceBuffer, type Stream, type Texture } from '@cu/context';
import { Module } from '@cu/module';
import { freshBackend } from '@cu/testing';
import { afterAll } from 'vitest';

freshBackend({ devices: 2 });

export const textureKernels = Module.fromFile(new URL('kernels/textures.ptx', import.meta.url));

/** One context for a file's tests, current throughout. */
export const context = Device.get(0).createContext();
await textureKernels.load(context);
context.push();
afterAll(() => {
  context.pop();
  context.destroy();
});

/** Launches a sampling kernel at points of x, y, z and a layer, and returns the buffer that it fills. */
export function launchAt(name: string, texture: Texture, points: number[][], stream?: Stream) {
  const dtype = name.startsWith('doubles') ? 'float64' : name === 'fetch_ints' ? 'int32' : 'float32';
  const place = stream ? { stream } : { context: texture.context };
  using at = DeviceBuffer.from(
    Float32Array.from(points.flatMap(([x, y = 0, z = 0, layer = 0]) => [x, y, z, layer])),
    place,
  );
  const out = DeviceBuffer.alloc(points.length * (dtype === 'float64' ? 1 : 4), dtype, place);
  textureKernels.kernel(name).launch({ threads: points.length, ...place }, out, texture, at, points.length);
  return out;
}

/** The first `channels` of what a sampling kernel reads at each point. */
export function fetchAt(name: string, texture: Texture, points: number[][], channels = 1): number[] {
  using out = launchAt(name, texture, points);
  return [...out.dataSync()].filter((_, i) => out.dtype === 'float64' || i % 4 < channels);
}

/** The centre of every texel, in the order in which they are packed. The slice is also the layer. */
export function centres({ width, height = 1, depth = 1 }: { width: number; height?: number; depth?: number }) {
  return Array.from({ length: width * height * depth }, (_, i) => {
    const slice = Math.floor(i / width / height);
    return [(i % width) + 0.5, (Math.floor(i / width) % height) + 0.5, slice + 0.5, slice];
  });
}
