// assert, deep equality and structuredClone walk an object's own properties, and never ask it how to print.

import assert from 'node:assert/strict';
import * as cu from '@cu/array';
import { CudaArray, CudaEvent, DeviceBuffer, Graph, ManagedBuffer, PinnedBuffer, Stream, Texture } from '@cu/context';
import { kernel } from '@cu/kernel';
import { testWith } from '@cu/test/vitest';
import { errorOf } from '@cu/testing';
import { expect } from 'vitest';

const test = testWith({ leakCheck: false });
const messageOf = (value) => errorOf(() => assert.equal(value, 6)).message;

test('a failed assertion shows the values of an array or a buffer', () => {
  cu.scope(() => {
    const error = errorOf(() => assert.equal(cu.array([1, 2, 4], 'int32').sum(), 6));
    expect(error).toMatchObject({ name: 'AssertionError', message: expect.stringContaining('array(7)') });
  });
  expect(messageOf(DeviceBuffer.from(Int32Array.of(3, 4)))).toContain('[ 3, 4 ]');
  expect(messageOf(DeviceBuffer.zeros(1000, 'uint8'))).toContain('and 984 more');
});

const things = {
  array: () => cu.zeros([2, 2]).transpose(),
  buffer: () => DeviceBuffer.zeros(4, 'int32').subarray(1),
  pinned: () => PinnedBuffer.alloc(1, 'int32'),
  managed: () => ManagedBuffer.alloc(1, 'int32'),
  cudaArray: () => CudaArray.alloc({ width: 2, height: 2 }, 'float32'),
  texture: () => new Texture(DeviceBuffer.zeros(4, 'float32')),
  stream: () => new Stream(),
  event: () => new CudaEvent(),
  graph: () => Graph.capture(() => {}),
  context: () => cu.zeros(1).context,
};

test.for(Object.entries({ ...things, generator: () => cu.random(1), kernel: () => kernel('k', [], () => {}) }))(
  'a failed assertion prints none of the internals of a %s',
  ([, make]) => {
    expect(messageOf(make())).not.toMatch(/ContextState|Ledger|Allocation|lines skipped/);
  },
);

test.for(Object.entries(things))('cloning a %s names share()', ([, make]) => {
  expect(errorOf(() => structuredClone(make())).message).toContain('send its share() and call adopt() there');
});

test('two arrays of one shape are not deeply equal, since their values cannot all be seen', () => {
  const [x, y] = [cu.zeros(2000), cu.zeros(2000).put([1000], 1)];
  expect(errorOf(() => assert.deepEqual(x, y)).name).toBe('AssertionError');
  expect(x).not.toEqual(y);
});
