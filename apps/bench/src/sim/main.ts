// Measures the simulator beside plain JavaScript loops that do the same work. It needs no GPU.
//
// Each measurement is a process of its own, in which the kernel and its loop take turns, and their results are compared. A time
// is the median of seven, after one to warm up. That of the larger size is a single sample, and so is rougher. The memory that
// the checks add is the difference in peak resident memory between a process with them and one without.

import { execFileSync } from 'node:child_process';
import { cpus } from 'node:os';
import { fileURLToPath } from 'node:url';
import { readCommandLine } from '@cu/command-line';
import { markdown, median, missed } from '../common/table.ts';
import type { KernelFigures } from './measure.ts';

readCommandLine(`Usage: npm run bench:sim

Times the simulator beside plain JavaScript loops.`);

const MAX_SHADOW_RATIO = 6;
const MAX_HALF_RATIO = 2;

/** The first is what the others are compared with. */
const floatTypes = ['f32', 'f16', 'bf16', 'f16x2'];

/** The larger size is ten times the work, as nearly as the tiles allow. */
const cases = [
  { name: 'saxpy', title: 'saxpy, 2^22', sizes: [2 ** 22, 10 * 2 ** 22], work: 10, limits: [20, 60] },
  { name: 'matmul', title: 'tiled product, 256²', sizes: [256, 560], work: (560 / 256) ** 3, limits: [40, 150] },
  { name: 'tileProduct', title: '`float16` tile product, 256³', sizes: [256, 512], work: 8, limits: [40, 150] },
] as const;

function measure<T>(...request: unknown[]): T {
  const script = fileURLToPath(new URL('sim-measure.js', import.meta.url));
  return JSON.parse(execFileSync(process.execPath, [script, JSON.stringify(request)], { encoding: 'utf8' }));
}

function printTable(header: string[], rows: string[][]): void {
  console.log(`\n${markdown(header, rows)}`);
}

function within(value: number, limit: number, digits = 1): string {
  return `${value.toFixed(digits)} (${limit})${missed(value <= limit)}`;
}

const mebibytes = (byteCount: number) => `${(byteCount / 2 ** 20).toFixed(1)} MiB`;
const times: string[][] = [];
const shadows: string[][] = [];
for (const { name, title, sizes, work, limits } of cases) {
  const [unchecked, checked] = [false, true].map((checks) => {
    const small = measure<KernelFigures>(name, sizes[0], checks, 7);
    const large = measure<KernelFigures>(name, sizes[1], checks, 1);
    times.push([
      `${title}, checks ${checks ? 'on' : 'off'}`,
      `${small.simulatedMs.toFixed(0)} ms`,
      `${small.loopMs.toFixed(1)} ms`,
      within(small.simulatedMs / small.loopMs, limits[checks ? 1 : 0]),
      `${(large.simulatedMs / small.simulatedMs).toFixed(1)} × for ${work.toFixed(1)} ×`,
    ]);
    return [small, large];
  }) as [KernelFigures[], KernelFigures[]];
  // The product's matrices are smaller than what the JavaScript compiler's own memory varies by.
  if (name !== 'saxpy') continue;
  for (const [index, { peakBytes, touchedBytes }] of checked.entries()) {
    const extraBytes = peakBytes - (unchecked[index] as KernelFigures).peakBytes;
    shadows.push([mebibytes(touchedBytes), mebibytes(extraBytes), within(extraBytes / touchedBytes, MAX_SHADOW_RATIO)]);
  }
}

const seriesMs = [false, true].map((checks) => measure<number[]>('series', 2 ** 19, checks, 7, floatTypes));
const halves = floatTypes.map((type, index) => [
  `\`${type}\``,
  ...seriesMs.flatMap((byType) => {
    const ms = byType[index] as number;
    return [`${ms.toFixed(0)} ms`, index === 0 ? '1' : within(ms / (byType[0] as number), MAX_HALF_RATIO)];
  }),
]);

const starts = Array.from({ length: 7 }, () => measure<Record<'startMs' | 'loadMs', number>>('start', 2e6));
const medianOf = (key: 'startMs' | 'loadMs') => median(starts.map((each) => each[key]));

console.log(`${cpus().length} cores of ${cpus()[0]?.model}, Node ${process.version}`);
printTable(['work', 'simulator', 'plain loop', 'ratio (limit)', 'time at a larger size'], times);
printTable(['series, 2^19, in', 'checks off', 'to `f32` (limit)', 'checks on', 'to `f32` (limit)'], halves);
printTable(['saxpy touches', 'checks add, at the peak', 'ratio (limit)'], shadows);
printTable(
  ['step', 'ms (limit)'],
  [
    ['from `simulator()` to a context', within(medianOf('startMs'), 150, 0)],
    ['loading 2 MB of PTX', within(medianOf('loadMs'), 1000, 0)],
  ],
);
