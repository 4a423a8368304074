// The items of an array as words of one width, by NumPy's default print options.

import { type DType, dtypes, floatFormats, isInteger } from '@cu/base';
import type { Item } from '../../core/dtype.ts';
import { type Decimal, decimalOf, type FloatFormat } from './digits.ts';

/** The most digits after the point. */
const precision = 8;

interface Float extends FloatFormat {
  /** From this magnitude on, where not all the digits before the point are sure, numbers get an exponent. */
  readonly large: number;
}

const largeMagnitudes = { float16: 1e3, bfloat16: 1e3, float32: 1e6, float64: 1e8 };

function floatOf(dtype: keyof typeof floatFormats): Float {
  const { fractionBits, bias } = floatFormats[dtype];
  return { bits: fractionBits + 1, leastExponent: 1 - bias - fractionBits, large: largeMagnitudes[dtype] };
}

/** A word for each item, such that they line up in columns. */
export function wordsOf(items: readonly Item<DType>[], dtype: DType, ndim: number): string[] {
  if (dtype === 'bool') return items.map((item) => (item ? 'True' : 'False').padStart(ndim === 0 ? 0 : 5));
  if (isInteger(dtype)) {
    const words = items.map(String);
    const width = widest(words);
    return words.map((word) => word.padStart(width));
  }
  const float = floatOf(dtypes[dtype].part);
  if (dtypes[dtype].kind === 'float') return floatWords(items as number[], float, '');

  const partOf = (part: 're' | 'im'): number[] => (items as Item<'complex128'>[]).map((item) => item[part]);
  const imaginary = floatWords(partOf('im'), float, '+');
  return floatWords(partOf('re'), float, '').map((real, i) => real + imaginary[i]?.replace(/ *$/, 'j$&'));
}

/** A finite number's text on each side of its point. */
type Sides = readonly [whole: string, fraction: string];

function floatWords(values: readonly number[], float: Float, plus: '' | '+'): string[] {
  const magnitudes = values.filter(Number.isFinite).map(Math.abs);
  const sides = (needsExponent(magnitudes, float) ? scientific : positional)(magnitudes, float);

  let next = 0;
  const signed = values.map((value): Sides | string => {
    const sign = value < 0 || Object.is(value, -0) ? '-' : plus;
    if (!Number.isFinite(value)) return sign + (Number.isNaN(value) ? 'nan' : 'inf');
    const [whole, fraction] = sides[next++] as Sides;
    return [sign + whole, fraction];
  });
  const right = widest(sides.map(([, fraction]) => fraction));
  const width = signed.reduce(
    (most, text) => Math.max(most, typeof text === 'string' ? text.length : text[0].length + 1 + right),
    0,
  );
  return signed.map((text) =>
    (typeof text === 'string' ? text : `${text[0]}.${text[1].padEnd(right)}`).padStart(width),
  );
}

function needsExponent(magnitudes: readonly number[], float: Float): boolean {
  const most = magnitudes.reduce((a, b) => Math.max(a, b), 0);
  const least = magnitudes.reduce((a, b) => (b === 0 ? a : Math.min(a, b)), Number.POSITIVE_INFINITY);
  return most >= float.large || least < rounded(1e-4, float) || rounded(most / least, float) > 1000;
}

/** NumPy compares in the array's own type, in which 1 / 0.001 may be exactly 1000. */
function rounded(value: number, { bits }: Float): number {
  if (bits === floatFormats.float64.fractionBits + 1 || value === 0) return value;
  const unit = 2 ** (Math.floor(Math.log2(value)) - bits + 1);
  return Math.round(value / unit) * unit;
}

function positional(magnitudes: readonly number[], float: Float): Sides[] {
  return magnitudes.map((magnitude) => {
    const { digits, exponent } = decimalOf(magnitude, float, (first) => ({
      coarsest: Math.min(first, 0),
      finest: -precision,
    }));
    if (exponent < 0) return ['0', '0'.repeat(-exponent - 1) + digits];
    return [digits.slice(0, exponent + 1).padEnd(exponent + 1, '0'), digits.slice(exponent + 1)];
  });
}

/** Every number gets as many digits as the one that needs most, and true ones rather than zeros. */
function scientific(magnitudes: readonly number[], float: Float): Sides[] {
  const decimals = (fewest: number, most: number): Decimal[] =>
    magnitudes.map((magnitude) =>
      decimalOf(magnitude, float, (first) => ({ coarsest: first - fewest, finest: first - most })),
    );
  const shortest = decimals(0, precision);
  const count = widest(shortest.map(({ digits }) => digits)) - 1;
  const exponentWidth = shortest.some(({ exponent }) => Math.abs(exponent) >= 100) ? 3 : 2;
  return decimals(count, count).map(({ digits, exponent }) => {
    const power = (exponent < 0 ? '-' : '+') + String(Math.abs(exponent)).padStart(exponentWidth, '0');
    return [digits.slice(0, 1), `${digits.slice(1).padEnd(count, '0')}e${power}`];
  });
}

function widest(words: readonly string[]): number {
  return words.reduce((width, word) => Math.max(width, word.length), 0);
}
