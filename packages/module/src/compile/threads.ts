// Compilers run in Workers, also for a caller that blocks: koffi's stack can be enlarged only on a thread that has not
// used koffi yet. A Worker starts when no other is idle, and an idle one does not keep the process alive.

import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { pathToFileURL } from 'node:url';
import { MessageChannel, type MessagePort, receiveMessageOnPort, SHARE_ENV, Worker } from 'node:worker_threads';
import { CudaError } from '@cu/driver';
import { digestOf } from './cache.ts';
import type { Answer, Tasks } from './worker.ts';

type Input<Name extends keyof Tasks> = Parameters<Tasks[Name]>[0];

/** A caller that blocks hears no 'error' event, so even a failure to load the Worker's code has to be an answer. */
const bootstrap = `
  const { workerData: { href, port, answered } } = require('node:worker_threads');
  const failed = (error) => ({ code: 'CU_THREAD_ENDED', message: "The compiler's thread failed: " + error.message });
  port.on('message', async (task) => {
    port.postMessage(await import(href).then(({ answer }) => answer(...task)).catch(failed));
    Atomics.store(answered, 0, 1);
    Atomics.notify(answered, 0);
  });`;

const maxAtOnce = Math.min(4, availableParallelism());
const idle = new Set<CompilerThread>();
const waiting: (() => void)[] = [];
let runningCount = 0;

let digest: string | undefined;

const workerPath = (): string => createRequire(import.meta.url).resolve('#compile-worker');

/** Changes whenever the code that makes builds does: the Worker's file names the chunks that it imports by their hashes. */
export function workerDigest(): string {
  digest ??= digestOf(readFileSync(workerPath(), 'latin1'));
  return digest;
}

class CompilerThread {
  readonly #port: MessagePort;
  readonly #answered = new Int32Array(new SharedArrayBuffer(4));
  #settle: ((answer: Answer) => void) | undefined;

  constructor() {
    const { port1, port2: port } = new MessageChannel();
    const { href } = pathToFileURL(workerPath());
    const workerData = { href, port, answered: this.#answered };
    let reason = 'it was stopped';
    new Worker(bootstrap, { eval: true, execArgv: [], env: SHARE_ENV, workerData, transferList: [port] })
      .on('error', (error) => {
        reason = error.message;
      })
      .on('exit', () => {
        this.#settle?.({ code: 'CU_THREAD_ENDED', message: `The compiler's thread ended: ${reason}.` });
        idle.delete(this);
      })
      .unref();
    this.#port = port1;
  }

  static take(): CompilerThread {
    const [thread = new CompilerThread()] = idle;
    idle.delete(thread);
    return thread;
  }

  askSync(task: unknown[]): Answer {
    this.#port.postMessage(task);
    for (;;) {
      Atomics.store(this.#answered, 0, 0);
      const received = receiveMessageOnPort(this.#port);
      if (received) {
        idle.add(this);
        return received.message;
      }
      Atomics.wait(this.#answered, 0, 0);
    }
  }

  ask(task: unknown[]): Promise<Answer> {
    return new Promise((resolve) => {
      this.#settle = (answer) => {
        this.#settle = undefined;
        idle.add(this);
        resolve(answer);
      };
      this.#port.once('message', this.#settle).postMessage(task);
    });
  }
}

function unwrap<T>(answer: Answer): T {
  if ('value' in answer) return answer.value as T;
  throw new CudaError(answer.code, answer.message);
}

/** Does a task on a compiler's thread, and blocks until it is done. */
export function onThreadSync<Name extends keyof Tasks>(name: Name, input: Input<Name>): ReturnType<Tasks[Name]> {
  return unwrap(CompilerThread.take().askSync([name, input]));
}

/** Does a task on a compiler's thread. A few run side by side, and the rest wait their turn. */
export async function onThread<Name extends keyof Tasks>(
  name: Name,
  input: Input<Name>,
): Promise<ReturnType<Tasks[Name]>> {
  if (runningCount === maxAtOnce) await new Promise<void>((resolve) => waiting.push(resolve));
  else runningCount++;
  try {
    return unwrap(await CompilerThread.take().ask([name, input]));
  } finally {
    const next = waiting.shift();
    if (next) next();
    else runningCount--;
  }
}
