import { parseArgs } from 'node:util';
import type { Device } from '@cu/context';
import { areSimulated } from '../devices.ts';

/** What the command line chose. */
export interface Settings {
  readonly workers: number;
  /** The cells along each side of the plate. */
  readonly size: number;
  readonly steps: number;
  readonly out: string;
}

/** Two edge rows and an interior. */
const minStripRows = 3;

/** Reads the command line, or exits. By default each device gets a Worker, and a simulated plate is small. */
export function readSettings(devices: readonly Device[]): Settings {
  try {
    const text = { type: 'string' } as const;
    const given = parseArgs({ options: { workers: text, size: text, steps: text, out: text } }).values;
    const count = (name: keyof Settings, byDefault: number, least: number): number => {
      const value = Number(given[name] ?? byDefault);
      if (Number.isSafeInteger(value) && value >= least) return value;
      throw new Error(`--${name} needs a whole number from ${least} up.`);
    };
    const isSimulated = areSimulated(devices);
    const workers = count('workers', devices.length, 1);
    return {
      workers,
      size: count('size', isSimulated ? 160 : 8192, minStripRows * workers),
      steps: count('steps', isSimulated ? 40 : 4000, 1),
      out: given.out ?? 'heat.png',
    };
  } catch (error) {
    console.error((error as Error).message);
    console.error('Usage: heat [--workers COUNT] [--size CELLS] [--steps COUNT] [--out FILE.png]');
    process.exit(2);
  }
}
