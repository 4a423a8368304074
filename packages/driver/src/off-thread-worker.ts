import { parentPort } from 'node:worker_threads';
import { libcuda } from './choice.ts';
import type { CudaError } from './error.ts';
import type { Method } from './libcuda/binding.ts';
import type { OffThreadAnswer, OffThreadCall } from './libcuda/off-thread.ts';

const cu = libcuda();

function answer({ context, name, args }: OffThreadCall): OffThreadAnswer {
  try {
    cu.cuCtxSetCurrent(context);
    return { value: (cu[name] as Method)(...args) };
  } catch (error) {
    const { code, message } = error as CudaError;
    return { code, message };
  }
}

parentPort?.on('message', (call: OffThreadCall) => parentPort?.postMessage(answer(call)));
