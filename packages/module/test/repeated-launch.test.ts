import { Device, DeviceBuffer, Stream } from '@cu/context';
import { backend, setBackend } from '@cu/driver';
import { internals } from '@cu/driver/internal';
import { Module } from '@cu/module';
import { codeOf, errorOf } from '@cu/testing';
import { expect, onTestFinished } from 'vitest';
import { module, one, simulated, test } from './fixture.ts';

const registers = ['nctaid.x', 'nctaid.y', 'nctaid.z', 'ntid.x', 'ntid.y', 'ntid.z', 'dynamic_smem_size'];

/** Every thread stores the same values, atomically: the launch's grid, block and shared bytes. */
const sizes = Module.fromPtx(`.version 8.0
  .target sm_75
  .address_size 64
  .visible .entry sizes(.param .u64 out) {
    .reg .b32 value; .reg .b64 address;
    ld.param.u64 address, [out];
    ${registers.map((name, i) => `mov.u32 value, %${name}; atom.exch.b32 value, [address+${4 * i}], value;`).join('\n')}
    ret;
  }`).kernel('sizes');

const cases = [
  [{ grid: 3, block: 2 }, [3, 1, 1, 2, 1, 1, 0]],
  [{ grid: [3, 2], block: 2 }, [3, 2, 1, 2, 1, 1, 0]],
  [{ grid: [1, 2, 3], block: [2] }, [1, 2, 3, 2, 1, 1, 0]],
  [{ grid: [1, 2, 3], block: [2, 1, 2] }, [1, 2, 3, 2, 1, 2, 0]],
  [{ grid: [1, 2, 3], block: [2, 1, 2], sharedBytes: 16 }, [1, 2, 3, 2, 1, 2, 16]],
  [{ threads: [1, 2, 3], block: [2, 1, 2] }, [1, 2, 2, 2, 1, 2, 0]],
  [{ threads: 5, block: [2, 1, 2] }, [3, 1, 1, 2, 1, 2, 0]],
  [{ threads: 257 }, [2, 1, 1, 256, 1, 1, 0]],
  [{ threads: [33, 9] }, [2, 2, 1, 32, 8, 1, 0]],
  [{ threads: [33] }, [1, 1, 1, 256, 1, 1, 0]],
] as const;

function expectEachSize(context) {
  using stream = new Stream({ context });
  using out = DeviceBuffer.zeros(7, 'uint32', { context });
  for (const [size, expected] of [...cases, ...cases.toReversed()]) {
    // Enough for the launch to be prepared. Reading the buffer takes the next one off the fast path.
    for (let i = 0; i < 17; i++) sizes.launch({ ...one, stream }, out);
    sizes.launch({ ...size, stream }, out);
    expect([...out.dataSync()]).toEqual(expected);
  }
  for (const [index, [size, expected]] of cases.entries()) {
    sizes.launch({ ...cases.at(index - 1)[0], stream }, out);
    sizes.launch({ ...size, stream }, out);
    expect([...out.dataSync()]).toEqual(expected);
  }
}

test('each launch has its own size, whatever the one before had', ({ context }) => expectEachSize(context));

test('a prepared launch is resized in place, and not prepared again', simulated, () => {
  const cu = backend();
  let preparedCount = 0;
  const prepareLaunch = (_context, kernel, ...rest) => {
    preparedCount++;
    const sizes = Uint32Array.from(rest.slice(0, 7));
    return Object.assign(() => cu.cuLaunchKernel(kernel, ...sizes, ...rest.slice(7)) ?? true, { sizes });
  };
  setBackend({ ...cu, [internals]: { ...cu[internals], prepareLaunch } });
  onTestFinished(() => setBackend(cu));
  using context = Device.get(0).createContext();
  expectEachSize(context);

  expect(preparedCount).toBe(1);
});

test('an array of sizes may be changed between launches', ({ context }) => {
  using out = DeviceBuffer.zeros(7, 'uint32', { context });
  const options = { grid: [2, 2], block: [1, 1] };
  for (let i = 0; i < 20; i++) sizes.launch(options, out);
  options.grid[1] = 3;
  options.block[1] = 4;
  sizes.launch(options, out);

  expect([...out.dataSync()]).toEqual([2, 3, 1, 1, 4, 1, 0]);
});

test.for([2 ** 32 + 1, 0, 1.5, -1, '1', [], [1, 1, 1, 1], [1, '1']])(
  'a grid of %o is refused after many good launches as it is at first',
  (grid, { context }) => {
    using out = DeviceBuffer.zeros(7, 'uint32', { context });
    const { message } = errorOf(() => sizes.launch({ grid, block: 1 }, out));
    for (let i = 0; i < 20; i++) sizes.launch(one, out);

    expect(errorOf(() => sizes.launch({ grid, block: 1 }, out)).message).toBe(message);
  },
);

test('a repeated launch packs and refuses what a first one does', ({ context }) => {
  const scalars = module.kernel('scalars');
  using out = DeviceBuffer.alloc(7, 'float64', { context });
  const good = [out, -128, -300, -(2 ** 31), 2 ** 32 - 1, 0.5, 0.1, 0];
  const bad = [good.slice(1), [...good, 0], good.with(3, 2.5), good.with(5, 1e39), good.with(0, {}), good.with(3, out)];
  for (const args of bad) {
    scalars.launch(one, out, 2, 2, 2, 2, 2, 2, true);
    expect(codeOf(() => scalars.launch(one, ...args))).toBe('CU_INVALID_ARGUMENT');
  }
  scalars.launch(one, out, 2, 2, 2, 2, 2, 2, true);
  scalars.launch(one, ...good);

  expect([...out.dataSync()]).toEqual(good.slice(1));
});
