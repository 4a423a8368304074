// An awaited read gives the values at its call, whatever is written while it goes on.

import { Writable } from 'node:stream';
import * as cu from '@cu/array';
import { DeviceBuffer, Graph, ManagedBuffer, PinnedBuffer, Stream } from '@cu/context';
import { kernel } from '@cu/kernel';
import { sampleOf } from '@cu/testing';
import { describe, expect, onTestFinished, vi } from 'vitest';
import { testBothWays } from './unfused.ts';

const test = (name, fn, machine = {}) => testBothWays(name, fn, { machine, turn: name.length });

/** Three pieces of a file, on a device that has no room for them twice. */
const length = 5 << 20;
const crowded = { backend: 'sim', memoryBytes: 36 << 20 };

/** Saves `x`, and gives the elements in the file. `change` is called after the call, or else after each chunk. */
async function saved(x, change, { atOnce = true } = {}) {
  const chunks = [];
  const write = (chunk, _, done) => {
    if (chunks.push(chunk) > 1) change();
    done();
  };
  const saving = cu.save(new Writable({ write }), x);
  if (atOnce) change();
  await saving;
  return new Int32Array(new Uint8Array(Buffer.concat(chunks.slice(1))).buffer);
}

const ramp = new Int32Array(length).map((_, i) => i);
const expectRamp = (data) => expect(Buffer.compare(Buffer.from(data.buffer), Buffer.from(ramp.buffer))).toBe(0);
const spoil = kernel('spoil', ['int32*'], (x) => x.set(length - 1, -1));

/** Each gives a function that changes the last element of `x`. */
const writers = {
  'an operation': (x) => () => x.slice(-1).fill(-1),
  'an upload on another stream': (x) => () => {
    using stream = new Stream({ nonBlocking: true });
    x.slice([-1]).writeSync(Int32Array.of(-1), { stream });
  },
  'a kernel that has had it before': (x) => {
    spoil.launch({ threads: 1, block: 1 }, x);
    x.slice(-1).fill(length - 1);
    return () => spoil.launch({ threads: 1, block: 1 }, x);
  },
};

describe.for(Object.keys(writers).map((name, turn) => [name, turn]))('while %s writes the array', ([name, turn]) => {
  test('save and data give the values at the call', async () => {
    const x = cu.array(ramp);
    const change = writers[name](x);
    const reading = x.data();
    expectRamp(await saved(x, change));
    expectRamp(await reading);
  });

  for (const atOnce of sampleOf([true, false], 2, turn)) {
    const when = atOnce ? 'at once' : 'midway';
    test(
      `${when}, so does a save with no room for a copy`,
      async () => {
        const x = cu.array(ramp);
        expectRamp(await saved(x, writers[name](x), { atOnce }));
        expect(x.slice(-1).itemSync()).toBe(-1);
      },
      crowded,
    );
  }
});

describe('save gives the values at the call', () => {
  test(
    'when a graph writes an array that has no room for a copy',
    async () => {
      const x = cu.array(ramp);
      using graph = Graph.capture(() => void x.slice(-1).fill(-1));
      expectRamp(await saved(x, () => graph.launch()));
    },
    crowded,
  );

  test('of any view', async () => {
    using buffer = DeviceBuffer.alloc(6, 'int32');
    const x = cu.wrap(buffer, { shape: [2, 3] });
    const windows = cu.wrap(buffer, { shape: [3, 3], strides: [1, 1] });
    const column = x.slice([], 1).broadcastTo([3, 2]);
    for (const view of [x, x.flip(), x.slice([], [0, 3, 2]), column, windows, windows.flip(0), x.slice(1, 1)]) {
      buffer.writeSync(Int32Array.of(1, 2, 3, 4, 5, 6));
      const expected = view.dataSync();
      expect(await saved(view, () => x.fill(0))).toEqual(expected);
    }
  });

  test('of memory that the host writes', async () => {
    for (const Memory of [PinnedBuffer, ManagedBuffer]) {
      using buffer = Memory.alloc(2, 'int32');
      buffer.array.set([1, 2]);
      expect(await saved(cu.wrap(buffer), () => buffer.array.fill(0))).toEqual(Int32Array.of(1, 2));
    }
  });

  for (const [where, machine] of Object.entries({ 'with room': {}, 'without room': crowded })) {
    test(
      `of memory that another holder writes, ${where} for a copy`,
      async () => {
        const x = cu.array(ramp);
        using stream = new Stream({ nonBlocking: true });
        const other = cu.NDArray.adopt(x.share());
        expectRamp(await saved(x, () => other.slice(-1).fill(-1, { stream })));
      },
      machine,
    );
  }
});

describe('without a folder for temporary files, and with no room for a copy', () => {
  test(
    'a save works if the array is left alone, and otherwise fails without harm to the writer',
    async () => {
      vi.stubEnv('TMPDIR', '/no/such/folder');
      onTestFinished(() => void vi.unstubAllEnvs());
      const x = cu.array(ramp);
      expectRamp(await saved(x, () => {}));
      await expect(saved(x, () => x.slice(-1).fill(-1))).rejects.toThrow('TMPDIR');
      expect(x.slice(-1).itemSync()).toBe(-1);
    },
    crowded,
  );
});
