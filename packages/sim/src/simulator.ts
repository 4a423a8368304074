import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { writeSync } from 'node:fs';
import { cudaError, hasCode } from '@cu/base';
import type { Backend } from '@cu/driver';
import { createSharedState } from '@cu/driver/internal';
import type { Control, LiveAllocation } from './machine/controls.ts';
import type { Trace } from './machine/scheduling/trace.ts';
import { type FailOptions, type OccupyOptions, occupationOf, ruleOf } from './options/faults.ts';
import { type SimulatorOptions, settingsOf } from './options/settings.ts';
import { connect } from './transport/backend.ts';
import { connectionTo } from './transport/connection.ts';
import { currentService, ownService } from './transport/own-service.ts';
import type { Failure } from './transport/wire.ts';

/** A simulated machine, which is a `Backend`. */
export interface Simulator extends Backend, Disposable {
  /** Makes a coming call of a driver function throw, on whichever thread, before it has had any effect. */
  fail(name: Exclude<keyof Backend & string, 'library'>, options: FailOptions): void;
  /** Takes a device's free memory, as another process would, so that allocations run out. */
  occupyMemory(options?: OccupyOptions): void;
  /** Undoes `fail` and `occupyMemory`, but not a fatal error that has been thrown. */
  restore(): void;
  /** The memory that any thread has allocated and not freed, in no particular order. */
  allocations(): LiveAllocation[];
  /** What has run on the streams so far, for Perfetto. It needs the option `trace`. */
  trace(): Trace;
  /**
   * Runs what is still queued and frees the machine, for all threads: later calls throw `CU_SIM_ENDED`. Throws any
   * finding that nobody has been told of. A second call does nothing.
   */
  dispose(): void;
}

let machineCount = 0;

/**
 * Makes a simulated machine. After `setBackend(simulator())`, this thread and the Workers that it then starts all share
 * that machine. It lasts until `dispose()`, or until the thread that made it ends.
 */
export function simulator(options: SimulatorOptions = {}): Simulator {
  const settings = settingsOf(options);
  if (machineCount === 0) process.on('exit', reportAtExit);
  const machine = ++machineCount;
  const service = ownService();

  // A kernel that only spins is in a deadlock, unless a thread that has not called yet may come to its rescue.
  function onWorker(): void {
    unsubscribe('worker_threads', onWorker);
    unlessEnded(() => control('expectThread'));
  }
  subscribe('worker_threads', onWorker);

  function dispose(): void {
    unsubscribe('worker_threads', onWorker);
    const [untold] = unlessEnded(() => connectionTo(service).command({ verb: 'dispose', machine }));
    if (untold) throw errorOf(untold, 'The simulator was disposed of');
  }

  const control = ((name, ...args) => {
    const connection = connectionTo(service);
    connection.command({ verb: 'open', machine, settings });
    return connection.command({ verb: 'control', machine, name, args });
  }) as Control;

  const methods: Omit<Simulator, keyof Backend> = {
    fail: (name, options) => control('fail', ruleOf(name, options)),
    occupyMemory: (options = {}) => control('occupyMemory', ...occupationOf(options, settings.devices.length)),
    restore: () => control('restore'),
    allocations: () => control('allocations'),
    trace: () => control('trace') ?? noTrace(),
    dispose,
    [Symbol.dispose]: dispose,
  };
  // The project's own suites set this variable, so that the packages above take the branches that they take on a GPU.
  const ownsTime = process.env.CU_TEST_GPU_PATHS ? undefined : true;
  return Object.assign(connect({ service, machine, settings, shared: createSharedState(), ownsTime }), methods);
}

function noTrace(): never {
  throw cudaError('CU_INVALID_ARGUMENT', 'This simulated machine keeps no trace.', 'Give it the option `trace: true`.');
}

function reportAtExit(): void {
  const service = currentService();
  if (!service) return;
  for (const untold of unlessEnded(() => connectionTo(service).command({ verb: 'finish' }))) {
    const { code, message } = errorOf(untold, 'The program ended');
    // Streams may no longer flush at this point.
    writeSync(2, `CudaError [${code}]: ${message}\n`);
    process.exitCode ||= 1;
  }
}

function errorOf({ code, detail = '' }: Failure, occasion: string): ReturnType<typeof cudaError> {
  return cudaError(code, `${occasion} before anything waited for work that went wrong.`, ...detail.split('\n'));
}

function unlessEnded(ask: () => unknown): readonly Failure[] {
  try {
    return ask() as Failure[];
  } catch (error) {
    if (hasCode(error, 'CU_SIM_ENDED')) return [];
    throw error;
  }
}
