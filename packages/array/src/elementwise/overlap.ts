// Whether arrays have memory in common.

import { type Extent, type Gaps, holdKey, type Region } from '@cu/context/internal';
import { dtypes } from '../dtype.ts';
import { broadcastStrides, extentOf, mayOverlap, type Shape } from '../layout.ts';
import type { NDArray } from '../ndarray.ts';

/** The search for a common byte is exponential at worst. After this many steps there is taken to be one. */
const maxSteps = 2000;

/** For each way to move through an array's bytes, its length and how often it can be taken. */
type Steps = readonly (readonly [step: number, count: number])[];

/** Whether two arrays share a byte. The columns of a table do not, though their ranges of addresses meet. */
export function overlaps(a: NDArray, b: NDArray): boolean {
  if (!mayOverlap(a, b)) return false;
  const first = a.pointer + extentOf(a)[0] * dtypes[a.dtype].bytes;
  const last = b.pointer + extentOf(b)[1] * dtypes[b.dtype].bytes - 1;
  return canMeet([...stepsOf(a), ...stepsOf(b)], last - first);
}

/** The bytes of `x`, as taints know them. */
export function regionOf(x: NDArray): Region {
  const { start, end, byteLength, isContiguous } = x.form;
  const isDense = isContiguous || (byteLength === end - start && !overlapsItself(x));
  return { allocation: x[holdKey].share, start, end, gaps: isDense ? undefined : new Strided(stepsOf(x)) };
}

class Strided implements Gaps {
  readonly steps: Steps;

  constructor(steps: Steps) {
    this.steps = steps;
  }

  get key(): string {
    return this.steps.join(' ');
  }

  meets(own: Extent, other: Extent): boolean {
    const theirs = (other.gaps as Strided | undefined)?.steps ?? [[1, other.end - other.start - 1]];
    return canMeet([...this.steps, ...theirs], other.end - 1 - own.start);
  }
}

function stepsOf({ shape, strides, dtype }: NDArray): Steps {
  const { bytes } = dtypes[dtype];
  const axes = shape.map((length, axis) => [Math.abs(strides[axis] as number) * bytes, length - 1] as const);
  return [[1, bytes - 1] as const, ...axes].filter(([step, count]) => step > 0 && count > 0);
}

/** Counting up from the first byte of one array and down from the last of another, the steps must cover the distance. */
function canMeet(steps: Steps, distance: number): boolean {
  const counts = new Map<number, number>();
  for (const [step, count] of steps) counts.set(step, (counts.get(step) ?? 0) + count);
  return canSum(
    [...counts].sort(([one], [other]) => other - one),
    distance,
  );
}

/** Whether two positions of `x` are one element in memory. */
export function overlapsItself({ shape, strides, size }: NDArray): boolean {
  if (size === 0 || isNested(shape, strides)) return false;
  const axes = shape
    .map((length, axis) => [Math.abs(strides[axis] as number), length - 1] as const)
    .filter(([, count]) => count > 0)
    .sort(([one], [other]) => other - one);
  if (axes.some(([step]) => step === 0)) return true;
  // Take the first axis on which the two positions differ: one or more steps along it are undone by the later axes,
  // each of which may go either way. Starting those from their far ends makes all the counts positive.
  return axes.some(([step, count], index) => {
    const later = axes.slice(index + 1);
    const reach = later.reduce((sum, [each, most]) => sum + each * most, 0);
    return canSum([[step, count - 1], ...later.map(([each, most]) => [each, 2 * most] as const)], reach - step);
  });
}

/** Whether each stride is longer than all the shorter ones can reach, as in every slice and transpose. */
function isNested(shape: Shape, strides: readonly number[]): boolean {
  for (let axis = 0; axis < shape.length; axis++) {
    if (shape[axis] === 1) continue;
    const step = Math.abs(strides[axis] as number);
    let reach = 0;
    for (let other = 0; other < shape.length; other++) {
      const otherStep = Math.abs(strides[other] as number);
      if (other !== axis && otherStep <= step) reach += otherStep * ((shape[other] as number) - 1);
    }
    if (step <= reach) return false;
  }
  return true;
}

/** Whether `total` is a sum of steps, the longest first, each taken at most its count of times. */
function canSum(terms: Steps, total: number): boolean {
  let stepsLeft = maxSteps;
  const search = (index: number, left: number, reach: number): boolean => {
    const term = terms[index];
    if (!term) return left === 0;
    const [step, count] = term;
    const rest = reach - step * count;
    const most = Math.min(count, Math.floor(left / step));
    for (let taken = Math.max(0, Math.ceil((left - rest) / step)); taken <= most; taken++) {
      if (--stepsLeft < 0 || search(index + 1, left - taken * step, rest)) return true;
    }
    return false;
  };
  return search(
    0,
    total,
    terms.reduce((reach, [step, count]) => reach + step * count, 0),
  );
}

/** Whether writing `output` could change an element of `input` that belongs to another position. */
export function clobbers(output: NDArray, input: NDArray): boolean {
  return output !== input && mayOverlap(output, input) && !coincide(output, input) && overlaps(output, input);
}

/** Whether `input`, broadcast to the shape of `output`, is in the same bytes at every position. */
function coincide(output: NDArray, input: NDArray): boolean {
  if (output.pointer !== input.pointer || dtypes[output.dtype].bytes !== dtypes[input.dtype].bytes) return false;
  const { shape, strides } = output;
  return broadcastStrides(input, shape).every((stride, axis) => shape[axis] === 1 || stride === strides[axis]);
}
