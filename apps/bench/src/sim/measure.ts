// One measurement of the simulator, in a process of its own. It prints its figures as JSON.

import { readFileSync } from 'node:fs';
import { Device } from '@cu/context';
import { setBackend } from '@cu/driver';
import { simulator } from '@cu/sim';
import { median } from '../common/table.ts';
import { kernelPath, series, workloads } from './workloads.ts';

/** The medians of a workload's samples, and the most memory that its process had. */
export interface KernelFigures {
  readonly simulatedMs: number;
  readonly loopMs: number;
  readonly peakBytes: number;
  readonly touchedBytes: number;
}

function elapsedMs(work: () => void): number {
  const start = performance.now();
  work();
  return performance.now() - start;
}

function measureKernel(name: keyof typeof workloads, size: number, checks: boolean, samples: number): KernelFigures {
  setBackend(simulator({ checks }));
  const context = Device.get(0).primaryContext();
  return context.activate(() => {
    const { launch, loop, verify, touchedBytes } = workloads[name](size);
    const simulate = () => {
      launch();
      context.synchronize();
    };
    context.synchronize();
    const pairs = Array.from({ length: samples + 1 }, () => [elapsedMs(simulate), elapsedMs(loop)] as const).slice(1);
    const peakBytes = process.resourceUsage().maxRSS * 1024;
    verify();
    const [simulatedMs, loopMs] = [median(pairs.map(([ms]) => ms)), median(pairs.map(([, ms]) => ms))];
    return { simulatedMs, loopMs, peakBytes, touchedBytes };
  });
}

/** The median time of the series in each of these types, which take turns. */
function measureSeries(size: number, checks: boolean, samples: number, types: string[]): number[] {
  setBackend(simulator({ checks }));
  const context = Device.get(0).primaryContext();
  return context.activate(() => {
    const works = types.map((type) => series(type, size));
    const simulate = (launch: () => void) => () => {
      launch();
      context.synchronize();
    };
    context.synchronize();
    const rounds = Array.from({ length: samples + 1 }, () => works.map(({ launch }) => elapsedMs(simulate(launch))));
    return works.map(({ loop, verify }, index) => {
      loop();
      verify();
      return median(rounds.slice(1).map((round) => round[index] as number));
    });
  });
}

/** From nothing to a context, and then a module of this size, made of renamed copies of a kernel. */
function measureStart(ptxBytes: number): { startMs: number; loadMs: number } {
  const start = performance.now();
  const cu = simulator();
  cu.cuInit(0);
  cu.cuCtxCreate(0, cu.cuDeviceGet(0));
  const startMs = performance.now() - start;

  const [header, kernel] = readFileSync(kernelPath('matmul.ptx'), 'utf8').split(/(?=\.visible)/) as [string, string];
  const copy = (_: unknown, index: number) => kernel.replaceAll('matmul', `matmul${index}`);
  const image = Buffer.from(header + Array.from({ length: Math.ceil(ptxBytes / kernel.length) }, copy).join(''));
  return { startMs, loadMs: elapsedMs(() => cu.cuModuleGetFunction(cu.cuModuleLoadData(image), 'matmul0')) };
}

function measure(): unknown {
  const [name, size, checks, samples, types] = JSON.parse(process.argv[2] as string);
  if (name === 'start') return measureStart(size);
  return name === 'series' ? measureSeries(size, checks, samples, types) : measureKernel(name, size, checks, samples);
}

console.log(JSON.stringify(measure()));
