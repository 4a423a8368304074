// What passes between the runner and a contender's process.

import type { Contender } from '../common/figures.ts';
import type { Results } from '../common/table.ts';
import type { Input } from './input.ts';

/** How the cases are measured, which is the same for all contenders. */
export interface CaseWorkload {
  readonly scale: number;
  readonly samples: number;
  /** A sample has as many calls as fit in about this time, and at least one. */
  readonly sampleMs: number;
  /** Whether the peers run on the CPU, with NumPy for CuPy, to check results where there is no GPU. */
  readonly cpuPeers: boolean;
}

/** A contender's last argument, as JSON. */
export interface Job extends CaseWorkload {
  readonly cases: readonly { readonly name: string; readonly inputs: readonly Input[] }[];
}

/** What is measured of a case. Times are in microseconds, and only we report bytes. */
export type Quantity = 'time' | 'firstCall' | 'checksums' | 'elements' | 'peakBytes' | 'neededBytes';

/** A line of a contender's output. It prints the name alone as a case starts, so that a crash is laid to that case. */
export interface Report {
  readonly name: string;
  /** JSON has no NaN or infinity, so those are `null`. */
  readonly samples?: Partial<Record<Quantity, (number | null)[]>>;
  readonly error?: string;
}

/** The key of a case's samples among the results. */
const keyOf = (name: string, quantity: Quantity): string => `${name} (${quantity})`;

/** The error of a case whose process gave no report. */
export const crashed = 'The process crashed or hung.';

/** Puts the samples that were reported of a case among a contender's. */
export function addSamples(all: Record<string, number[]>, name: string, samples: Report['samples'] = {}): void {
  for (const [quantity, values] of Object.entries(samples)) {
    all[keyOf(name, quantity as Quantity)] = values.map((value) => value ?? Number.NaN);
  }
}

/** A contender's samples, if it ran the case. */
export function samplesOf(results: Results, who: Contender, name: string, quantity: Quantity): number[] | undefined {
  return results[who]?.[keyOf(name, quantity)];
}
