// Runs one contender through a list of cases. A case that throws, crashes or hangs costs only its own figures.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Contender } from '../common/figures.ts';
import { formatTime, median } from '../common/table.ts';
import { type Job, keyOf, type Quantity, type Report } from './protocol.ts';

/** A process that prints no report for this long is ended. */
const patienceMs = 90_000;

async function* reportsOf([command = '', ...args]: readonly string[], job: Job): AsyncGenerator<Report> {
  const child = spawn(command, [...args, JSON.stringify(job)], { stdio: ['ignore', 'pipe', 'inherit'] });
  await once(child, 'spawn');
  const lines = createInterface(child.stdout);
  const watchdog = setTimeout(() => {
    child.kill('SIGKILL');
    // The process's own children may keep the pipe open.
    lines.close();
  }, patienceMs);
  for await (const line of lines) {
    watchdog.refresh();
    if (line.startsWith('{"name"')) yield JSON.parse(line);
    else console.error(line);
  }
  clearTimeout(watchdog);
}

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
    for await (const report of reportsOf(command, { ...job, cases })) {
      last = report;
      cases = cases.filter(({ name }) => name !== report.name);
      if (report.samples || report.error !== undefined) log(report);
      for (const [quantity, values] of Object.entries(report.samples ?? {})) {
        results[keyOf(report.name, quantity as Quantity)] = values.map((value) => value ?? Number.NaN);
      }
    }
    if (!last) {
      if (cases === job.cases) throw new Error(`${who}'s process ended before its first case.`);
      console.error(`${who}'s process did not start again, so ${cases.length} cases are left out.`);
      break;
    }
    if (!last.samples && last.error === undefined) log({ ...last, error: 'The process crashed or hung.' });
  }
  return results;
}
