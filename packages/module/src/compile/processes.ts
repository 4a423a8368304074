// Compilers run in child processes. NVRTC overflows its stack on code that is nested deeply enough, which macros can
// hide from any check, and it takes over the signals of the process that it is in. A blocked thread cannot receive a
// process's messages, so each process has a Worker that relays them. A process starts when none is idle, and an idle one
// does not keep the program alive.

import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker } from 'node:worker_threads';
import { CudaError, cudaError, environment, expressionOf, findScript, inBackground, type Script } from '@cu/base';
import { attempt } from '../io/files.ts';
import { digestOf } from './cache.ts';
import { nestingAdvice } from './failure.ts';
import type { Answer, Task, Tasks } from './worker.ts';

type Input<Name extends keyof Tasks> = Parameters<Tasks[Name]>[0];

/** How a compiler's process ended before it answered: by a signal, with a status, or by failing to start. */
interface ProcessExit {
  readonly ended: string;
}

/** The Worker's code. A blocked caller receives no 'error' event, so every failure has to be an answer. */
const relay = `
  const { workerData: { path, code, port, answered } } = require('node:worker_threads');
  let child;
  let isBusy = false;
  function reply(answer) {
    if (!isBusy) return;
    isBusy = false;
    port.postMessage(answer);
    Atomics.store(answered, 0, 1);
    Atomics.notify(answered, 0);
  }
  function start(env) {
    const started = require('node:child_process').fork(path, {
      env: { ...env, NODE_OPTIONS: '' },
      // A bundle has no file to run, and its code is too long for a command line.
      execArgv: code ? ['-e', 'process.once("message", (code) => (0, eval)(code))'] : [],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
      // A Ctrl-C is for the program to handle. On Linux the process is told of its parent's end in another way.
      detached: process.platform === 'linux',
    });
    const end = (ended) => {
      if (child !== started) return;
      child = undefined;
      reply({ ended });
    };
    if (code) started.send?.(code);
    started.on('exit', (status, signal) => end(signal ?? 'status ' + status));
    return started.on('error', (error) => end(error.message)).on('message', reply);
  }
  port.on('message', (task) => {
    isBusy = true;
    try {
      (child ??= start(task.env)).send?.(task);
    } catch (error) {
      reply({ ended: error.message });
    }
  });`;

/** How a process ends when it overflows its stack. The statuses are Windows's. */
const overflows = ['SIGSEGV', 'SIGBUS', 'status 3221225477', 'status 3221225725'];

const maxAtOnce = Math.min(4, availableParallelism());
const idle = new Set<CompilerProcess>();
const waiting: (() => void)[] = [];
let runningCount = 0;

let digest: string | undefined;

const workerScript = (): Script =>
  findScript(import.meta.url, '#compile-worker', () => require('#embedded/compile-worker'));

/** Changes whenever the code that makes builds does: the process's file names the chunks that it imports by their hashes. */
export function workerDigest(): string {
  if (!digest) {
    const { entry, code } = workerScript();
    digest = digestOf(code ?? readFileSync(entry, 'latin1'));
  }
  return digest;
}

class CompilerProcess {
  readonly #port: MessagePort;
  readonly #answered = new Int32Array(new SharedArrayBuffer(4));
  #settle: ((answer: Answer | ProcessExit) => void) | undefined;

  constructor() {
    const { port1, port2: port } = new MessageChannel();
    const script = workerScript();
    const workerData = {
      path: script.entry,
      code: script.code && expressionOf(script),
      port,
      answered: this.#answered,
    };
    let reason = 'its thread was stopped';
    inBackground(() => new Worker(relay, { eval: true, execArgv: [], env: {}, workerData, transferList: [port] }))
      .on('error', (error) => {
        reason = error.message;
      })
      .on('exit', () => {
        this.#settle?.({ ended: reason });
        idle.delete(this);
      })
      .unref();
    this.#port = port1;
  }

  static take(): CompilerProcess {
    const [taken = new CompilerProcess()] = idle;
    idle.delete(taken);
    return taken;
  }

  askSync(task: Task): Answer | ProcessExit {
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

  ask(task: Task): Promise<Answer | ProcessExit> {
    return new Promise((resolve) => {
      this.#settle = (answer) => {
        this.#settle = undefined;
        idle.add(this);
        resolve(answer);
      };
      this.#port.once('message', this.#settle);
      this.#port.postMessage(task);
    });
  }
}

function taskOf(name: keyof Tasks, input: unknown): Task {
  return { name, input, env: { ...environment() }, folder: attempt(() => process.cwd()) };
}

function unwrap<T>(answer: Answer | ProcessExit): T {
  if ('value' in answer) return answer.value as T;
  if ('code' in answer) throw new CudaError(answer.code, answer.message);
  throw overflows.includes(answer.ended)
    ? cudaError('CU_COMPILE_FAILED', `The compiler crashed (${answer.ended}).`, nestingAdvice)
    : cudaError('CU_THREAD_ENDED', `The compiler's process ended before it answered: ${answer.ended}.`);
}

/** Does a task in a compiler's process, and blocks until it is done. */
export function inProcessSync<Name extends keyof Tasks>(name: Name, input: Input<Name>): ReturnType<Tasks[Name]> {
  return unwrap(CompilerProcess.take().askSync(taskOf(name, input)));
}

/** Does a task in a compiler's process. A few run side by side, and the rest wait their turn. */
export async function inProcess<Name extends keyof Tasks>(
  name: Name,
  input: Input<Name>,
): Promise<ReturnType<Tasks[Name]>> {
  const task = taskOf(name, input);
  if (runningCount === maxAtOnce) await new Promise<void>((resolve) => waiting.push(resolve));
  else runningCount++;
  try {
    return unwrap(await CompilerProcess.take().ask(task));
  } finally {
    const next = waiting.shift();
    if (next) next();
    else runningCount--;
  }
}
