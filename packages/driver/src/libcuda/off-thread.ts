// koffi's own async calls run on libuv's pool, where no context is current and a long wait starves file reads.
// So calls that may wait go to a Worker, which starts when it is first needed.

import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import type { BackendInternals } from '../backend.ts';
import { CudaError, type CudaErrorCode } from '../error.ts';
import type { FunctionName } from '../functions.ts';
import type { ContextHandle } from '../handles.ts';
import { overrideVariable } from '../library-paths.ts';

/** A call for the Worker to make. */
export interface OffThreadCall {
  readonly context: ContextHandle;
  readonly name: FunctionName;
  readonly args: readonly unknown[];
}

/** Its answer. Answers come in the order of the calls. */
export type OffThreadAnswer = { readonly value: unknown } | { readonly code: CudaErrorCode; readonly message: string };

/** Makes `callAsync` for the driver at `libraryPath()`. Memory that a call writes must be shared memory. */
export function offThreadCaller(libraryPath: () => string): BackendInternals['callAsync'] {
  const waiting: { resolve(value: unknown): void; reject(error: Error): void }[] = [];
  let worker: Worker | undefined;

  function start(): Worker {
    const entry = createRequire(import.meta.url).resolve('#off-thread-worker');
    const started = new Worker(entry, { execArgv: [], env: { [overrideVariable('cuda')]: libraryPath() } });
    started.on('message', (answer: OffThreadAnswer) => {
      const call = waiting.shift();
      if (waiting.length === 0) started.unref();
      if ('value' in answer) call?.resolve(answer.value);
      else call?.reject(new CudaError(answer.code, answer.message));
    });
    let cause: unknown;
    started.on('error', (error) => {
      cause = error;
    });
    started.on('exit', () => {
      worker = undefined;
      const error = new CudaError('CU_THREAD_ENDED', 'The thread that makes waiting driver calls ended.', { cause });
      for (const call of waiting.splice(0)) call.reject(error);
    });
    return started;
  }

  return (context, name, ...args) =>
    new Promise((resolve, reject) => {
      worker ??= start();
      worker.ref();
      worker.postMessage({ context, name, args } satisfies OffThreadCall);
      waiting.push({ resolve, reject });
    });
}
