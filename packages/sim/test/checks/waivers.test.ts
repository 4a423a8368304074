import { readFileSync } from 'node:fs';
import { simulator } from '@cu/sim';
import { optionsFromEnvironment } from '@cu/sim/internal';
import { codeOf, errorOf, onGpu } from '@cu/testing';
import { describe, expect, test } from 'vitest';
import { entry, Rig } from '../executor/rig.ts';

const read = (name: string) => readFileSync(new URL(name, import.meta.url), 'utf8');
const [bugs, bugsSource] = ['bugs.ptx', 'bugs.cu'].map(read);
const lineOf = (text: string, mark: string) => text.split('\n').findIndex((line) => line.includes(mark)) + 1;

/** The code of what a kernel of `bugs.cu` throws, if anything. */
function findingOf(name: string, waive): string | undefined {
  using rig = new Rig({ waive });
  const kernel = rig.kernel(bugs, `_Z${name.length}${name}ILb0EEvPiPKiS0_`);
  const fresh = BigInt(rig.cu.cuMemAlloc(1024));
  try {
    rig.run(kernel, { block: 64 }, new Int32Array(256), new Int32Array(256).fill(1), fresh);
  } catch (error) {
    return error.code;
  }
}

describe.skipIf(onGpu)('a waiver', () => {
  test.each([
    ['no_barrier', 'CU_SIM_DATA_RACE'],
    ['global_overrun', 'CU_SIM_OUT_OF_BOUNDS'],
    ['shared_overrun', 'CU_SIM_OUT_OF_BOUNDS'],
    ['local_overrun', 'CU_SIM_OUT_OF_BOUNDS'],
    ['unwritten_counter', 'CU_SIM_UNINITIALIZED'],
    ['skipped_barrier', 'CU_SIM_DIVERGENT_BARRIER'],
    ['shuffle_from_the_departed', 'CU_SIM_DIVERGENT_WARP'],
  ])('of %s takes its code, its kernel and its line', (kernel, code) => {
    const line = lineOf(bugsSource, `// ${kernel}`);
    expect(findingOf(kernel, [{ code, kernel, line }])).toBeUndefined();
    const others = [
      { code: 'CU_SIM_BAD_FORMAT', kernel, line },
      { code, kernel: kernel.slice(0, -1), line },
      { code, kernel, line: 1 },
    ];
    expect(findingOf(kernel, others)).toBe(code);
  });

  const line = lineOf(bugsSource, '// no_barrier');
  test.each([
    [{}, true],
    [{ kernel: 'no_barrier<false>' }, true],
    [{ kernel: 'no_barrier<true>' }, false],
    [{ line: line - 2 }, true],
    [{ line: `bugs.cu:${line}` }, true],
    [{ line: `ugs.cu:${line}` }, false],
    [{ line: line % 10 }, false],
  ])('with %o applies: %s', (change, applies) => {
    const found = findingOf('no_barrier', [{ code: 'CU_SIM_DATA_RACE', kernel: 'no_barrier', ...change }]);
    expect(found).toBe(applies ? undefined : 'CU_SIM_DATA_RACE');
  });

  test.each([
    ['CU_SIM_DATA_RACE', 0],
    ['CU_SIM_OUT_OF_BOUNDS', 64],
  ])('of three lines of PTX does not hide %s on a fourth', (code, start) => {
    const stores = [0, 4, 8, 12].map((offset) => `st.global.u32 [data+${start + offset}], tid;`);
    const ptx = entry(stores.join('\n'));
    const lines = stores.map((store) => lineOf(ptx, store));
    using rig = new Rig({ waive: lines.slice(0, 3).map((line) => ({ code, kernel: 'test', line })) });
    const error = errorOf(() => rig.run(rig.kernel(ptx), { block: 2 }, new Int32Array(4)));
    expect(error.code).toBe(code);
    expect(new Set(error.message.match(/PTX line \d+/g))).toEqual(new Set([`PTX line ${lines[3]}`]));
  });

  test('of a race between streams lets both launches pass', () => {
    const race = (kernel: string) => {
      using rig = new Rig({ waive: [{ code: 'CU_SIM_STREAM_RACE', kernel }] });
      const { cu } = rig;
      const store = rig.kernel(entry('st.global.u32 [mine], tid;'));
      const params = new Uint8Array(BigUint64Array.of(BigInt(cu.cuMemAlloc(4))).buffer);
      for (const _ of [0, 1]) cu.cuLaunchKernel(store, 1, 1, 1, 1, 1, 1, 0, cu.cuStreamCreate(1), params);
      cu.cuCtxSynchronize();
    };
    expect(() => race('test')).not.toThrow();
    expect(codeOf(() => race('other'))).toBe('CU_SIM_STREAM_RACE');
  });

  test("of a use of another context's memory lets the access through", () => {
    using rig = new Rig({ waive: [{ code: 'CU_SIM_WRONG_CONTEXT', kernel: 'test' }] });
    const { cu } = rig;
    const theirs = cu.cuMemAlloc(4);
    const context = cu.cuCtxCreate(0, 0);
    rig.run(rig.kernel(entry('st.global.u32 [data], 7;')), {}, BigInt(theirs));
    cu.cuCtxDestroy(context);
    const stored = new Int32Array(1);
    cu.cuMemcpyDtoH(stored, theirs, 4);
    expect(stored[0]).toBe(7);
  });
});

const good = { code: 'CU_SIM_DATA_RACE', kernel: 'scan<int, 4>', line: 'my kernels/scan.cu:12' };

test.each([
  [good, /a list of waivers/],
  [[null], /Waiver 0 needs options such as/],
  [[good, { ...good, code: 'CU_SIM_DEADLOCK' }], /Waiver 1 needs one of .*CU_SIM_DATA_RACE/],
  [[{ code: good.code }], /Waiver 0 needs .* "kernel"/],
  [[{ ...good, line: 0 }], /Waiver 0 needs .* "line"/],
  [[{ ...good, line: 'scan.cu' }], /'scan.cu:12'/],
  [[{ ...good, file: 'scan.cu' }], /takes code, kernel, line/],
])('the waivers %j are refused', (waive, message) => {
  const error = errorOf(() => simulator({ waive }));
  expect(error.code).toBe('CU_INVALID_ARGUMENT');
  expect(error.message).toMatch(message);
});

test('CU_SIM_WAIVE gives waivers in JSON', () => {
  expect(optionsFromEnvironment({ CU_SIM_WAIVE: JSON.stringify([good]) }).waive).toEqual([good]);
  expect(() => optionsFromEnvironment({ CU_SIM_WAIVE: 'scan:12' })).toThrow(/CU_SIM_WAIVE needs a list.*In JSON/s);
});
