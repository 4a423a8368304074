import * as cu from '@cu/array';
import { DeviceBuffer } from '@cu/context';
import { globalIndex, kernel } from '@cu/kernel';
import { fft, ifft, irfft, matmul, rfft } from '@cu/linalg';
import { Batch } from '@cu/queue';
import { onGpu } from '@cu/test';
import { testWith } from '@cu/test/vitest';
import { codeOf } from '@cu/testing';
import { expect } from 'vitest';

const test = testWith({ leakCheck: false });
const bad = () => cu.ones(3, 'float32').take(cu.array([0, 7, 1, 2, 0, 1], 'int32'));

test.for(
  Object.entries({
    matmul: (x, options) => matmul(x.reshape([2, 3]), cu.ones([3, 2], 'float32'), options),
    fft: (x, options) => fft(x, options),
    ifft: (x, options) => ifft(x, options),
    rfft: (x, options) => rfft(x, options),
    irfft: (x, options) => irfft(x.astype('complex64'), options),
  }),
)("%s passes a bad index's error on, and ends it in an out that it overwrites", ([, compute]) => {
  for (const engine of onGpu ? ['library', 'kernels'] : ['kernels']) {
    const out = compute(bad(), { engine });
    expect(codeOf(() => out.dataSync())).toBe('CU_INDEX_OUT_OF_RANGE');
    compute(cu.zeros(6, 'float32'), { engine, out });
    expect(out.dataSync().every((value) => value === 0)).toBe(true);
  }
});

test('a batch passes it on, also from another holder', () => {
  const copy = kernel('copy', ['float32*', 'float32*'], (out, x) => out.set(globalIndex(), x.at(globalIndex())));
  for (const source of [bad(), cu.NDArray.adopt(bad().share())]) {
    const out = DeviceBuffer.zeros(6, 'float32');
    using batch = new Batch();
    batch.add(copy, { grid: 1, block: 6 }, out, source);
    expect(codeOf(() => out.dataSync())).toBe('CU_INDEX_OUT_OF_RANGE');
  }
});
