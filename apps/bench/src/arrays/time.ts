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
