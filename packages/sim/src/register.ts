// For `node --import @cu/sim/register`: runs the program on a machine described by the CU_SIM_* variables.

import { accessSync, constants, realpathSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { cudaError, hasCode, replaceFile } from '@cu/base';
import { setBackend } from '@cu/driver';
import { chosenLocator } from '@cu/driver/internal';
import { optionsFromEnvironment } from './options/settings.ts';
import { type Simulator, simulator } from './simulator.ts';

// Workers inherit `--import`, and must stay on the machine that they inherit too.
if (!chosenLocator()) {
  const tracePath = process.env.CU_SIM_TRACE?.trim();
  const machine = simulator({ ...optionsFromEnvironment(process.env), trace: Boolean(tracePath) });
  setBackend(machine);
  if (tracePath) saveTraceAtExit(machine, resolve(tracePath));
}

function saveTraceAtExit(machine: Simulator, path: string): void {
  checkWritable(path);
  // The simulator's own handler comes first, and runs what is still queued.
  process.on('exit', () => {
    try {
      replaceFile.sync(path, Buffer.from(JSON.stringify(machine.trace())));
    } catch (error) {
      if (!hasCode(error, 'CU_SIM_ENDED')) throw error;
    }
  });
}

/** It is checked at the start, so that a bad path does not cost a whole run. */
function checkWritable(path: string): void {
  try {
    const old = statSync(path, { throwIfNoEntry: false });
    if (old?.isDirectory()) throw new Error(`${path} is a folder.`);
    if (old) accessSync(path, constants.W_OK);
    // A file is replaced by a new one beside it.
    if (!old || old.isFile()) accessSync(dirname(old ? realpathSync(path) : path), constants.W_OK);
  } catch (error) {
    throw cudaError(
      'CU_INVALID_ARGUMENT',
      'CU_SIM_TRACE must name a file that can be written.',
      (error as Error).message,
    );
  }
}
