// Arrays with the host's floats, and with textures.

import * as cu from '@cu/array';
import { CudaArray, PitchedBuffer, Texture } from '@cu/context';
import { kernel } from '@cu/kernel';
import { testWith } from '@cu/test/vitest';
import { codeOf } from '@cu/testing';
import { expect } from 'vitest';

const test = testWith({ leakCheck: false });
const ramp = (...shape) =>
  cu
    .arange(
      shape.reduce((a, b) => a * b),
      'float32',
    )
    .reshape(shape);

test.for([
  ['float16', 2052],
  ['bfloat16', 2048],
])('any view of %s is written from floats, and read as floats', async ([dtype, rounded]) => {
  const x = cu.zeros([2, 2], dtype);
  await x.T.write(Float32Array.of(0.5, -2, 2051, Infinity));
  expect(await x.data({ as: 'float32' })).toEqual(Float32Array.of(0.5, rounded, -2, Infinity));
  x.writeSync(Float32Array.of(1, 2, 3, 4));
  expect(x.T.dataSync({ into: new Float32Array(4) })).toEqual(Float32Array.of(1, 3, 2, 4));
  expect(cu.scope(() => x.add(1).dataSync({ as: 'float32' }))).toEqual(Float32Array.of(2, 3, 4, 5));
});

test('only floats of up to 32 bits are read as float32', () => {
  expect(ramp(2).dataSync({ as: 'float32' })).toEqual(Float32Array.of(0, 1));
  expect(codeOf(() => cu.zeros(2, 'float64').dataSync({ as: 'float32' }))).toBe('CU_WRONG_DTYPE');
  expect(() => ramp(2).dataSync({ as: 'number' })).toThrow(`'float32' for "as"`);
  expect(() => ramp(2).toArraySync({ as: 'float32' })).toThrow(`'number' for "as"`);
});

function readFrom(texture, read) {
  const out = cu.empty([], 'float32');
  kernel('read', ['float32*', 'texture'], (to, from) => to.set(0, read(from))).launch(
    { grid: 1, block: 1 },
    out,
    texture,
  );
  return out.itemSync();
}

test('a texture shows a vector, a matrix, or either with channels', () => {
  expect(readFrom(new Texture(ramp(8)), (t) => t.fetch('float32', 5)[0])).toBe(5);
  expect(readFrom(new Texture(ramp(8, 2), { channels: 2 }), (t) => t.fetch('float32', 5)[1])).toBe(11);
  expect(readFrom(new Texture(ramp(3, 8), { filter: 'linear' }), (t) => t.sample('float32', [3, 1.5])[0])).toBe(10.5);
  expect(readFrom(new Texture(ramp(3, 2, 4), { channels: 4 }), (t) => t.sample('float32', [1.5, 2.5])[3])).toBe(23);
});

test('a texture sees what a scope has recorded for its array, and outlives the array', () => {
  const texture = cu.scope(() => {
    const x = ramp(8).mul(2);
    const made = new Texture(x);
    x.add(1, { out: x });
    expect(readFrom(made, (t) => t.fetch('float32', 3)[0])).toBe(7);
    return made;
  });
  expect(readFrom(texture, (t) => t.fetch('float32', 4)[0])).toBe(9);
});

test('a CUDA array is made from an array, and copied to and from one, in program order', () =>
  cu.scope(() => {
    const volume = CudaArray.from(ramp(2, 3, 5).add(1));
    expect([volume.width, volume.height, volume.depth, volume.dataSync()[29]]).toEqual([5, 3, 2, 30]);
    const pairs = CudaArray.from(ramp(3, 2), { width: 3, channels: 2 });
    const x = cu.ones(6, 'float32');
    const before = x.mul(10);
    expect(pairs.copyTo(x)).toBe(x);
    expect([x.toArraySync(), before.sum().itemSync()]).toEqual([[0, 1, 2, 3, 4, 5], 60]);
    x.neg({ out: x });
    expect(PitchedBuffer.alloc({ width: 2, height: 3 }, 'float32').copyFrom(x).dataSync()[5]).toBe(-5);
  }));

test('an array that does not fit is refused, with the way out', () => {
  expect(() => new Texture(ramp(3, 5))).toThrow(/pitch that is a multiple of 32[\s\S]*CudaArray.from/);
  expect(() => new Texture(ramp(2, 3, 8))).toThrow('copy it to a CudaArray');
  expect(() => new Texture(ramp(8), { filter: 'linear' })).toThrow('fetched from by index');
  expect(() => new Texture(ramp(8, 3), { channels: 2 })).toThrow('shape [8, 3] as texels of 2 channels');
  expect(() => new Texture(ramp(0, 8))).toThrow('from a row of 0');
  for (const make of [(x) => new Texture(x), (x) => CudaArray.from(x)]) {
    expect(() => make(ramp(8, 8).T)).toThrow(/contiguous/);
    expect(() => make(cu.zeros(8, 'bool'))).toThrow('a type of texel');
    const gone = ramp(8);
    gone.dispose();
    expect(codeOf(() => make(gone))).toBe('CU_DISPOSED');
  }
  expect(codeOf(() => CudaArray.from(ramp(1, 1, 1, 2)))).toBe('CU_SHAPE_MISMATCH');
  expect(() => CudaArray.from(ramp(6), { width: 5 })).toThrow('6 float32 elements');
});
