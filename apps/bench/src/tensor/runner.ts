// Measures all contenders on one case before the next case, so that the card's clock and heat are the same for them.

import { addSamples } from '../cases/protocol.ts';
import type { Contender } from '../common/figures.ts';
import { formatTime, median, type Results } from '../common/table.ts';
import type { Action, Reply, TensorJob } from './protocol.ts';
import type { Server } from './server.ts';

/** What the table says besides times. */
export interface Remark {
  readonly name: string;
  readonly who: Contender;
  readonly error?: string | undefined;
  readonly note?: string | undefined;
}

/** What a run gives. */
export interface Outcome {
  readonly results: Results;
  readonly remarks: readonly Remark[];
}

/** Bounds the time to capture a graph of very short calls. */
const maxCalls = 100;

/** One contender on one case. After its first error it is asked nothing more. */
class Entry {
  readonly name: string;
  readonly who: Contender;
  readonly server: Server;
  readonly times: number[] = [];
  /** How many batches a sample has. */
  batches = 1;
  error: string | undefined;
  note: string | undefined;

  constructor(name: string, who: Contender, server: Server) {
    this.name = name;
    this.who = who;
    this.server = server;
  }

  async ask(action: Action): Promise<Reply['samples']> {
    if (this.error !== undefined) return undefined;
    const { samples, error, note } = await this.server.ask({ name: this.name, who: this.who, ...action });
    this.error = error;
    this.note ??= note;
    if (error !== undefined) console.error(`${this.who}, ${this.name}: failed: ${error}`);
    return samples;
  }

  /** The microseconds of a call, or NaN after an error. */
  async time(calls: number): Promise<number> {
    return (await this.ask({ action: 'time', calls, batches: this.batches }))?.time?.[0] ?? Number.NaN;
  }
}

/** The servers work side by side here, where nothing is timed, and most of the work is compiling. */
async function prepare(entries: readonly Entry[]): Promise<void> {
  // Triton's kernels are being compiled by other processes meanwhile.
  const inOrder = entries.toSorted((a, b) => Number(a.who === 'Triton') - Number(b.who === 'Triton'));
  await Promise.all(
    [...new Set(entries.map(({ server }) => server))].map(async (server) => {
      for (const entry of inOrder) if (entry.server === server) await entry.ask({ action: 'prepare' });
    }),
  );
}

/** Sets each entry's `batches`, and returns how many calls a batch has, which is the same for all. */
async function calibrate(entries: readonly Entry[], { scale, batchMs, sampleMs }: TensorJob): Promise<number> {
  // A scaled run is for the simulator, whose events do not tell how long it takes.
  if (scale < 1) return 2;
  let microseconds = Number.NaN;
  for (const entry of entries) microseconds ||= await entry.time(1);
  const calls = Math.min(maxCalls, Math.ceil((1000 * batchMs) / microseconds));
  for (const entry of entries) entry.batches = Math.ceil((1000 * sampleMs) / (calls * (await entry.time(calls))));
  return calls;
}

async function measureCase(entries: readonly Entry[], job: TensorJob, rounds: number, results: Results): Promise<void> {
  const calls = await calibrate(entries, job);
  for (let round = 0; round < rounds; round++) {
    // The clock sags under load, so each round starts with another contender.
    const first = round % entries.length;
    for (const entry of [...entries.slice(first), ...entries.slice(0, first)])
      entry.times.push(await entry.time(calls));
  }
  for (const entry of entries) {
    const values = await entry.ask({ action: 'check', calls });
    results[entry.who] ??= {};
    if (values) addSamples(results[entry.who] ?? {}, entry.name, { ...values, time: entry.times });
  }
  const times = entries.map(
    ({ who, times, error }) => `${who} ${error ? 'failed' : `${formatTime(median(times))} µs`}`,
  );
  console.error(`${entries[0]?.name}: ${times.join(', ')}`);
}

/** Measures the job's cases, and logs each as it ends. `serverOf` says who does a contender's case at an index. */
export async function runInTurns(
  job: TensorJob,
  rounds: number,
  serverOf: (who: Contender, index: number) => Server,
): Promise<Outcome> {
  const cases = job.cases.map(({ name, contenders }, i) =>
    contenders.map((who) => new Entry(name, who, serverOf(who, i))),
  );
  const entries = cases.flat();
  const results: Results = {};
  try {
    const start = performance.now();
    await prepare(entries);
    console.error(`Starting and compiling took ${((performance.now() - start) / 1000).toFixed(1)} s.`);
    for (const each of cases) await measureCase(each, job, rounds, results);
  } finally {
    for (const { server } of entries) server.stop();
  }
  return { results, remarks: entries };
}
