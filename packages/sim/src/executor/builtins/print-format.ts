// C's printf. The driver formats on the host, so these are the rules of the C library, as on Linux. A string here has
// one character for each byte.

import { exact } from '../numbers/exact.ts';
import { doubleOf } from '../numbers/scratch.ts';

/** The arguments of one call, which are taken in order. */
interface PrintArguments {
  /** The bits of the next one. */
  next(byteCount: 4 | 8): bigint;
  /** The C string at an address, up to `maxBytes` of it. */
  stringAt(address: bigint, maxBytes: number): string;
}

/** What stands between the `%` and the letter. */
interface Conversion {
  readonly flags: string;
  readonly precision: number | undefined;
  readonly size: string;
}

/** A converted argument. Zeros that pad it go after the prefix; without a prefix, spaces pad it. */
interface Field {
  readonly prefix?: string;
  readonly text: string;
}

type Converter = (conversion: Conversion, args: PrintArguments) => Field;

const SPECIFICATION = /%([-+ #0']*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t|L|)([\s\S]?)/g;
/** The device takes no argument for these, so the host formats that one and all later ones from the wrong bytes. */
const UNKNOWN_TO_DEVICE = /hh|[zjtL']|\.\*/;
const MAX_ARGUMENTS = 32;
/** Keeps a wild width or precision from filling the host's memory. */
const MAX_FIELD_LENGTH = 1 << 16;
const INTEGER_BITS: Record<string, number> = { hh: 8, h: 16, '': 32 };

function signOf(isNegative: boolean, flags: string): string {
  return isNegative ? '-' : ([...'+ '].find((flag) => flags.includes(flag)) ?? '');
}

function integer(radix: number, isSigned = false): Converter {
  return ({ flags, precision, size }, args) => {
    const bits = INTEGER_BITS[size] ?? 64;
    const value = (isSigned ? BigInt.asIntN : BigInt.asUintN)(bits, args.next(bits === 64 ? 8 : 4));
    let digits = (value === 0n ? '' : (value < 0n ? -value : value).toString(radix)).padStart(precision ?? 1, '0');
    if (flags.includes('#') && radix === 8 && !digits.startsWith('0')) digits = `0${digits}`;
    const mark = flags.includes('#') && radix === 16 && value !== 0n ? '0x' : '';
    const prefix = isSigned ? signOf(value < 0n, flags) : mark;
    return precision === undefined ? { prefix, text: digits } : { text: prefix + digits };
  };
}

function divideToEven(dividend: bigint, divisor: bigint): bigint {
  const [quotient, twiceRest] = [dividend / divisor, 2n * (dividend % divisor)];
  return twiceRest > divisor || (twiceRest === divisor && quotient % 2n === 1n) ? quotient + 1n : quotient;
}

/** The digits of `magnitude * 10 ** places`. JavaScript's own methods round ties up, and stop at 100 digits. */
function scaledDigits(magnitude: number, places: number): string {
  const [significand, exponent] = exact(magnitude);
  const power = (base: bigint, count: number) => base ** BigInt(Math.max(count, 0));
  const dividend = significand * power(2n, exponent) * power(10n, places);
  return `${divideToEven(dividend, power(2n, -exponent) * power(10n, -places))}`;
}

function withPoint(digits: string, places: number, keepsPoint: boolean): string {
  const padded = digits.padStart(places + 1, '0');
  const point = padded.length - places;
  return padded.slice(0, point) + (places > 0 || keepsPoint ? '.' : '') + padded.slice(point);
}

/** Writes a finite magnitude. `isAlternate` is the flag `#`. */
type Notation = (magnitude: number, precision: number | undefined, isAlternate: boolean) => string;

const fixed: Notation = (magnitude, places = 6, isAlternate) =>
  withPoint(scaledDigits(magnitude, places), places, isAlternate);

const scientific: Notation = (magnitude, places = 6, isAlternate) => {
  let exponent = Number(magnitude.toExponential(30).split('e')[1]);
  if (scaledDigits(magnitude, places - exponent).length > places + 1) exponent++;
  const digits = withPoint(scaledDigits(magnitude, places - exponent), places, isAlternate);
  return `${digits}e${exponent < 0 ? '-' : '+'}${`${Math.abs(exponent)}`.padStart(2, '0')}`;
};

const general: Notation = (magnitude, precision = 6, isAlternate) => {
  const places = Math.max(precision, 1) - 1;
  const long = scientific(magnitude, places, isAlternate);
  const exponent = Number(long.split('e')[1]);
  const text = exponent < -4 || exponent > places ? long : fixed(magnitude, places - exponent, isAlternate);
  return isAlternate || !text.includes('.') ? text : text.replace(/\.?0*(?=e|$)/, '');
};

const hexadecimal: Notation = (magnitude, precision, isAlternate) => {
  const [significand, exponent] = exact(magnitude);
  const places = precision ?? significand.toString(16).padStart(14, '0').slice(1).replace(/0+$/, '').length;
  const digits = divideToEven(significand << BigInt(4 * places), 1n << 52n).toString(16);
  const power = magnitude === 0 ? 0 : exponent + 52;
  return `${withPoint(digits, places, isAlternate)}p${power < 0 ? '' : '+'}${power}`;
};

function float(notation: Notation, mark = ''): Converter {
  return ({ flags, precision }, args) => {
    const bits = args.next(8);
    const magnitude = Math.abs(doubleOf(Number(bits & 0xffffffffn), Number(bits >> 32n)));
    const sign = signOf(bits >> 63n === 1n, flags);
    if (!Number.isFinite(magnitude)) return { text: sign + (Number.isNaN(magnitude) ? 'nan' : 'inf') };
    return { prefix: sign + mark, text: notation(magnitude, precision, flags.includes('#')) };
  };
}

function upperCase(converter: Converter): Converter {
  return (conversion, args) => {
    const { prefix, text } = converter(conversion, args);
    return { prefix: prefix?.toUpperCase(), text: text.toUpperCase() };
  };
}

const CONVERTERS: Record<string, Converter> = {
  d: integer(10, true),
  i: integer(10, true),
  u: integer(10),
  o: integer(8),
  x: integer(16),
  X: upperCase(integer(16)),
  f: float(fixed),
  F: upperCase(float(fixed)),
  e: float(scientific),
  E: upperCase(float(scientific)),
  g: float(general),
  G: upperCase(float(general)),
  a: float(hexadecimal, '0x'),
  A: upperCase(float(hexadecimal, '0x')),
  c: (_, args) => ({ text: String.fromCharCode(Number(args.next(4) & 0xffn)) }),
  s: ({ precision = Infinity }, args) => {
    const address = args.next(8);
    return { text: address === 0n ? (precision < 6 ? '' : '(null)') : args.stringAt(address, precision) };
  },
  p: (_, args) => {
    const address = args.next(8);
    return address === 0n ? { text: '(nil)' } : { prefix: '0x', text: address.toString(16) };
  },
};

/** The outcome of one call. */
interface Printed {
  readonly text: string;
  readonly argumentCount: number;
  /** Says what in the format would make a GPU print garbage, if anything would. `text` is then what C would print. */
  readonly flaw: string | undefined;
}

/** Formats one call. A specification that C does not have is printed as it is. */
export function formatPrint(format: string, args: PrintArguments): Printed {
  let argumentCount = 0;
  let flaw: string | undefined;
  const amountOf = (digits: string): number => {
    if (digits === '*') argumentCount++;
    const amount = Number(digits === '*' ? BigInt.asIntN(32, args.next(4)) : digits);
    return Math.max(-MAX_FIELD_LENGTH, Math.min(amount, MAX_FIELD_LENGTH));
  };
  const convert = (
    whole: string,
    flags: string,
    wide: string,
    fine: string | undefined,
    size: string,
    letter: string,
  ) => {
    if (letter === '%') return '%';
    const converter = CONVERTERS[letter];
    if (!converter) return whole;
    if (UNKNOWN_TO_DEVICE.test(whole)) flaw ??= `the conversion ${whole}`;
    const width = amountOf(wide);
    const precision = fine === undefined ? -1 : amountOf(fine);
    argumentCount++;
    const { prefix, text } = converter({ flags, precision: precision < 0 ? undefined : precision, size }, args);
    if (width < 0 || flags.includes('-')) return `${prefix ?? ''}${text}`.padEnd(Math.abs(width));
    if (prefix !== undefined && flags.includes('0')) return prefix + text.padStart(width - prefix.length, '0');
    return `${prefix ?? ''}${text}`.padStart(width);
  };
  const text = format.replace(SPECIFICATION, convert);
  if (argumentCount > MAX_ARGUMENTS) flaw ??= `${argumentCount} arguments`;
  return { text, argumentCount, flaw };
}
