// The failures that the simulator is told to make.

import { CudaError } from '@cu/driver';
import type { Simulator } from '@cu/sim';
import type { Dice } from './dice.ts';

/** The calls that need something of the system. Those that only give something back have no cause to fail. */
const fallible = [
  'cuCtxCreate',
  'cuDevicePrimaryCtxRetain',
  'cuMemPoolCreate',
  'cuMemAlloc',
  'cuMemAllocFromPoolAsync',
  'cuMemHostRegister',
  'cuStreamCreate',
  'cuEventCreate',
  'cuEventRecord',
  'cuStreamWaitEvent',
  'cuModuleLoadData',
  'cuModuleGetFunction',
  'cuLaunchKernel',
  'cuMemcpyHtoDAsync',
  'cuMemcpyDtoHAsync',
  'cuMemcpyDtoDAsync',
  'cuMemsetD32Async',
  'cuStreamBeginCapture',
  'cuGraphInstantiateWithFlags',
  'cuGraphLaunch',
] as const;

const codes = ['CUDA_ERROR_OUT_OF_MEMORY', 'CUDA_ERROR_OPERATING_SYSTEM'] as const;

/** Makes a coming call fail, fills the first device, or undoes all that. */
export function inject(machine: Simulator, dice: Dice): void {
  if (dice.oneIn(12)) machine.restore();
  else if (dice.oneIn(24)) machine.occupyMemory({ leaveBytes: dice.below(1 << 20) });
  else machine.fail(dice.pick(fallible), { code: dice.pick(codes), nth: 1 + dice.below(4), times: 1 + dice.below(3) });
}

/** Whether `inject` can be the cause of an error. */
export function isInjected(error: unknown): boolean {
  return error instanceof CudaError && codes.some((code) => code === error.code);
}
