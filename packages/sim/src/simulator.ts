import { writeSync } from 'node:fs';
import type { Backend } from '@cu/driver';
import { createSharedState, cudaError, hasCode } from '@cu/driver/internal';
import { type SimulatorOptions, settingsOf } from './options.ts';
import { connect } from './transport/backend.ts';
import { connectionTo } from './transport/connection.ts';
import { currentService, ownService } from './transport/own-service.ts';
import type { Failure } from './transport/wire.ts';

/** A simulated machine, which is a `Backend`. */
export interface Simulator extends Backend, Disposable {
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

  function dispose(): void {
    const [untold] = unlessEnded(() => connectionTo(service).command({ verb: 'dispose', machine }));
    if (untold) throw errorOf(untold, 'The simulator was disposed of');
  }

  const backend = connect({ service, machine, settings, shared: createSharedState() });
  return Object.assign(backend, { dispose, [Symbol.dispose]: dispose });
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

function unlessEnded(ask: () => readonly Failure[]): readonly Failure[] {
  try {
    return ask();
  } catch (error) {
    if (hasCode(error, 'CU_SIM_ENDED')) return [];
    throw error;
  }
}
