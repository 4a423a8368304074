// From a test's options and the environment to the runs that it gets.

import { checkFlag, environment, invalid, requireOptions } from '@cu/base';
import type { SimulatorOptions } from '@cu/sim';
import { optionNames, optionsFromEnvironment, settingsOf } from '@cu/sim/internal';

/**
 * What a test runs on. The simulator's options default to the `CU_SIM_*` variables, and mean nothing on a GPU.
 *
 * A test's own `machine` options override those of `testWith`, which override the `CU_SIM_*` variables.
 * `CUDA_VISIBLE_DEVICES` chooses among real GPUs, and hides none of a test's simulated devices.
 */
export interface MachineOptions extends SimulatorOptions {
  /**
   * Runs the test under each of these seeds, or under this many from 0 on. `CU_SIM_SEED` picks one instead.
   *
   * Each run is a test of its own. On a GPU such a test runs once.
   */
  readonly seeds?: number | readonly number[];
  /** The only backend that the test runs on. On the other it is skipped. */
  readonly backend?: 'sim' | 'gpu';
  /** Whether the test fails if it leaves anything undisposed. Default: true. */
  readonly leakCheck?: boolean;
  /** Whether its context is current. If not, it is made only when the test asks for it. Default: true. */
  readonly current?: boolean;
}

/** One run of a test. It is plain data. */
export interface Plan {
  /** Absent on a GPU. */
  readonly simulated?: SimulatorOptions;
  /** Whether the test asked for `seeds`, so that a failure must say which it had. */
  readonly isSeeded: boolean;
  readonly leakCheck: boolean;
  readonly current: boolean;
}

const owner = 'A test machine';
const maxSeeds = 100_000;
const keys = [...optionNames, 'seeds', 'backend', 'leakCheck', 'current'];

function checkBackend(what: string, name: unknown): unknown {
  if (name === 'sim' || name === 'gpu') return name;
  throw invalid(what, "'sim' or 'gpu'", name);
}

const chosen = checkBackend('CU_TEST_BACKEND', environment().CU_TEST_BACKEND?.trim() || 'sim');

/** Whether tests run on a real GPU, as they do with `CU_TEST_BACKEND=gpu`, and not on the simulator. */
export const onGpu: boolean = chosen === 'gpu';

/** A file's options, overridden by a test's own. */
export function merged(outer: MachineOptions, inner: MachineOptions = {}): MachineOptions {
  requireOptions(owner, inner, keys);
  const { seed, seeds, ...rest } = outer;
  return { ...rest, ...(inner.seed === undefined && inner.seeds === undefined && { seed, seeds }), ...inner };
}

/** The runs of a test, which are none if it is for the other backend. Bad options are refused on either. */
export function plansOf(options: MachineOptions): Plan[] {
  requireOptions(owner, options, keys);
  const { seeds, backend = chosen, leakCheck = true, current = true, ...given } = options;
  checkBackend('The option "backend"', backend);
  checkFlag(owner, 'leakCheck', leakCheck);
  checkFlag(owner, 'current', current);
  if (seeds !== undefined && given.seed !== undefined)
    throw invalid(owner, '"seed" to be left out beside "seeds"', given.seed);
  settingsOf(given);
  const listed = seeds === undefined ? undefined : listOf(seeds);

  if (backend !== chosen) return [];
  if (onGpu) return [{ isSeeded: false, leakCheck, current }];
  const defined = Object.entries(given).filter(([, value]) => value !== undefined);
  const simulated: SimulatorOptions = {
    ...optionsFromEnvironment(environment()),
    // Where CUDA_VISIBLE_DEVICES is set, it is about the host's real GPUs, and a test must get the devices that it asks for.
    obeyVisibleDevices: false,
    ...Object.fromEntries(defined),
  };
  const chosenSeeds = listed && simulated.seed === undefined ? listed : [simulated.seed ?? 0];
  return chosenSeeds.map((seed) => ({ simulated: { ...simulated, seed }, isSeeded: !!listed, leakCheck, current }));
}

function listOf(seeds: number | readonly number[]): readonly number[] {
  const count = typeof seeds === 'number' ? seeds : Array.isArray(seeds) ? seeds.length : 0;
  if (!Number.isInteger(count) || count < 1 || count > maxSeeds) {
    throw invalid(owner, `a count from 1 to ${maxSeeds} or a list of that many seeds for "seeds"`, seeds);
  }
  if (typeof seeds === 'number') return Array.from({ length: seeds }, (_, seed) => seed);
  for (const seed of seeds) settingsOf({ seed });
  return seeds;
}

/** The name of one run of a test. */
export function titleOf(name: string, { isSeeded, simulated }: Plan): string {
  return isSeeded ? `${name} (seed ${simulated?.seed})` : name;
}

/** Adds to the error of a failed run how to repeat it. */
export function noteSeed(error: unknown, { isSeeded, simulated }: Plan): void {
  const { message, stack } = (error ?? {}) as Partial<Error>;
  if (!isSeeded || typeof message !== 'string') return;
  const noted = `${message}\n  This was under seed ${simulated?.seed}. Set CU_SIM_SEED=${simulated?.seed} to repeat it alone.`;
  // Some reporters print the message, and others the copy of it in the stack. Either may be read-only.
  Reflect.set(error as object, 'message', noted);
  Reflect.set(
    error as object,
    'stack',
    stack?.replace(message, () => noted),
  );
}
