// Runs one contender through a list of cases. A case that throws, crashes or hangs costs only its own figures.

import type { Contender } from '../common/figures.ts';
import { formatTime, median } from '../common/table.ts';
import { ContenderProcess } from './process.ts';
import { addSamples, crashed, type Job, type Report } from './protocol.ts';

function describe({ samples = {}, error }: Report): string {
  if (error !== undefined) return `failed: ${error}`;
  if (!samples.time) return 'not offered';
  const [time, firstCall] = [samples.time, samples.firstCall].map((times) => median(times as number[]));
  return `${formatTime(time)} µs, first call ${formatTime((firstCall as number) / 1000)} ms`;
}

/** Gives a contender's samples, and logs each case as it ends. If the process dies, a new one takes the other cases. */
export async function runCases(
  who: Contender,
  command: readonly string[],
  job: Job,
): Promise<Record<string, number[]>> {
  const results: Record<string, number[]> = {};
  const log = (report: Report): void => console.error(`${who}, ${report.name}: ${describe(report)}`);
  for (let { cases } = job; cases.length > 0; ) {
    let last: Report | undefined;
    const child = new ContenderProcess(command, { ...job, cases });
    for (let report = await child.nextReport(); report; report = await child.nextReport()) {
      last = report;
      cases = cases.filter(({ name }) => name !== last?.name);
      if (report.samples || report.error !== undefined) log(report);
      addSamples(results, report.name, report.samples);
    }
    if (!last) {
      if (cases === job.cases) throw new Error(`${who}'s process ended before its first case.`);
      console.error(`${who}'s process did not start again, so ${cases.length} cases are left out.`);
      break;
    }
    if (!last.samples && last.error === undefined) log({ ...last, error: crashed });
  }
  return results;
}
