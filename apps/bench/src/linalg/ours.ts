// Products and transforms through the public API. Prints each figure's samples as JSON.

import { ok } from 'node:assert';
import { setTimeout } from 'node:timers/promises';
import * as cu from '@cu/array';
import { Device } from '@cu/context';
import { type Engine, type FftOptions, fft, ifft, irfft, matmul, rfft } from '@cu/linalg';
import { timeCalls } from '../arrays/time.ts';
import { type linalgFigures, linalgWorkload, type TransformCase } from './figures.ts';

const { side, fftLength, transforms, repeats, restMs, samples } = linalgWorkload;
const context = Device.get(0).primaryContext();
const library = { engine: 'library' } as const;

async function time(work: () => Disposable, count: number): Promise<number[]> {
  const times: number[] = [];
  while (times.length < samples) {
    await setTimeout(restMs);
    times.push(...(await timeCalls(context, work, count, 1)));
  }
  return times;
}

const onHost = (x: cu.NDArray): Float64Array => x.astype('float64').dataSync();

/** Checks some elements of a product against sums on the host. */
function checkProduct(name: string, a: cu.NDArray, b: cu.NDArray, c: cu.NDArray, tolerance: number): void {
  for (let row = side - 1; row >= 0; row -= 257) {
    const column = (row * 3) % side;
    const [left, right] = [onHost(a.slice(row)), onHost(b.slice([], column))];
    const expected = left.reduce((sum, term, i) => sum + term * (right[i] as number), 0);
    const [actual = Number.NaN] = onHost(c.slice(row, column));
    ok(Math.abs(actual - expected) <= tolerance * Math.sqrt(side), `${name} differs from the host's result.`);
  }
}

/** Checks one frequency against the definition. */
function checkTransform(x: cu.NDArray<'complex64'>, spectrum: cu.NDArray<'complex64'>): void {
  const [data, frequency] = [x.dataSync(), 1_234_567];
  let { re, im } = spectrum.slice(frequency).itemSync();
  for (let i = 0; i < fftLength; i++) {
    const angle = (-2 * Math.PI * ((i * frequency) % fftLength)) / fftLength;
    const [cos, sin, p, q] = [Math.cos(angle), Math.sin(angle), data[2 * i] as number, data[2 * i + 1] as number];
    re -= p * cos - q * sin;
    im -= p * sin + q * cos;
  }
  ok(Math.hypot(re, im) <= 1e-5 * Math.sqrt(fftLength), "fft differs from the host's result.");
}

type Transform = (x: cu.NDArray, options: FftOptions) => cu.NDArray;
const calls = { fft, ifft, rfft, irfft } as Record<TransformCase['call'], Transform>;

/** Times a transform on our own kernels, and checks it against cuFFT's. */
async function timeOwnTransform({ call, shape, dtype, axes }: TransformCase): Promise<number[]> {
  using x = cu.scope(() => {
    const rng = cu.random(2);
    const part = () => rng.uniform(shape, 'float32', { low: -1, high: 1 });
    return (dtype === 'float32' ? part() : cu.complex(part(), part())).astype(dtype);
  });
  const on = (engine: Engine) => calls[call](x, { axis: axes, engine });
  const times = await time(() => on('kernels'), repeats.fft);
  cu.scope(() => {
    const largest = (y: cu.NDArray) => onHost(y.abs().max())[0] as number;
    const expected = on('library');
    ok(largest(on('kernels').sub(expected)) <= 1e-5 * largest(expected), `${call} of ${shape} differs from cuFFT's.`);
  });
  return times;
}

await context.run(async () => {
  const rng = cu.random(1);
  const uniform = (shape: cu.Shape) => rng.uniform(shape, 'float32', { low: -1, high: 1 });
  const [a, b] = [uniform([side, side]), uniform([side, side])];
  const [halfA, halfB] = [a.astype('float16'), b.astype('float16')];
  const x = cu.complex(uniform([fftLength]), uniform([fftLength]));
  const work = {
    fft: () => fft(x, library),
    float16: () => matmul(halfA, halfB, library),
    float32: () => matmul(a, b, library),
    ownFloat32: () => matmul(a, b, { engine: 'kernels' }),
  };

  const own = {} as Record<keyof typeof transforms, number[]>;
  for (const key of Object.keys(transforms) as (keyof typeof transforms)[])
    own[key] = await timeOwnTransform(transforms[key]);
  const results: Record<keyof typeof linalgFigures, number[]> = {
    ...own,
    fft: await time(work.fft, repeats.fft),
    float16: await time(work.float16, repeats.float16),
    float32: await time(work.float32, repeats.float32),
    ownFloat32: await time(work.ownFloat32, repeats.float32),
  };
  cu.scope(() => {
    checkTransform(x, work.fft());
    checkProduct('float16', halfA, halfB, work.float16(), 1e-3);
    // TF32 would be off by about 1e-4.
    checkProduct('float32', a, b, work.float32(), 1e-5);
    checkProduct('ownFloat32', a, b, work.ownFloat32(), 1e-5);
  });
  console.log(JSON.stringify(results));
});
context.dispose();
