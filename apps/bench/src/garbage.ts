// Measures what it costs never to dispose of anything: a loop that drops its results, beside one that disposes of them.
// A small result that is disposed is used again at once. One that is dropped costs an allocation and a free in the driver.

import { setTimeout as sleep } from 'node:timers/promises';
import * as cu from '@cu/array';
import { readCommandLine } from '@cu/command-line';
import { Device } from '@cu/context';
import { median } from './common/table.ts';

readCommandLine(`Usage: npm run bench:garbage

Times a loop that drops its arrays beside one that disposes of them.`);

const MiB = 2 ** 20;
const [stepCount, roundCount] = [2000, 5];
const context = Device.get(0).primaryContext();

type Step = (x: cu.NDArray) => unknown;
const dropping: Step = (x) => x.add(1);
const disposing: Step = (x) => x.add(1).dispose();

function heldMiB(): number {
  const { liveBytes, pooledBytes } = context.memory();
  return (liveBytes + pooledBytes) / MiB;
}

async function microsecondsOf(step: Step, x: cu.NDArray, awaits: boolean): Promise<number> {
  const startMs = performance.now();
  for (let i = 0; i < stepCount; i++) {
    step(x);
    if (awaits && i % 4 === 0) await context.done();
  }
  await context.done();
  return (1000 * (performance.now() - startMs)) / stepCount;
}

/** The pool never shrinks while the loop runs, so what it holds at the end is the peak. */
async function printRow(title: string, byteLength: number, awaits = false): Promise<void> {
  using x = cu.zeros(byteLength / 4, 'float32', { context });
  const times: [number[], number[]] = [[], []];
  for (let round = 0; round < roundCount; round++) {
    times[0].push(await microsecondsOf(disposing, x, awaits));
    times[1].push(await microsecondsOf(dropping, x, awaits));
  }
  const peakMiB = heldMiB();
  await sleep(3000);
  const [disposed, dropped] = times.map(median) as [number, number];
  const cells = [disposed.toFixed(1), dropped.toFixed(1), (dropped / disposed).toFixed(2), peakMiB, heldMiB()];
  console.log(`| ${title} | ${cells.map((cell) => (typeof cell === 'number' ? cell.toFixed(0) : cell)).join(' | ')} |`);
}

console.log(
  '| `x.add(1)` | disposed, µs | dropped, µs | ratio | peak, MiB | 3 s later, MiB |\n|---|---|---|---|---|---|',
);
await printRow('1 KiB', 1024);
await printRow('64 MiB', 64 * MiB);
await printRow('64 MiB, with an `await` every 4', 64 * MiB, true);
const heap = Array.from({ length: 5e6 }, (_, index) => ({ index }));
await printRow(`64 MiB, beside ${heap.length / 1e6} million objects on the heap`, 64 * MiB);
heap.length = 0;
