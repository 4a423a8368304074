// One process of fuzz-cubins.ts. It loads every `step`th mutant from `first` on, and writes a byte for the outcome of
// each. Kernels are looked up and never launched.

import { writeSync } from 'node:fs';
import { Device } from '@cu/context';
import { CudaError } from '@cu/driver';
import { Module } from '@cu/module';
import { bytesOf, type Mutant, mutantsOf, outcomes } from './cubin-mutants.ts';

const [first, step, ...paths] = process.argv.slice(2);
const mutants = mutantsOf(paths);
const context = Device.get(0).primaryContext();
/** After a fatal error the driver refuses everything, so a new process takes over. */
let isSpoilt = false;

for (let index = Number(first); index < mutants.count && !isSpoilt; index += Number(step)) {
  writeSync(1, Uint8Array.of(outcomes.indexOf(outcomeOf(mutants.at(index)))));
}

function outcomeOf(mutant: Mutant): (typeof outcomes)[number] {
  let outcome: (typeof outcomes)[number] = 'refused by cu';
  try {
    using read = Module.fromImages([bytesOf(mutant)]);
    const isRelocatable = mutant.original[16] === 1;
    using module = isRelocatable ? Module.link([read]) : undefined;
    const { kernels } = read;
    outcome = 'refused by the driver';
    for (const { symbol } of kernels) (module ?? read).kernel(symbol).attribute('NUM_REGS', { context });
    return 'loaded';
  } catch (error) {
    if (!(error instanceof CudaError)) throw error;
    isSpoilt ||= error.fatal;
    return outcome;
  }
}
