// The tests of tile kernels rely on the simulator to find a missing wait. Here each wait is taken out in turn. A GPU could hang.

import { range, tile, tileKernel } from '@cu/kernel';
import { Module } from '@cu/module';
import { test } from '@cu/test/vitest';
import { codeOf } from '@cu/testing';
import { expect, onTestFinished, vi } from 'vitest';
import { on } from './support/devices.ts';
import { matrix, pattern, productOf } from './support/matrices.ts';

/** One block takes two tiles, goes round its rings, and stores more pieces of a tile than it has buffers. */
const sizes = [128, 160, 64];

function productKernel() {
  const body = (c, a, b) =>
    tile.forEach([2], (i) => {
      const sum = tile.variable('float32', [64, 160], 0);
      range(4, (k) => sum.addProduct(a.load([i, k], [64, 16]), b.load([k, 0], [16, 160])));
      c.store([i, 0], sum);
    });
  return tileKernel('product', ['float32[][]', 'const float16[][]', 'const float16[][]'], body, { stages: 2 });
}

/** Runs the product with its PTX changed by `edit`, and gives the result. */
function runEdited(architecture, edit) {
  const edited = Module.fromPtx(edit(productKernel().ptxFor(architecture))).kernel('product');
  const compile = vi.spyOn(Module, 'tracedKernels').mockReturnValue([edited]);
  onTestFinished(() => compile.mockRestore());
  const [m, n, k] = sizes;
  using c = matrix('float32', [m, n]);
  using a = matrix('float16', [m, k], pattern(1));
  using b = matrix('float16', [k, n], pattern(2));
  productKernel().launch({ grid: 1 }, c, a, b);
  expect(compile).toHaveBeenCalledOnce();
  return c.read();
}

const replacing = (text, replacement) => (ptx) => {
  expect(ptx).toMatch(text);
  return ptx.replace(text, replacement);
};
const dropping = (text) => replacing(text, '');
const droppingWaitOf = (role) =>
  replacing(new RegExp(`(_${role}:\\s+)mbarrier\\.\\w+_wait\\S+ (%p\\d+),.*`, 'g'), '$1setp.eq.u32 $2, 0, 0;');

const race = 'CU_SIM_DATA_RACE';
const bugs = {
  sm_90: [
    ['no wait for a full stage', droppingWaitOf('consumer')],
    ['no wait for an empty stage', droppingWaitOf('producer')],
    ['a stage released before the wgmma wait', replacing(/(wgmma\.wait_group.*)([\s\S]*?)(\$next\w+:)/, '$2$1\n$3')],
    ['no proxy fence before a tensor store', dropping(/fence\.proxy\.async.*/g)],
    [
      'no wait before a store buffer is reused for the same tile',
      dropping(/cp\.async\.bulk\.wait_group\.read [1-9];/g),
    ],
    ['no wait before a store buffer is reused for the next tile', dropping(/cp\.async\.bulk\.wait_group\.read 0;/)],
  ],
  sm_80: [
    ['no wait for a full stage', droppingWaitOf('consumer')],
    // Its producers end two phases of a barrier before the consumers have seen the first.
    ['no wait for an empty stage', droppingWaitOf('producer'), 'CU_SIM_DEADLOCK'],
    [
      'a stage released before it is read',
      replacing(/(ldmatrix[\s\S]*mma\.sync.*)([\s\S]*?)(\$next\w+_consumer:)/, '$2$1\n$3'),
    ],
    [
      'an arrival that does not wait for the copies',
      replacing(/cp\.async\.mbarrier\.arrive\.noinc\.shared\.b64/g, 'mbarrier.arrive.shared.b64 _,'),
    ],
  ],
};

for (const [architecture, rows] of Object.entries(bugs)) {
  test(`on ${architecture}, the whole product has no finding`, on(architecture), () => {
    expect(runEdited(architecture, (ptx) => ptx)).toEqual(productOf(sizes, pattern(1), pattern(2)));
  });

  for (const [bug, edit, code = race] of rows) {
    test(`on ${architecture}, the simulator finds ${bug}`, on(architecture), ({ simulator }) => {
      expect(codeOf(() => runEdited(architecture, edit))).toBe(code);
      simulator.dispose();
    });
  }
}
