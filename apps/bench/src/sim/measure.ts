// One measurement of the simulator, in a process of its own. It prints its figures as JSON.

import { readFileSync } from 'node:fs';
import { Device } from '@cu/context';
import { setBackend } from '@cu/driver';
import { simulator } from '@cu/sim';
import { median } from '../common/table.ts';
import { kernelPath, workloads } from './workloads.ts';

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

const [name, size, checks, samples] = JSON.parse(process.argv[2] as string);
console.log(JSON.stringify(name === 'start' ? measureStart(size) : measureKernel(name, size, checks, samples)));
