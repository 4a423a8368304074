/** A European call: the right to buy at `strike` after `years` what costs `spot` now. */
export interface Option {
  readonly spot: number;
  readonly strike: number;
  readonly years: number;
  /** Of interest, a year. */
  readonly rate: number;
  readonly volatility: number;
}

/** Its exact price, by the formula of Black and Scholes. */
export function exactPrice({ spot, strike, years, rate, volatility }: Option): number {
  const spread = volatility * Math.sqrt(years);
  const d = (Math.log(spot / strike) + rate * years) / spread + spread / 2;
  return spot * normalCdf(d) - strike * Math.exp(-rate * years) * normalCdf(d - spread);
}

// JavaScript has no erf. This is the density times x + x^3/3 + x^5/(3*5) + ..., for x within 8 of 0.
function normalCdf(x: number): number {
  if (Math.abs(x) > 8) return x > 0 ? 1 : 0;
  let sum = 0;
  for (let term = x, odd = 3; Math.abs(term) > 1e-17; term *= (x * x) / odd, odd += 2) sum += term;
  return 0.5 + (sum * Math.exp((-x * x) / 2)) / Math.sqrt(2 * Math.PI);
}
