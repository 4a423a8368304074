import * as cu from '@cu/array';
import { chooseStream } from '@cu/array/internal';
import { Graph, Stream } from '@cu/context';
import { defineKind } from '@cu/context/internal';
import { testWith } from '@cu/test/vitest';
import { expect, vi } from 'vitest';
import { cufftPlanRelease } from './cufft/library.ts';
import { handleCache, ObjectCache } from './object-cache.ts';

const test = testWith({ backend: 'sim' });
const kind = defineKind({ name: 'cuFFT plan', destroy: cufftPlanRelease });

/** A cache of two objects, whose handles count from 1, on a backend whose library only notes what it destroys. */
function setUp(backend, { arePassedOn = false, onDestroy = () => {} } = {}) {
  const destroyed = [];
  const cufftDestroy = (handle) => {
    onDestroy();
    destroyed.push(handle);
  };
  vi.spyOn(backend, 'library').mockReturnValue({ cufftDestroy });
  const cache = new ObjectCache({ kind, capacity: 2, arePassedOn });
  let count = 0;
  const use = (x, key) =>
    cache.use(chooseStream('test', [x]), key, (passedOn) => ({ handle: passedOn ?? ++count })).handle;
  return { use, destroyed };
}

test('the object that was used longest ago is pushed out', ({ simulator }) => {
  const { use, destroyed } = setUp(simulator);
  using x = cu.empty(1);
  expect([...'abacab'].map((key) => use(x, key))).toEqual([1, 2, 1, 3, 1, 4]);
  expect(destroyed).toEqual([2, 3]);
});

test('an object outlasts its graph, and the launches of that', ({ simulator }) => {
  using stream = new Stream({ nonBlocking: true });
  const order = [];
  const { use, destroyed } = setUp(simulator, { onDestroy: () => order.push('destroy') });
  using x = cu.empty(1);
  const graph = Graph.capture(() => void [use(x, 'a'), x.fill(1)]);
  for (const key of 'bcd') use(x, key);
  expect(destroyed).toEqual([2]);

  graph.launch({ stream });
  order.length = 0;
  const synchronize = simulator.cuStreamSynchronize;
  vi.spyOn(simulator, 'cuStreamSynchronize').mockImplementation((handle) => {
    order.push(handle);
    synchronize(handle);
  });
  graph.dispose();
  expect([destroyed, order]).toEqual([
    [2, 1],
    [stream.handle, 'destroy'],
  ]);
});

test('each context has its own, which end with it', ({ simulator, context }) => {
  const { use, destroyed } = setUp(simulator);
  using other = context.device.createContext();
  using x = cu.empty(1);
  using y = cu.empty(1, 'float32', { context: other });
  expect([use(x, 'a'), use(y, 'a'), use(x, 'a')]).toEqual([1, 2, 1]);
  other.destroy();
  expect(destroyed).toEqual([2]);
});

test('one that is passed on is taken over, and still ends with its context', ({ simulator, context }) => {
  const { use, destroyed } = setUp(simulator, { arePassedOn: true });
  using other = context.device.createContext();
  using x = cu.empty(1, 'float32', { context: other });
  expect([...'abcd'].map((key) => use(x, key))).toEqual([1, 2, 3, 1]);
  expect(destroyed).toEqual([]);
  other.destroy();
  expect(destroyed.sort()).toEqual([1, 2, 3]);
});

test("a library's handle is made once in each context, and keeps what its user notes on it", ({
  simulator,
  context,
}) => {
  const { destroyed } = setUp(simulator);
  const library = { count: 0 };
  const useHandle = handleCache(kind, (given) => ++given.count);
  const use = (x) => useHandle(chooseStream('test', [x]), library);
  using other = context.device.createContext();
  using x = cu.empty(1);
  using y = cu.empty(1, 'float32', { context: other });
  use(x).end = 'marker';
  expect([use(y), use(x)]).toEqual([{ handle: 2 }, { handle: 1, end: 'marker' }]);
  other.destroy();
  expect(destroyed).toEqual([2]);
});
