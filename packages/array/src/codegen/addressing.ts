// Index arithmetic: from a position, counted in C order, to the offset of that element in each of several strided arrays.

import { type DType, dtypes } from '@cu/base';
import type { ParamType, Value } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import type { Extent } from '@cu/module/internal';
import { collapse, type Layout, sizeOf } from '../core/layout.ts';

/** Positions and offsets below this are computed in 32 bits. It leaves room for a last block to overshoot. */
export const narrowLimit = 2 ** 31 - 2 ** 20;

/** Whether a position in `shape`, or an offset by any of the strides, needs 64 bits. */
export function needsWide(shape: readonly number[], stridesOfEach: readonly (readonly number[])[]): boolean {
  if (sizeOf(shape) >= narrowLimit) return true;
  for (const strides of stridesOfEach) {
    let reach = 0;
    for (let axis = 0; axis < shape.length; axis++)
      reach += Math.abs(strides[axis] as number) * (shape[axis] as number);
    if (reach >= narrowLimit) return true;
  }
  return false;
}

/** The type of a position among `count`. */
export function positionType(count: number): 'uint32' | 'uint64' {
  return count < narrowLimit ? 'uint32' : 'uint64';
}

/** The arguments by which `divide` divides by `divisor`, which is at least 1: it, a multiplier and a shift. */
export function divisorArguments(divisor: number, isWide: boolean): (number | bigint)[] {
  let shift = 0;
  while (2 ** shift < divisor) shift++;
  const excess = 2 ** shift - divisor;
  // Below 2^21 the dividend is exact in a double, and the quotient is far enough from the next integer.
  if (!isWide && excess < 2 ** 21) return [divisor, Math.floor((excess * 2 ** 32) / divisor) + 1, shift];
  const multiplier = (BigInt(excess) << (isWide ? 64n : 32n)) / BigInt(divisor) + 1n;
  return isWide ? [BigInt(divisor), multiplier, shift] : [divisor, Number(multiplier), shift];
}

/** The parameters that take `divisorArguments`. */
export function divisorParams(isWide: boolean): ParamType[] {
  return isWide ? ['uint64', 'uint64', 'uint32'] : ['uint32', 'uint32', 'uint32'];
}

/** The quotient and remainder of an unsigned value whose top bit is clear, by Granlund and Montgomery's method. */
export function divide(value: AnyValue, divisor: readonly AnyValue[]): [quotient: AnyValue, remainder: AnyValue] {
  const [length, multiplier, shift] = divisor as [AnyValue, AnyValue, Value<'uint32'>];
  const quotient: AnyValue = value.mulHigh(multiplier).add(value).shr(shift);
  return [quotient, value.sub(quotient.mul(length))];
}

/**
 * The index arithmetic of a loop over arrays of one shape, best given after `collapse`. A kernel takes `params`, is launched with `args`
 * for them, and calls `offsets`. It then serves every addressing with the same `key`.
 */
export class Addressing {
  readonly #shape: readonly number[];
  readonly #stridesOfEach: readonly (readonly number[])[];
  /** Whether it computes in 64 bits. */
  readonly isWide: boolean;

  /** Strides are in elements, and may be zero or negative. No axis may be empty. */
  constructor(
    shape: readonly number[],
    stridesOfEach: readonly (readonly number[])[],
    isWide = needsWide(shape, stridesOfEach),
  ) {
    this.#shape = shape.length > 0 ? shape : [1];
    this.#stridesOfEach = shape.length > 0 ? stridesOfEach : stridesOfEach.map(() => [0]);
    this.isWide = isWide;
  }

  /** The addressing of one array, with its axes collapsed. */
  static of(x: Omit<Layout, 'offset'>, isWide?: boolean): Addressing {
    const { shape, strides } = collapse(x.shape, [x.strides]);
    return new Addressing(shape, strides, isWide);
  }

  /** All that its code depends on. */
  get key(): string {
    return `${this.#shape.length}x${this.#stridesOfEach.length}${this.isWide ? 'w' : ''}`;
  }

  /** The type of a position. */
  get indexType(): 'uint32' | 'uint64' {
    return this.isWide ? 'uint64' : 'uint32';
  }

  /** The type of an offset. */
  get offsetType(): 'int32' | 'int64' {
    return this.isWide ? 'int64' : 'int32';
  }

  /** A divisor for each axis but the first, and then the strides of each array. */
  get params(): ParamType[] {
    const divisors = this.#shape.slice(1).flatMap(() => divisorParams(this.isWide));
    return [...divisors, ...this.#stridesOfEach.flat().map(() => this.offsetType)];
  }

  /** The arguments for `params`. */
  get args(): (number | bigint)[] {
    const args: (number | bigint)[] = [];
    for (let axis = 1; axis < this.#shape.length; axis++) {
      args.push(...divisorArguments(this.#shape[axis] as number, this.isWide));
    }
    for (const strides of this.#stridesOfEach) {
      for (const stride of strides) args.push(this.isWide ? BigInt(stride) : stride);
    }
    return args;
  }

  /** In a kernel, with the traced `params`: the index along each axis of the position `index`. */
  coordinates(params: readonly unknown[], index: AnyValue): AnyValue[] {
    const coordinates: AnyValue[] = [];
    let rest: AnyValue = index.type === this.indexType ? index : index.to(this.indexType);
    for (let axis = this.#shape.length - 1; axis > 0; axis--) {
      [rest, coordinates[axis]] = divide(rest, params.slice(3 * axis - 3, 3 * axis) as AnyValue[]);
    }
    coordinates[0] = rest;
    return coordinates.map((coordinate) => coordinate.to(this.offsetType));
  }

  /** In a kernel, with the traced `params`: the strides of each array. */
  strides(params: readonly unknown[]): AnyValue[][] {
    const rank = this.#shape.length;
    const first = 3 * (rank - 1);
    return this.#stridesOfEach.map((_, i) => params.slice(first + i * rank, first + (i + 1) * rank) as AnyValue[]);
  }

  /** In a kernel, with the traced `params`: how many elements past its first each array has the position `index`. */
  offsets(params: readonly unknown[], index: AnyValue): AnyValue[] {
    const coordinates = this.coordinates(params, index);
    return this.strides(params).map((strides) => offsetAt(coordinates, strides));
  }
}

/** The sum of each coordinate times its stride. */
export function offsetAt([first, ...others]: readonly AnyValue[], strides: readonly AnyValue[]): AnyValue {
  return others.reduce(
    (sum, coordinate, axis) => coordinate.mulAdd(strides[axis + 1] as AnyValue, sum),
    (first as AnyValue).mul(strides[0] as AnyValue),
  );
}

/** The size of a launch. */
export interface LaunchSize {
  readonly grid: Extent;
  readonly block: Extent;
  readonly sharedBytes?: number;
}

/** How many elements one aligned load can take from the start of `x`, and from any sum of `steps` past it. */
export function widestAccess(
  { misalignment, dtype }: { readonly misalignment: number; readonly dtype: DType },
  steps: readonly number[],
): number {
  const { bytes } = dtypes[dtype];
  const starts = [misalignment / bytes, ...steps];
  let width = 16 / bytes;
  while (width > 1 && starts.some((start) => start % width !== 0)) width /= 2;
  return width;
}
