// Arrays through the public API. Prints each figure's samples as JSON.

import { ok } from 'node:assert';
import * as cu from '@cu/array';
import { Device } from '@cu/context';
import { type ArraySamples, arrayWorkload } from './figures.ts';
import { checkSteps, gradientStep } from './gradient.ts';
import { timeCalls, timeOnce } from './time.ts';

type Floats = cu.NDArray<'float32'>;

const { side, sortLength, repeats, smallLength, smallRepeats, unknowns, gradientSteps, samples } = arrayWorkload;
const context = Device.get(0).primaryContext();

const time = (work: () => Disposable | undefined, count = repeats) => timeCalls(context, work, count, samples);

/** One sample of each for a round, since only a new process with empty caches has a first use. */
function firstUses(): ArraySamples {
  const x = cu.array(new Float32Array(smallLength ** 2).fill(1), 'float32', { shape: [smallLength, smallLength] });
  const once = (work: () => Floats): number[] => {
    const { microseconds, result } = timeOnce(context, work);
    result.dispose();
    return [microseconds];
  };
  return { firstAdd: once(() => x.add(x)), firstExp: once(() => x.exp()), firstSum: once(() => x.sum({ axis: 0 })) };
}

/** Checks a part of a result against arithmetic on the host. */
function check(name: string, work: () => Floats, expected: ArrayLike<number>, tolerance = 0): void {
  const actual = cu.scope(() => work().dataSync());
  const isNear = (value: number, i: number): boolean =>
    Math.abs(value - (expected[i] as number)) <= tolerance * Math.max(1, Math.abs(value));
  ok(actual.length === expected.length && actual.every(isNear), `${name} differs from the host's result.`);
}

async function largeWork(rng: ReturnType<typeof cu.random>): Promise<ArraySamples> {
  const square = (): Floats => rng.uniform([side, side], 'float32');
  const [x, y, z] = [square(), square(), square()];
  const [row, xT, keys] = [y.slice(-1), x.T, x.ravel().slice([0, sortLength])];
  const fused = cu.fuse((a: Floats, b: Floats, c: Floats) => a.mul(2).add(b.mul(c)).sub(1));

  const [xs, ys, zs] = [x.slice(-1).dataSync(), row.dataSync(), z.slice(-1).dataSync()];
  const column = x.slice([], -1).dataSync();
  const total = (values: Float32Array): number => values.reduce((a, b) => a + b);
  const all = total(x.sum({ axis: 1 }).dataSync());
  const sums = xs.map((each, i) => each + (ys[i] as number));
  const formula = xs.map((each, i) => 2 * each + (ys[i] as number) * (zs[i] as number) - 1);
  check('add', () => x.add(y).slice(-1), sums);
  check('addRow', () => x.add(row).slice(-1), sums);
  check('sumAxis0', () => x.sum({ axis: 0 }).slice(-1), [total(column)], 1e-6);
  check('sumAxis1', () => x.sum({ axis: 1 }).slice(-1), [total(xs)], 1e-6);
  check('sum', () => x.sum(), [all], 1e-6);
  check('uniform', () => x.mean(), [0.5], 1e-3);
  check('fused', () => fused(x, y, z).slice(-1), formula, 1e-6);
  check('transposed', () => xT.copy().slice(-1), column);
  check('cumsum', () => x.cumsum().slice(-1), [all], 1e-5);
  const largest = keys.dataSync().filter((key) => key > 0.999);
  check('sort', () => keys.sort().slice([-largest.length]), largest.sort());

  return {
    add: await time(() => x.add(y)),
    addRow: await time(() => x.add(row)),
    sum: await time(() => x.sum()),
    sumAxis0: await time(() => x.sum({ axis: 0 })),
    sumAxis1: await time(() => x.sum({ axis: 1 })),
    uniform: await time(square),
    fused: await time(() => fused(x, y, z)),
    transposed: await time(() => xT.copy()),
    cumsum: await time(() => x.cumsum()),
    sort: await time(() => keys.sort()),
  };
}

async function smallWork(rng: ReturnType<typeof cu.random>): Promise<ArraySamples> {
  const [x, y] = [rng.uniform(smallLength, 'float32'), rng.uniform(smallLength, 'float32')];
  const b = rng.uniform(unknowns, 'float32', { low: -1, high: 1 });
  const step = gradientStep(b);
  const checkedSteps = 10;
  for (let i = 0; i < checkedSteps; i++) step.graph.launch();
  checkSteps(b.dataSync(), checkedSteps, step.x.dataSync());
  return {
    small: await time(() => x.add(y), smallRepeats),
    gradientStep: await time(() => void step.graph.launch(), gradientSteps),
  };
}

await context.run(async () => {
  const first = firstUses();
  const rng = cu.random(1);
  console.log(JSON.stringify({ ...first, ...(await smallWork(rng)), ...(await largeWork(rng)) }));
});
context.dispose();
