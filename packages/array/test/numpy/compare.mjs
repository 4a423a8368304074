// How a result differs from the recorded one. A NaN's sign and payload, which vary with the processor, never count.

import { createHash } from 'node:crypto';

const float32 = { bits: 24, leastExponent: -149 };
const float64 = { bits: 53, leastExponent: -1074 };
const floats = {
  float16: { bits: 11, leastExponent: -24, isHalf: true },
  bfloat16: { bits: 8, leastExponent: -133, isHalf: true },
  float32,
  float64,
  complex64: { ...float32, isComplex: true },
  complex128: { ...float64, isComplex: true },
};

/** What is wrong with `actual`, or nothing. `dataOf` is the recording's. */
export function differenceOf(actual, expected, dataOf) {
  if (expected.text) return actual === expected.text ? undefined : `\n${actual}\ninstead of\n${expected.text}`;
  if (expected.parts) {
    if (String(Object.keys(actual).sort()) !== String(Object.keys(expected.parts).sort())) return 'other parts';
    const differences = Object.entries(expected.parts).map(([key, part]) => [
      key,
      differenceOf(actual[key], part, dataOf),
    ]);
    return differences.find(([, difference]) => difference)?.join(': ');
  }
  const [type, expectedType] = [actual, expected].map(({ dtype, shape }) => `${dtype} [${shape}]`);
  if (type !== expectedType) return `${type} instead of ${expectedType}`;

  const data = actual.dataSync();
  if (expected.sha256) {
    return createHash('sha256').update(data).digest('hex') === expected.sha256 ? undefined : 'other values';
  }
  const format = floats[expected.dtype];
  const [got, want] = [data, dataOf(expected)].map((values) => numbersOf(values, format));
  const wrong = [...want.keys()].filter((i) =>
    format ? !isClose(got, want, i, format, expected) : got[i] !== want[i],
  );
  if (wrong.length === 0) return undefined;
  const place = (i) => (format?.isComplex ? `[${i >> 1}].${i % 2 ? 'im' : 're'}` : `[${i}]`);
  const examples = wrong.slice(0, 3).map((i) => `${place(i)} is ${show(got[i])}, not ${show(want[i])}`);
  return `${wrong.length} of ${want.length} differ by over ${expected.ulps ?? 0} ulps: ${examples.join('; ')}`;
}

function isClose(got, want, i, { bits, leastExponent, isComplex }, { ulps = 0, anyZero = false }) {
  if (Object.is(got[i], want[i])) return true;
  if (got[i] === want[i]) return anyZero;
  if (ulps === 0 || !Number.isFinite(want[i])) return false;
  const other = isComplex && Number.isFinite(want[i ^ 1]) ? want[i ^ 1] : 0;
  const leading = Math.floor(Math.log2(Math.max(Math.abs(want[i]), Math.abs(other))));
  return Math.abs(got[i] - want[i]) <= ulps * 2 ** Math.max(leading - bits + 1, leastExponent);
}

function numbersOf(data, format) {
  if (!format?.isHalf) return data;
  const one = 1 << (format.bits - 1);
  return Array.from(data, (half) => {
    const [exponent, fraction] = [Math.floor((half & 0x7fff) / one), half % one];
    const sign = half & 0x8000 ? -1 : 1;
    if (exponent === 0x8000 / one - 1) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
    return sign * (exponent ? (one + fraction) * 2 ** (exponent - 1) : fraction) * 2 ** format.leastExponent;
  });
}

const show = (value) => (Object.is(value, -0) ? '-0' : String(value));
