// Sets of bytes that may have gaps, as strided views do.

/** For each way to move through a set of bytes, its length and how often it can be taken. */
export type Steps = readonly (readonly [step: number, count: number])[];

/** All the bytes from `start` to `end`, or else those that `steps` reach from `start`. */
export interface Extent {
  readonly start: number;
  readonly end: number;
  readonly steps?: Steps | undefined;
}

/** The search for a common byte is exponential at worst. After this many tries there is taken to be one. */
const maxTries = 2000;

/** Whether two extents share a byte. The columns of a table do not, though their ranges meet. */
export function extentsMeet(one: Extent, other: Extent): boolean {
  if (Math.max(one.start, other.start) >= Math.min(one.end, other.end)) return false;
  if (!one.steps && !other.steps) return true;
  // Counting up from the first byte of one and down from the last of the other, the two must cover the distance between.
  const counts = new Map<number, number>();
  for (const { start, end, steps = [[1, end - start - 1]] } of [one, other]) {
    for (const [step, count] of steps) counts.set(step, (counts.get(step) ?? 0) + count);
  }
  return canSum(
    [...counts].sort(([a], [b]) => b - a),
    other.end - 1 - one.start,
  );
}

/** Whether `total` is a sum of steps, the longest first, each taken at most its count of times. */
export function canSum(steps: Steps, total: number): boolean {
  let triesLeft = maxTries;
  const search = (index: number, left: number, reach: number): boolean => {
    const term = steps[index];
    if (!term) return left === 0;
    const [step, count] = term;
    const rest = reach - step * count;
    const most = Math.min(count, Math.floor(left / step));
    for (let taken = Math.max(0, Math.ceil((left - rest) / step)); taken <= most; taken++) {
      if (--triesLeft < 0 || search(index + 1, left - taken * step, rest)) return true;
    }
    return false;
  };
  return search(
    0,
    total,
    steps.reduce((reach, [step, count]) => reach + step * count, 0),
  );
}

/** An extent as runs without gaps, unless those are more than `maxCount`. */
export function runsOf({ start, end, steps }: Extent, maxCount: number): Extent[] | undefined {
  let [starts, length] = [[start], steps ? 1 : end - start];
  for (const [step, count] of steps?.toSorted(([a], [b]) => a - b) ?? []) {
    if (starts.length === 1 && step <= length) length += step * count;
    else if (starts.length * (count + 1) > maxCount) return undefined;
    else starts = starts.flatMap((first) => Array.from({ length: count + 1 }, (_, taken) => first + taken * step));
  }
  return starts.map((first) => ({ start: first, end: first + length }));
}
