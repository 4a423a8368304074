import { workload } from './figures.ts';

/** The microseconds that `work` takes for each of its `count` operations, after one run to warm up. */
export async function measure(work: () => unknown, count = 1, samples = workload.samples): Promise<number[]> {
  await work();
  const times: number[] = [];
  while (times.length < samples) {
    const start = performance.now();
    await work();
    times.push(((performance.now() - start) * 1000) / count);
  }
  return times;
}
