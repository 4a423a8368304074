import { parentPort } from 'node:worker_threads';
import { libcuda } from './choice.ts';
import type { CudaError } from './error.ts';
import type { Method } from './libcuda/binding.ts';
import { countCall, type OffThreadAnswer, type OffThreadCall } from './libcuda/off-thread.ts';
import { overrideVariable } from './library-paths.ts';

const cu = libcuda();

function methodsOf(library: OffThreadCall['library']): object | null {
  if (!library) return cu;
  process.env[overrideVariable(library.name)] = library.path;
  return cu.library(library.name);
}

function answer({ context, library, name, args }: OffThreadCall): OffThreadAnswer {
  try {
    cu.cuCtxPushCurrent(context);
    try {
      return { value: ((methodsOf(library) as Record<string, Method>)[name] as Method)(...args) };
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
