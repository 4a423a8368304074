import * as cu from '@cu/array';
import { CudaError } from '@cu/base';
import { Graph } from '@cu/context';
import { backend, LaunchAttributeId } from '@cu/driver';
import { globalIndex, kernel } from '@cu/kernel';
import { onGpu } from '@cu/test';
import { test } from '@cu/test/vitest';
import { expect, vi } from 'vitest';
import { archOf, on } from '../../kernel/test/support/devices.ts';

const addOne = kernel('add_one', ['float32*'], (x) => x.set(globalIndex(), x.at(globalIndex()).add(1)));

/** Each kernel reads what the one before wrote, or overwrites what it read. */
function step(x, order) {
  cu.scope(() => x.assign(x.softmax({ axis: 1 }).mul(x.shape[1])));
  cu.scope(() => x.sub(x.mean({ axis: 0 }), { out: x }));
  addOne.launch({ grid: x.size / 256, block: 256 }, x);
  cu.scope(() => x.put(order, x.take(order, { axis: 0 }).sum({ axis: 1, keepDims: true }).sin(), { axis: 0 }));
  cu.scope(() => x.assign(x.flip(1).tanh()));
}

/** The PTX of each kernel that `fn` lets start early. Its modules must not have been loaded yet. */
function startedEarly(fn) {
  const [loads, loadsEx, lookUps, launches] = [
    'cuModuleLoadData',
    'cuModuleLoadDataEx',
    'cuModuleGetFunction',
    'cuLaunchKernelEx',
  ].map((name) => vi.spyOn(backend(), name).mock);
  fn();
  const argumentsFor = (mock, handle) => mock.calls[mock.results.findLastIndex(({ value }) => value === handle)];
  const texts = launches.calls
    .filter(([{ attrs }]) => attrs.some(({ id }) => id === LaunchAttributeId.PROGRAMMATIC_STREAM_SERIALIZATION))
    .map(([, handle]) => {
      const [module, name] = argumentsFor(lookUps, handle);
      const [image] = argumentsFor(loads, module) ?? argumentsFor(loadsEx, module);
      const entries = Buffer.from(image).toString().split('.entry ');
      return entries.find((entry) => entry.startsWith(`${name}(`));
    });
  vi.restoreAllMocks();
  return texts;
}

const inputs = (rows) => [
  cu
    .linspace(0, 999, rows * 1024, 'float32')
    .sin()
    .reshape([rows, 1024]),
  cu.array([1, 0], 'int32'),
];

test("in a graph the library's kernels start early, and wait before they touch memory", ({ context }) =>
  cu.scope(() => {
    const [x, order] = inputs(4);
    const texts = startedEarly(() => Graph.capture(() => step(x, order)).dispose());
    expect(texts.length >= 5).toBe(archOf(context.device) >= 90);
    for (const text of texts) {
      const [before, after] = text.split('griddepcontrol.wait;');
      expect(before).not.toMatch(/\b(ld|st|atom|red|cp)\.(?!param)/);
      expect(after).toMatch(/\bst\.global/);
    }
    expect(startedEarly(() => step(x, order))).toEqual([]);
  }));

test('no kernel starts early before sm_90', on('sm_80'), () =>
  cu.scope(() => {
    const [x, order] = inputs(4);
    expect(startedEarly(() => Graph.capture(() => step(x, order)).dispose())).toEqual([]);
  }),
);

test('a kernel does not start early if the driver has taken only its build for older devices', on('sm_90'), () =>
  cu.scope(() => {
    const x = cu.empty(8, 'float32');
    const load = backend().cuModuleLoadData.bind(backend());
    vi.spyOn(backend(), 'cuModuleLoadData').mockImplementation((image) => {
      if (Buffer.from(image).includes('.target sm_90')) throw new CudaError('CUDA_ERROR_INVALID_PTX', 'Refused.');
      return load(image);
    });
    expect(startedEarly(() => Graph.capture(() => x.neg({ out: x })).dispose())).toEqual([]);
  }),
);

test('a kernel that does not wait starts in its turn, also where it replaces one that starts early', () => {
  using x = cu.zeros(onGpu ? 2 ** 22 : 512, 'float32');
  using last = x.slice([-256, null]);
  const afterAdding = (fn) => () => {
    x.add(1, { out: x });
    fn();
  };
  using graph = Graph.capture(afterAdding(() => last.mul(3, { out: last })));
  graph.update(afterAdding(() => addOne.launch({ grid: 1, block: 256 }, last)));
  const count = onGpu ? 200 : 2;
  for (let turn = 0; turn < count; turn++) graph.launch();
  expect(last.dataSync()).toEqual(new Float32Array(256).fill(2 * count));
});

// A scope around the steps would fuse them with each other, and so change the order of their sums.
test.for(onGpu ? [4, 256, 8192] : [4])('a graph over %i rows gives the bits of its calls one by one', (rows) => {
  const [x, order] = cu.scope(() => inputs(rows));
  using y = x.copy();
  using graph = Graph.capture(() => step(x, order));
  for (let count = 0; count < (onGpu ? 50 : 2); count++) {
    graph.launch();
    step(y, order);
    expect(cu.scope(() => x.eq(y).all().itemSync())).toBe(true);
  }
  for (const each of [x, order]) each.dispose();
});
