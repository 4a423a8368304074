// Importing this makes a primary context current on this thread, for good: that of the device in CUDA_DEVICE, or else of
// the first device that works.

import './context.ts';
import { CudaError, cudaError, singleton } from '@cu/base';
import { Device } from './context/device.ts';
import { stack } from './context/stack.ts';
import type { Context } from './context.ts';
import { shareOf } from './ownership/holder.ts';

function namedContext(setting: string): Context {
  if (/^\d+$/.test(setting)) return Device.get(Number(setting)).primaryContext();
  throw cudaError(
    'CU_INVALID_ARGUMENT',
    `CUDA_DEVICE is ${JSON.stringify(setting)}, which is not a device's number.`,
    'Set it to 0 for the first device, or unset it to take the first that works.',
  );
}

function firstWorkingContext(): Context {
  const failures: CudaError[] = [];
  for (const device of Device.all()) {
    try {
      return device.primaryContext();
    } catch (error) {
      if (!(error instanceof CudaError)) throw error;
      failures.push(error);
    }
  }
  const reasons = failures.map(({ message }, ordinal) => `Device ${ordinal}: ${message}`);
  throw cudaError(failures[0]?.code ?? 'CUDA_ERROR_NO_DEVICE', 'No device could make a context.', ...reasons);
}

/** The context that the import made current. It is borrowed: disposing of it does nothing. */
export const context: Context = singleton('autoinit', () => {
  const setting = process.env.CUDA_DEVICE?.trim();
  const state = shareOf(setting ? namedContext(setting) : firstWorkingContext()).context;
  stack.push(state, { isPermanent: true });
  return state.borrowed;
});

/** Its device. */
export const device: Device = context.device;
