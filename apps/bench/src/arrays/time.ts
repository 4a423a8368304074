import type { Context } from '@cu/context';
import { measure } from '../common/measure.ts';

/** The microseconds of each of `count` calls, with a result that is dropped at once, and one wait at the end. */
export function timeCalls(
  context: Context,
  work: () => Disposable | undefined,
  count: number,
  samples: number,
): Promise<number[]> {
  const sample = (): void => {
    for (let i = 0; i < count; i++) work()?.[Symbol.dispose]();
    context.synchronize();
  };
  return measure(sample, count, samples);
}

/** The microseconds of one call and its wait, with no warm-up, and what it returned. */
export function timeOnce<T>(context: Context, work: () => T): { microseconds: number; result: T } {
  context.synchronize();
  const start = performance.now();
  const result = work();
  context.synchronize();
  return { microseconds: 1000 * (performance.now() - start), result };
}
