import { readCommandLine, wholeNumber } from '@cu/command-line';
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

const usage = `Usage: npm run heat -- [OPTIONS]

Solves the heat equation on a square plate, with a strip of rows for each Worker, and draws the result.

  --workers COUNT  by default, one for each device
  --size CELLS     along each side (8192, or 160 on the simulator)
  --steps COUNT    of time (4000, or 40 on the simulator)
  --out FILE.png   where the picture goes (heat.png)`;

const text = { type: 'string' } as const;
const given = readCommandLine(usage, { options: { workers: text, size: text, steps: text, out: text } }).values;

function count(name: keyof Settings, byDefault: number, least: number): number {
  return wholeNumber(name, given[name] ?? byDefault, least, usage);
}

/** What the command line chose for these devices. If that is wrong, it says so and exits. */
export function readSettings(devices: readonly Device[]): Settings {
  const isSimulated = areSimulated(devices);
  const workers = count('workers', devices.length, 1);
  return {
    workers,
    size: count('size', isSimulated ? 160 : 8192, minStripRows * workers),
    steps: count('steps', isSimulated ? 40 : 4000, 1),
    out: given.out ?? 'heat.png',
  };
}
