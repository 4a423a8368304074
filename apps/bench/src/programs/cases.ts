// Whole programs, as people write them. peers/programs.py has the same expressions under the same names.

import * as cu from '@cu/array';
import { type Body, type Case, defineCase } from '../cases/case.ts';
import { bf16, c64, f16, f32, f64, type Input, indices, u8, written } from '../cases/input.ts';

type Floats = cu.NDArray<'float32'>;

function program<const Inputs extends readonly Input[]>(
  name: string,
  inputs: Inputs,
  body: Body<Inputs>,
  tolerance?: number,
): Case {
  return defineCase(name, inputs, (...arrays) => cu.scope(() => body(...arrays)), tolerance);
}

const rows = { axis: -1, keepDims: true } as const;

/** The tolerance of a program with a comparison that rounding may settle either way, for a few elements. */
const withCloseCalls = 1e-2;

/** The three slices of an axis that a stencil reads. */
const [before, inner, after] = [[0, -2], [1, -1], [2]] as const;

function softmax<F extends cu.FloatType>(x: cu.NDArray<F>): cu.NDArray<F> {
  const powers = x.sub(x.max(rows)).exp();
  return powers.div(powers.sum(rows));
}

function logSumExp(x: Floats): Floats {
  const most = x.max(rows);
  return x.sub(most).exp().sum(rows).log().add(most);
}

const silu = <F extends cu.FloatType>(x: cu.NDArray<F>): cu.NDArray<F> => x.div(x.neg().exp().add(1));

const normalCdf = (x: Floats): Floats => x.add(x.mul(x).mul(x).mul(0.044715)).mul(0.7978846).tanh().add(1).mul(0.5);

const networks = [
  program('softmax', [f32([16384, 4096], -4, 4)], softmax),

  program('layer norm', [f32([16384, 4096]), f32(4096), f32(4096)], (x, gain, bias) => {
    const centred = x.sub(x.mean(rows));
    return centred.div(centred.square().mean(rows).add(1e-5).sqrt()).mul(gain).add(bias);
  }),

  program('SwiGLU', [bf16([16384, 4096], -4, 4), bf16([16384, 4096])], (a, b) => silu(a).mul(b)),

  program('mean squared error', [f32(2 ** 26), f32(2 ** 26)], (x, y) => x.sub(y).square().mean()),

  program('rotary embedding', [bf16([8, 2047, 32, 128]), bf16([2047, 1, 128]), bf16([2047, 1, 128])], (x, cos, sin) => {
    const half = (x.shape.at(-1) as number) / 2;
    const rotated = cu.concatenate([x.slice('...', [half]).neg(), x.slice('...', [0, half])], { axis: -1 });
    return x.mul(cos).add(rotated.mul(sin));
  }),

  program('embedding and RMS norm', [f16([50257, 768]), indices([32, 2047], 50257), f16(768)], (table, ids, gain) => {
    const x = table.take(ids, { axis: 0 }).astype('float32');
    return x.div(x.square().mean(rows).add(1e-6).sqrt()).astype('float16').mul(gain);
  }),

  program('cross-entropy', [f32([2048, 50257], -4, 4), indices([2048, 1], 50257)], (logits, labels) =>
    logSumExp(logits).sub(logits.takeAlongAxis(labels)).mean(),
  ),

  program('causal attention weights', [f16([48, 1023, 1023], -8, 8)], (scores) => {
    const positions = cu.arange(scores.shape.at(-1) as number, 'int32');
    return softmax(cu.where(positions.slice([], null).ge(positions), scores.mul(0.125), -Infinity));
  }),

  program(
    'group norm and SiLU',
    [f32([24, 32, 10, 60, 60]), f32([32, 10, 1, 1]), f32([32, 10, 1, 1])],
    (x, gain, bias) => {
      const group = { axis: [2, 3, 4], keepDims: true };
      return silu(x.sub(x.mean(group)).div(x.var(group).add(1e-5).sqrt()).mul(gain).add(bias));
    },
  ),

  program('layer norm backward', [f32([32771, 1000]), f32([32771, 1000]), f32(1000)], (dy, normed, gain) => {
    const scaled = dy.mul(gain);
    const dx = scaled.sub(scaled.mean(rows)).sub(normed.mul(scaled.mul(normed).mean(rows)));
    return [dx, dy.mul(normed).sum({ axis: 0 }), dy.sum({ axis: 0 })];
  }),

  program('quantise rows to int8', [f16([11008, 4096])], (weights) => {
    const step = weights.abs().max(rows).div(127);
    return [weights.div(step).round().clip(-127, 127).astype('int8'), step];
  }),
];

const weightCount = 25_557_032;

const optimisers = [
  program(
    'Adam',
    [
      written(f32(weightCount, -0.01, 0.01)),
      written(f32(weightCount)),
      written(f32(weightCount, 0, 1)),
      f32(weightCount),
    ],
    (weights, m, v, gradient) => {
      m.assign(m.mul(0.9).add(gradient.mul(0.1)));
      v.assign(v.mul(0.999).add(gradient.square().mul(0.001)));
      weights.sub(m.mul(0.001).div(v.sqrt().add(1e-8)), { out: weights });
    },
  ),

  program(
    'clipped momentum',
    [written(f32([4099, 8191])), written(f32([4099, 8191])), f32([4099, 8191])],
    (weights, velocity, gradient) => {
      const norm = gradient.square().sum().sqrt();
      velocity.assign(velocity.mul(0.9).add(gradient.mul(norm.rdiv(1000).clip(null, 1))));
      weights.sub(velocity.mul(0.1), { out: weights });
      return norm;
    },
  ),
];

const physics = [
  program('five-point stencil', [f32([8192, 8192])], (u) =>
    u
      .slice(before, inner)
      .add(u.slice(after, inner))
      .add(u.slice(inner, before))
      .add(u.slice(inner, after))
      .sub(u.slice(inner, inner).mul(4)),
  ),

  program('n-body forces', [f32([8192, 3]), f32(8192, 0.5, 1)], (positions, masses) => {
    const apart = positions.slice(null).sub(positions.slice([], null));
    const squared = apart.square().sum(rows).add(0.01);
    return apart.mul(masses.slice([], null)).div(squared.mul(squared.sqrt())).sum({ axis: 1 });
  }),

  program(
    'bouncing particles',
    [written(f32([8_000_009, 3])), written(f32([8_000_009, 3])), f32(3)],
    (x, v, gravity) => {
      const next = v.add(gravity.mul(0.01));
      x.add(next.mul(0.01), { out: x });
      v.assign(cu.where(x.abs().gt(1), next.mul(-0.9), next));
      return v.square().sum().mul(0.5);
    },
    withCloseCalls,
  ),

  program('game of life', [u8([8191, 12289], 0, 2)], (board) => {
    const shifts = [before, inner, after];
    const count = shifts.flatMap((i) => shifts.map((j) => board.slice(i, j))).reduce((sum, cells) => sum.add(cells));
    const survives = count.eq(4).logicalAnd(board.slice(inner, inner).eq(1));
    return count.eq(3).logicalOr(survives).astype('uint8');
  }),

  program('30 operations on 256 elements', [f32(256), f32(256)], (start, force) => {
    let x = start;
    for (let step = 0; step < 10; step++) x = x.mul(0.9).add(force).tanh();
    return x;
  }),
];

const statistics = [
  program(
    'nearest centre',
    [f32([2 ** 20, 16]), f32([64, 16])],
    (points, centres) => points.slice([], null).sub(centres).square().sum({ axis: -1 }).argmin({ axis: 1 }),
    withCloseCalls,
  ),

  program('standardise columns', [f32([2 ** 20, 64], 0, 10)], (x) =>
    x.sub(x.mean({ axis: 0 })).div(x.std({ axis: 0 })),
  ),

  program('skewness and kurtosis', [f32([13, 4_000_037], 0, 2)], (logs) => {
    const x = logs.exp();
    const z = x.sub(x.mean(rows)).div(x.std(rows));
    return [z.pow(3).mean({ axis: 1 }), z.pow(4).mean({ axis: 1 }).sub(3)];
  }),

  program('correlation of rows', [f32([1_000_003, 37]), f32([1_000_003, 37])], (x, y) => {
    const [a, b] = [x.sub(x.mean(rows)), y.sub(y.mean(rows))];
    const spread = a.square().sum(rows).mul(b.square().sum(rows));
    return a.mul(b).sum(rows).div(spread.sqrt());
  }),

  program('Gaussian mixture', [f32([5_000_011, 1], -3, 3), f32(7, -2, 2), f32(7, 0.5, 1.5)], (x, means, widths) => {
    const logDensities = x.sub(means).div(widths).square().mul(-0.5).sub(widths.log());
    const total = logSumExp(logDensities);
    return [logDensities.sub(total).exp(), total.mean()];
  }),

  program('Sinkhorn step', [f32([6007, 5003], 0, 4)], (cost) => {
    const kernel = cost.neg().exp();
    const byRows = kernel.div(kernel.sum(rows));
    return byRows.div(byRows.sum({ axis: 0 }));
  }),
];

const optionCount = 20_000_003;

const finance = [
  program(
    'Black-Scholes',
    [f32(optionCount, 50, 150), f32(optionCount, 50, 150), f32(optionCount, 0.25, 5)],
    (spot, strike, years) => {
      const [rate, volatility] = [0.02, 0.3];
      const spread = years.sqrt().mul(volatility);
      const drift = years.mul(rate + volatility ** 2 / 2);
      const d1 = spot.div(strike).log().add(drift).div(spread);
      const discounted = strike.mul(years.mul(-rate).exp());
      const call = spot.mul(normalCdf(d1)).sub(discounted.mul(normalCdf(d1.sub(spread))));
      return [call, call.sub(spot).add(discounted)];
    },
  ),

  program('Sharpe ratios', [f64([2521, 10007], 90, 110)], (prices) => {
    const returns = prices
      .slice([1])
      .div(prices.slice([0, -1]))
      .sub(1);
    const volatility = returns.std({ axis: 0 });
    return [returns.mean({ axis: 0 }).div(volatility).mul(Math.sqrt(252)), volatility, returns.min({ axis: 0 })];
  }),
];

const signals = [
  program('grey and gamma', [u8([4, 2160, 3840, 3]), f32(3, 0.1, 0.33)], (frames, weights) => {
    const grey = frames.astype('float32').div(255).mul(weights).sum({ axis: -1 });
    return grey.pow(0.4545).mul(255).round().astype('uint8');
  }),

  program('Sobel edges', [u8([6151, 8209])], (image) => {
    const x = image.astype('float32');
    const down = x.slice(before).add(x.slice(inner).mul(2)).add(x.slice(after));
    const across = x.slice([], before).add(x.slice([], inner).mul(2)).add(x.slice([], after));
    const [dx, dy] = [down.slice([], after).sub(down.slice([], before)), across.slice(after).sub(across.slice(before))];
    return dx.square().add(dy.square()).sqrt();
  }),

  program('bias, ReLU and max pool', [f16([96, 64, 112, 112]), f16([64, 1, 1])], (x, bias) => {
    const [batch = 0, channels = 0, height = 0, width = 0] = x.shape;
    const windows = x
      .add(bias)
      .clip(0, null)
      .reshape([batch, channels, height / 2, 2, width / 2, 2]);
    return windows.max({ axis: [3, 5] });
  }),

  program('FIR filter', [f32([64, 480_001]), f32(9)], (signal, taps) => {
    const length = (signal.shape[1] as number) - taps.size + 1;
    const terms = Array.from({ length: taps.size }, (_, i) => signal.slice([], [i, i + length]).mul(taps.slice(i)));
    return terms.reduce((sum, term) => sum.add(term));
  }),

  program('spectrogram in decibels', [c64([60001, 513])], (spectra) => {
    const decibels = spectra.abs().square().add(1e-10).log10().mul(10);
    return decibels.sub(decibels.max()).clip(-80, null);
  }),
];

/** Every program. Its `run` is one scope. */
export const programs: readonly Case[] = [
  ...networks,
  ...optimisers,
  ...physics,
  ...statistics,
  ...finance,
  ...signals,
];
