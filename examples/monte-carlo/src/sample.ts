import * as cu from '@cu/array';
import type { Device } from '@cu/context';
import type { Option } from './option.ts';

/** The mean of some samples, and its standard error. */
export interface Estimate {
  readonly price: number;
  readonly error: number;
}

const batch = 2 ** 24;

/** Estimates the price from `paths` samples, which are independent of any other device's. */
export async function sample(option: Option, paths: number, device: Device): Promise<Estimate> {
  if (!(paths >= 1)) throw new RangeError(`An estimate needs at least one path, not ${paths}.`);
  const { spot, strike, years, rate, volatility } = option;
  const atExpiry = {
    mean: Math.log(spot) + (rate - volatility ** 2 / 2) * years,
    std: volatility * Math.sqrt(years),
  };
  const rng = cu.random(1, { substream: device.ordinal });

  using context = device.primaryContext();
  const [sum = 0, squares = 0] = await context.run(async () => {
    using totals = cu.zeros(2);
    for (let done = 0; done < paths; done += batch) {
      // The scope sums the payoffs and their squares in one pass, so the payoffs never reach memory.
      cu.scope(() => {
        const prices = rng.logNormal(Math.min(batch, paths - done), 'float64', atExpiry);
        const payoffs = prices.sub(strike).maximum(0);
        totals.add(cu.stack([payoffs.sum(), payoffs.square().sum()]), { out: totals });
      });
    }
    return await totals.data();
  });

  const discount = Math.exp(-rate * years);
  const mean = sum / paths;
  return { price: discount * mean, error: discount * Math.sqrt((squares / paths - mean ** 2) / paths) };
}

/** The estimate from several that had equally many samples. */
export function combine(parts: readonly Estimate[]): Estimate {
  return {
    price: parts.reduce((sum, { price }) => sum + price, 0) / parts.length,
    error: Math.hypot(...parts.map(({ error }) => error)) / parts.length,
  };
}
