// koffi aborts the process if a thread is stopped while it loads koffi or a library, binds a function, or passes a struct.
// A Worker is stopped by `terminate()`, and by the end of any thread above it. Importing this module makes both wait.
//
// Each Worker has a gate that its `terminate()` closes, and each thread has a gate for all its Workers, which its exit
// closes. A Worker inherits the gates of every thread above it, and is inside them all during such a call. So stopping a
// Worker holds up only the threads that are stopped with it.

import { subscribe } from 'node:diagnostics_channel';
import { threadId, Worker } from 'node:worker_threads';
import { bequeath, inherited } from '@cu/base';
import { TerminationGate } from './termination-gate.ts';

/** The words of the gates, nearest first, as a thread leaves them for the next Worker that it starts. */
interface InheritedGates {
  readonly threadId: number;
  /** The gates that the thread itself must enter. */
  readonly own: readonly Int32Array[];
  /** The further gates that the Worker must enter. */
  readonly added: readonly Int32Array[];
}

/**
 * A thread enters its nearest gate first, and leaves it last. So a thread that is stopped halfway through is counted only
 * in gates of threads that are stopped with it, and nobody is left waiting for it.
 */
const gates = setUp().map((word) => new TerminationGate(word));

/** Makes a call, such as one of koffi's, during which this thread is not stopped. `call` must not itself use this function. */
export function uninterrupted<T>(call: () => T): T {
  while (!enterAll()) waitWhileClosed();
  try {
    return call();
  } finally {
    leave(gates);
    // The program has already called `terminate()` if a gate is closed, and expects no more of its code to run here.
    waitWhileClosed();
  }
}

function enterAll(): boolean {
  const closedIndex = gates.findIndex((gate) => !gate.tryEnter());
  if (closedIndex !== -1) leave(gates.slice(0, closedIndex));
  return closedIndex === -1;
}

function leave(entered: readonly TerminationGate[]): void {
  for (const gate of entered.toReversed()) gate.leave();
}

function waitWhileClosed(): void {
  for (const gate of gates) gate.waitWhileClosed();
}

/** Returns the gates that this thread must enter, and guards its Workers unless another copy of the package does. */
function setUp(): readonly Int32Array[] {
  const parentGates = inherited<InheritedGates>('gates');
  if (parentGates?.threadId === threadId) return parentGates.own;
  const own = parentGates ? [...parentGates.added, ...parentGates.own] : [];
  guardWorkers(own);
  return own;
}

function guardWorkers(own: readonly Int32Array[]): void {
  const exitGate = new TerminationGate();
  const keepExitListenerLast = lastExitListener(() => exitGate.closeForExit());
  const gateOf = new WeakMap<Worker, TerminationGate>();
  const prepareGate = (): TerminationGate => {
    const gate = new TerminationGate();
    bequeath<InheritedGates>('gates', { threadId, own, added: [gate.word, exitGate.word] });
    return gate;
  };

  let nextGate = prepareGate();
  // Node publishes here before `new Worker` returns. The process's 'worker' event would come a tick too late.
  subscribe('worker_threads', (message) => {
    gateOf.set((message as { worker: Worker }).worker, nextGate);
    nextGate = prepareGate();
    keepExitListenerLast();
  });

  const { terminate: terminateNow } = Worker.prototype;
  Worker.prototype.terminate = function terminate(this: Worker, ...args) {
    const gate = gateOf.get(this);
    const emptied = gate?.close();
    if (!emptied || gate?.isEmpty || hasExited(this)) return terminateNow.apply(this, args);
    // As in Node's own method, the process must live until the Worker has ended.
    this.ref();
    void emptied.then(() => terminateNow.apply(this, args));
    return new Promise((resolve) => this.once('exit', resolve));
  };
}

function hasExited(worker: Worker): boolean {
  return worker.threadId === -1;
}

/**
 * Returns a function that installs `listener`, and from then on keeps it behind the other 'exit' listeners, since
 * those may still need work from a Worker.
 */
function lastExitListener(listener: () => void): () => void {
  const moveToEnd = (): void => void process.off('exit', listener).on('exit', listener);
  const onNewListener = (event: string | symbol, added: unknown): void => {
    // Node announces a listener before it adds it.
    if (event === 'exit' && added !== listener) void Promise.resolve().then(moveToEnd);
  };
  return () => {
    process.off('newListener', onNewListener).on('newListener', onNewListener as never);
    moveToEnd();
  };
}
