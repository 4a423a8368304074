// The kernels that only large arrays reach, held to arithmetic on the host. Small whole numbers are exact in any order.

import * as cu from '@cu/array';
import { onGpu } from '@cu/test';
import { test } from '@cu/test/vitest';
import { sampleOf, thorough } from '@cu/testing';
import { describe, expect } from 'vitest';
import { randomFrom } from './scattered.ts';

const rows = { axis: -1, keepDims: true };

function digits(length, seed) {
  const [random, values] = [randomFrom(seed), new Float32Array(length)];
  for (let at = 0; at < length; at++) values[at] = random(8);
  return values;
}

/** Runs `fn` in a scope, as one kernel, and holds each element of its result to `wanted`. */
function expectKernel(fn, wanted) {
  let kernels = [];
  using result = cu.explain(fn, { report: (list) => (kernels = list) });
  expect(kernels).toHaveLength(1);
  using floats = result.astype('float32');
  expect(floats.dataSync().findIndex((value, at) => value !== wanted(at))).toBe(-1);
}

describe('a long row', () => {
  // A block takes a row whole only where the rows are many, so these repeat three.
  const [copies, count, length] = [43, 3, 32_771];
  const values = digits(count * length + 1, 1);
  const cases = [
    ['float32', 0],
    ...(onGpu
      ? [
          ['float32', 1],
          ['float16', 0],
          ['float64', 0],
          ['uint8', 0],
        ]
      : []),
  ];

  test.for(cases)('of %s, from element %i, is read in vectors and kept for a later pass', ([dtype, start]) =>
    cu.scope(() => {
      const own = values.subarray(start, start + count * length);
      const sums = [0, 1, 2].map((row) => own.subarray(row * length, (row + 1) * length).reduce((a, b) => a + b));
      const x = cu
        .array(values, dtype)
        .slice([start, start + own.length])
        .reshape([count, length]);
      const spread = () => {
        const wide = x.broadcastTo([copies, count, length]).astype('float32');
        return wide.add(wide.sum(rows).mod(7)).sum(rows);
      };
      expectKernel(spread, (at) => sums[at % count] + (sums[at % count] % 7) * length);
    }),
  );

  test('that is too long for shared memory is written in place', { skip: !onGpu }, () =>
    cu.scope(() => {
      const wide = 70_001;
      const own = digits(300 * wide, 2);
      const sums = Array.from({ length: 300 }, (_, row) =>
        own.subarray(row * wide, (row + 1) * wide).reduce((a, b) => a + b - 7, 0),
      );
      const x = cu.array(own, 'float32', { shape: [300, wide] });
      const update = () => {
        const shifted = x.sub(x.max(rows));
        x.assign(shifted.add(shifted.sum(rows)));
        return x.slice();
      };
      expectKernel(update, (at) => own[at] - 7 + sums[Math.floor(at / wide)]);
    }),
  );

  test.for([513, 1030, 2051])('of %i elements is summed once, wherever its vectors start', (short) =>
    cu.scope(() => {
      const x = cu.array(values.subarray(0, 9 * short), 'int16', { shape: [9, short] });
      const weights = cu.arange(short, 'int16').mod(3);
      const sumOf = (row) =>
        values.subarray(row * short, (row + 1) * short).reduce((sum, value, at) => sum + value * (at % 3), 0);
      expectKernel(() => x.mul(weights).sum(rows), sumOf);
    }),
  );
});

test.for(sampleOf([1028, 1027], 2, 1))(
  'a table of distances to %i points takes each of those once for several rows',
  (width) =>
    cu.scope(() => {
      const [height, depth] = [1023, 5];
      const [a, b] = [digits(height * depth, 3), digits(width * depth, 4)];
      const [x, y] = [a, b].map((each) => cu.array(each).reshape([-1, depth]));
      const distanceAt = (at) => {
        const [i, j] = [Math.floor(at / width) * depth, (at % width) * depth];
        return [0, 1, 2, 3, 4].reduce((sum, k) => sum + Math.abs(a[i + k] - b[j + k]), 0);
      };
      expectKernel(() => x.slice([], null).sub(y).abs().sum({ axis: -1 }), distanceAt);
    }),
);

test('vectors go on from one row of an odd length into the next', () =>
  cu.scope(() => {
    const [height, width] = [2049, 1025];
    const [values, bias, gain] = [digits(height * width, 5), digits(width, 6), digits(height, 7)];
    const [x, row, column] = [values, bias, gain].map((each) => cu.array(each, 'uint8'));
    expectKernel(
      () => x.reshape([height, width]).add(row).mul(column.slice([], null)),
      (at) => (values[at] + bias[at % width]) * gain[Math.floor(at / width)],
    );
  }));

// Bytes of one row are a segment and one more, and float32 ends in the middle of a warp.
const stencils = [
  ['uint8', 2049],
  ...(onGpu
    ? [
        ['float32', 1077],
        ['float64', 2303],
        ['int16', 2304 + 225],
      ]
    : []),
];

test.for(stencils)('a thread of a stencil over %s takes several of a row of %i, a warp apart', ([dtype, width]) =>
  cu.scope(() => {
    const height = Math.ceil(2 ** 20 / width);
    const values = digits((height + 1) * 2 * width, 9);
    const x = cu.array(values, dtype).reshape([height + 1, 2 * width]);
    const [below, everyOther] = [x.slice([1], [1, width + 1]), x.slice([0, -1], [0, null, 2])];
    const valueAt = (row, column) => values[2 * width * row + column];
    const wanted = (row, column) =>
      valueAt(row + 1, column + 1) + valueAt(row, 2 * column) * valueAt(row, 0) + (column % 5);
    expectKernel(
      () => below.add(everyOther.mul(x.slice([0, -1], [0, 1]))).add(cu.arange(width, 'int32').mod(5).astype(dtype)),
      (at) => wanted(Math.floor(at / width), at % width),
    );
  }),
);

test('the three coordinates of a point are loaded and stored in vectors', () =>
  cu.scope(() => {
    const values = digits(3 * 20_003, 8);
    const x = cu.array(values).reshape([-1, 3]);
    const lengthAt = (first) =>
      Math.sqrt(values.subarray(first, first + 3).reduce((sum, value) => sum + value ** 2, 1));
    expectKernel(
      () => x.div(x.square().sum(rows).add(1).sqrt()),
      (at) => Math.fround(values[at] / Math.fround(lengthAt(at - (at % 3)))),
    );
  }));

describe('the kernel over the rows of a large array also reduces its columns', () => {
  const shapes = [
    [16_779, 1000],
    ...(onGpu
      ? [
          [4101, 4093],
          [262_147, 64],
          [300_007, 57],
        ]
      : []),
  ];

  // No smaller array takes this kernel, and the simulator's checks would be most of the time.
  test.for(shapes)('%i by %i', { machine: { checks: thorough } }, ([height, width]) =>
    cu.scope(() => {
      const values = digits(height * width, 10);
      const x = cu.array(values, 'float32', { shape: [height, width] });
      const [rowSums, sums, peaks] = [height, width, width].map((length) => new Float32Array(length));
      const wanted = new Float32Array(values.length);
      for (let row = 0; row < height; row++) {
        for (let column = 0; column < width; column++) rowSums[row] += values[row * width + column];
        for (let column = 0, at = row * width; column < width; column++, at++) {
          wanted[at] = values[at] * rowSums[row];
          sums[column] += values[at];
          peaks[column] = Math.max(peaks[column], wanted[at]);
        }
      }
      let kernels = [];
      const work = () => {
        const [columnSums, scaled] = [x.sum({ axis: 0 }), x.mul(x.sum(rows))];
        return [columnSums, scaled.max({ axis: 0 }), scaled];
      };
      const [gotSums, gotPeaks, scaled] = cu
        .explain(work, { report: (list) => (kernels = list) })
        .map((y) => y.dataSync());
      expect(kernels.filter(({ bytesRead }) => bytesRead >= x.byteLength)).toHaveLength(1);
      expect([gotSums, gotPeaks]).toEqual([sums, peaks]);
      expect(Buffer.compare(Buffer.from(scaled.buffer), Buffer.from(wanted.buffer))).toBe(0);
    }),
  );
});
