import { setBackend } from '@cu/driver';
import { type SimulatorOptions, simulator } from '@cu/sim';
import { Rig } from './rig.mjs';

/** A new simulated machine, chosen as the backend, with a context current on device 0. */
export function machine(options?: SimulatorOptions) {
  const cu = simulator(options);
  setBackend(cu);
  return { cu, a: new Rig(cu) };
}

/** The seeds that a test tries when something must hold under all. */
export const seeds = [0, 1, 2, 3, 4, 5, 6, 7];
