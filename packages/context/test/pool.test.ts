import { DeviceBuffer } from '@cu/context';
import { expect } from 'vitest';
import { test } from './fixture.ts';

const heldBytes = (context): number => context.memory().liveBytes + context.memory().pooledBytes;

test('buffers of sizes around each power of two get all their bytes, and none of a neighbour', ({ context }) => {
  const sizes = Array.from({ length: 22 }, (_, power) => [-1, 0, 1].map((step) => 2 ** power + step)).flat();
  // The second round gets the memory that the first gave back.
  for (const round of [sizes, sizes.toReversed()]) {
    const buffers = round.map((size, i) => DeviceBuffer.alloc(size, 'uint8', { context }).fill(i));
    expect(context.memory().liveBytes).toBe(round.reduce((sum, size) => sum + size));
    for (const [i, buffer] of buffers.entries()) {
      expect(Buffer.alloc(round[i], i).equals(buffer.dataSync()), `${round[i]} bytes`).toBe(true);
    }
    for (const buffer of buffers) buffer.dispose();
  }
});

test('a queue of buffers that keeps being renewed does not grow the pool', ({ context }) => {
  const make = () => DeviceBuffer.alloc(4 << 20, 'uint8', { context });
  const queue = Array.from({ length: 8 }, make);
  const before = heldBytes(context);
  for (let i = 0; i < 200; i++) {
    queue.shift().dispose();
    queue.push(make());
  }

  expect(heldBytes(context)).toBe(before);
  for (const buffer of queue) buffer.dispose();
  context.trim();
  expect(heldBytes(context)).toBe(0);
});
