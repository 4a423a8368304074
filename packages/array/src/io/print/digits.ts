// Decimal digits of binary floats. JavaScript gives the shortest ones for float64 only, and rounds ties away from zero.

/** A binary float: its bits of precision, and the exponent of its least subnormal. */
export interface FloatFormat {
  readonly bits: number;
  readonly leastExponent: number;
}

/** The number `digits[0].digits[1]digits[2]... * 10 ** exponent`, whose digits do not end in a spare zero. */
export interface Decimal {
  readonly digits: string;
  readonly exponent: number;
}

/** The powers of ten between which the last digit may stand: at or under `coarsest`, at or over `finest`. */
export type Places = (exponent: number) => { readonly coarsest?: number; readonly finest: number };

/** The fewest digits that tell `magnitude` from its neighbours in `format`, as far as `places` allows. */
export function decimalOf(magnitude: number, format: FloatFormat, places: Places): Decimal {
  if (magnitude === 0) return { digits: '0', exponent: 0 };
  const { significand, power } = split(magnitude, format);
  // In quarters of the last bit: the value, and how far it is to halfway to each neighbour.
  const value = 4n * significand;
  const above = 2n;
  const below = significand === 1n << BigInt(format.bits - 1) && power > format.leastExponent ? 1n : 2n;
  // Halfway itself rounds to an even significand.
  const slack = significand % 2n === 0n ? 1n : 0n;

  const exponent = Number(magnitude.toExponential(30).split('e')[1]);
  const { coarsest = exponent, finest } = places(exponent);
  for (let place = Math.max(coarsest, finest); ; place--) {
    const scale = 2n ** atLeastZero(power - 2) * 10n ** atLeastZero(-place);
    const unit = 2n ** atLeastZero(2 - power) * 10n ** atLeastZero(place);
    const floor = (value * scale) / unit;
    const under = (value * scale) % unit;
    const over = unit - under;
    const floorFits = under < below * scale + slack;
    const ceilingFits = over < above * scale + slack;
    if (!floorFits && !ceilingFits && place > finest) continue;

    const ceilingIsNearer = over < under || (over === under && floor % 2n === 1n);
    const digits = String((floorFits === ceilingFits ? ceilingIsNearer : ceilingFits) ? floor + 1n : floor);
    return { digits: digits.replace(/(?<=.)0+$/, ''), exponent: place + digits.length - 1 };
  }
}

/** `magnitude` as `significand * 2 ** power`, where the power is that of its last bit in `format`. */
function split(magnitude: number, { bits, leastExponent }: FloatFormat): { significand: bigint; power: number } {
  const estimate = Math.floor(Math.log2(magnitude));
  const leading = 2 ** estimate > magnitude ? estimate - 1 : estimate;
  const power = Math.max(leading - bits + 1, leastExponent);
  return { significand: BigInt(magnitude / 2 ** power), power };
}

function atLeastZero(count: number): bigint {
  return BigInt(Math.max(count, 0));
}
