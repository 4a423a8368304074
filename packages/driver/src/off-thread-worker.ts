import { parentPort } from 'node:worker_threads';
import type { CudaError } from '@cu/base';
import { libcuda } from './choice.ts';
import type { Method } from './libcuda/binding.ts';
import { countCall, type OffThreadAnswer, type OffThreadCall } from './libcuda/off-thread.ts';

const cu = libcuda();

function answer({ context, name, args }: OffThreadCall): OffThreadAnswer {
  try {
    cu.cuCtxPushCurrent(context);
    try {
      return { value: (cu[name] as Method)(...args) };
    } finally {
      cu.cuCtxPopCurrent();
    }
  } catch (error) {
    const { code, message } = error as CudaError;
    return { code, message };
  } finally {
    countCall(context, -1);
  }
}

parentPort?.on('message', (call: OffThreadCall) => parentPort?.postMessage(answer(call)));
