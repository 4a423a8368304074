// Holds the profile's times of a few kernels to Nsight Compute's, and measures what a launch costs the host with and without it.

import { execFileSync } from 'node:child_process';
import * as cu from '@cu/array';
import { readCommandLine, wholeNumber } from '@cu/command-line';
import { Device, profile } from '@cu/context';
import { Module } from '@cu/module';
import { toolkitProgram } from './gpu.ts';

const usage = `Usage: npm run bench:profile -- [--length ELEMENTS]

Holds the profile's times to Nsight Compute's, on arrays of that length (2^24) and more. It needs a GPU.`;

const { values: options } = readCommandLine(usage, {
  options: {
    /** The elements of the smaller arrays, whose addition is the shortest kernel that is checked. */
    length: { type: 'string', default: String(2 ** 24) },
    /** Only runs the kernels. This is how ncu runs the script. */
    'under-ncu': { type: 'boolean' },
  },
});
const length = wholeNumber('length', options.length, 256, usage);

const repeatCount = 7;
const [minCheckedUs, tolerance] = [50, 0.1];
const metric = 'gpu__time_duration.sum';

const median = (values: readonly number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] as number;

const context = Device.get(0).primaryContext();
context.push();

const small = () => cu.ones(length, 'float32');
const [x, y, out] = [small(), small(), small()];
const [large, largeOut] = [cu.ones([length / 256, 1024], 'float32'), cu.ones([length / 256, 1024], 'float32')];
const steps = [
  () => x.add(y, { out }),
  () => large.exp({ out: largeOut }),
  () => large.sum().dispose(),
  () => large.max({ axis: 1 }).dispose(),
  () => large.cumsum({ axis: 1 }).dispose(),
];

/** Repeats each step, with the stream idle before each repeat or with work queued behind work. */
function runSteps({ isIdle }: { isIdle: boolean }): void {
  for (const step of steps) {
    for (let repeat = 0; repeat < repeatCount; repeat++) {
      if (isIdle) context.synchronize();
      step();
    }
  }
  context.synchronize();
}

/** Each kernel that the steps launch, in order, with its time in microseconds. */
async function profiledKernels(how: { isIdle: boolean }): Promise<{ name: string; site: string; us: number }[]> {
  const { operations } = await profile(() => runSteps(how));
  return operations
    .filter(({ kind }) => kind === 'kernel')
    .map(({ name, site = '', durationMs }) => ({ name, site, us: 1000 * durationMs }));
}

/** The same kernels' times in microseconds, from another run of this script. */
function timesFromNcu(): number[] {
  const controls = ['--clock-control', 'none', '--cache-control', 'none', '--profile-from-start', 'off'];
  const format = ['--metrics', metric, '--csv', '--print-units', 'base'];
  const program = [process.execPath, ...process.argv.slice(1), '--under-ncu'];
  const output = execFileSync(toolkitProgram('ncu'), [...controls, ...format, ...program], {
    encoding: 'utf8',
    env: { ...process.env, LC_ALL: 'C' },
  });
  const rows = output.matchAll(new RegExp(`"${metric}","n\\w*","([\\d,.]+)"`, 'g'));
  const times = Array.from(rows, ([, ns = '']) => Number(ns.replaceAll(',', '')) / 1000);
  if (times.length === 0) throw new Error(`ncu timed no kernel:\n${output}`);
  return times;
}

/** The host's microseconds for a launch of an empty kernel, in rounds that are too short to fill the driver's queue. */
function launchCostUs(roundCount: number): number {
  using module = Module.fromPtx('.version 7.0\n.target sm_52\n.address_size 64\n.visible .entry empty() { ret; }\n');
  const [kernel, size, launchCount] = [module.kernel('empty'), { grid: 1, block: 1 }, 100];
  const rounds = Array.from({ length: roundCount }, () => {
    context.synchronize();
    const startedAtMs = performance.now();
    for (let index = 0; index < launchCount; index++) kernel.launch(size);
    return (1000 * (performance.now() - startedAtMs)) / launchCount;
  });
  return median(rounds);
}

async function compare(): Promise<void> {
  const beforeUs = launchCostUs(200);
  const onUs = (await profile(() => launchCostUs(20))).result;
  const afterUs = launchCostUs(200);
  const costs = [
    `${beforeUs.toFixed(2)} µs before any profile`,
    `${onUs.toFixed(2)} in one`,
    `${afterUs.toFixed(2)} after`,
  ];
  console.log(`${context.device.name}. A launch costs the host ${costs.join(', ')}.`);

  const [idle, busy] = [await profiledKernels({ isIdle: true }), await profiledKernels({ isIdle: false })];
  const kernels = [...new Map(idle.map((kernel) => [kernel.site + kernel.name, kernel])).values()];
  const medianFor = ({ name, site }: (typeof idle)[number], times: readonly number[]): number =>
    median(times.filter((_, index) => idle[index]?.name === name && idle[index].site === site));
  const ours = [idle, busy].map((run) => run.map(({ us }) => us));
  let theirs: number[] = [];
  try {
    theirs = timesFromNcu();
    if (theirs.length !== idle.length)
      throw new Error(`ncu saw ${theirs.length} kernels, and the profile ${idle.length}.`);
  } finally {
    console.log(
      `\n${'µs, median'.padEnd(28)}${['ncu', 'idle stream', 'busy stream'].map((text) => text.padStart(18)).join('')}`,
    );
    for (const kernel of kernels) {
      const ncuUs = medianFor(kernel, theirs) ?? Number.NaN;
      const cells = ours.map((times) => {
        const us = medianFor(kernel, times);
        const error = us / ncuUs - 1;
        if (ncuUs > minCheckedUs && Math.abs(error) > tolerance) process.exitCode = 1;
        return `${us.toFixed(1)} (${error > 0 ? '+' : ''}${(100 * error).toFixed(1)}%)`;
      });
      console.log(kernel.name.padEnd(28) + [ncuUs.toFixed(1), ...cells].map((cell) => cell.padStart(18)).join(''));
    }
  }
  console.log(
    `${process.exitCode ? 'Not all' : 'All'} kernels over ${minCheckedUs} µs are within ${100 * tolerance}% of ncu.`,
  );
}

try {
  // This compiles the kernels, and brings the clocks up.
  runSteps({ isIdle: false });
  if (options['under-ncu']) {
    context.startProfiler();
    runSteps({ isIdle: true });
    context.stopProfiler();
  } else await compare();
} finally {
  context.pop();
}
