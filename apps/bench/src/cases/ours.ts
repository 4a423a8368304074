// Our side of a benchmark that is a list of cases. peers/cases.py has the peers'.

import * as cu from '@cu/array';
import { type Context, Device } from '@cu/context';
import { timeCalls, timeOnce } from '../arrays/time.ts';
import { arraysOf, type Case } from './case.ts';
import { checksums } from './checksum.ts';
import { f32, makeInput } from './input.ts';
import { addedPeakBytes } from './peak-memory.ts';
import type { Job, Report } from './protocol.ts';

const bytesOf = (arrays: readonly cu.NDArray[]): number => arrays.reduce((sum, array) => sum + array.byteLength, 0);

function dispose(arrays: readonly cu.NDArray[]): undefined {
  for (const array of arrays) array.dispose();
}

async function measureCase(context: Context, each: Case, job: Job): Promise<Report['samples']> {
  const inputs = each.makeInputs(job.scale);
  try {
    const call = () => arraysOf(each.run(...inputs));
    const callAndDispose = () => dispose(call());
    const first = timeOnce(context, call);
    const described = each.describeInputs(job.scale);
    const sums = checksums([...inputs.filter((_, i) => described[i]?.isWritten), ...first.result]);
    const neededBytes = bytesOf([...inputs, ...first.result]);
    dispose(first.result);

    // The wait is most of a short call's time, so a count that one such call suggests is corrected by a whole sample.
    const countFor = async (calls: number, samples: number): Promise<number> =>
      Math.ceil((1000 * job.sampleMs) / Math.min(...(await timeCalls(context, callAndDispose, calls, samples))));
    const guess = await countFor(1, 2);
    const count = guess > 200 ? await countFor(guess, 1) : guess;
    return {
      time: await timeCalls(context, callAndDispose, count, job.samples),
      firstCall: [first.microseconds],
      checksums: sums,
      peakBytes: [bytesOf(inputs) + addedPeakBytes(context, callAndDispose)],
      neededBytes: [neededBytes],
    };
  } finally {
    dispose(inputs);
  }
}

/** Measures the cases of the job in the process's last argument, and prints a report of each as it ends. */
export async function measureCases(cases: readonly Case[]): Promise<void> {
  const job: Job = JSON.parse(process.argv.at(-1) as string);
  const print = (report: Report): void => console.log(JSON.stringify(report));
  const context = Device.get(0).primaryContext();
  await context.run(async () => {
    // Every contender first runs this program, so that no case pays for starting the runtime and its compiler.
    cu.scope(() => makeInput(f32(1000), 0).mul(3).cos().sum().itemSync());
    for (const each of cases.filter(({ name }) => job.cases.some((wanted) => wanted.name === name))) {
      const { name } = each;
      print({ name });
      try {
        print({ name, samples: await measureCase(context, each, job) });
      } catch (error) {
        print({ name, error: String(error) });
        // After a fault this throws too, and the runner starts a new process for the other cases.
        context.synchronize();
      }
    }
  });
  context.dispose();
}
