import type { Context, Device } from '@cu/context';
import { type Gauge, hostMiB, steadyHostMemory } from './gauges.ts';

/** Heaps and the driver's caches go on growing a little after the first rounds. */
const hostSlackMiB = 128;
/** A single reading can be off by as much, with the simulator's garbage. */
const minReadingCount = 2;

/** The checks that memory ends where it began. */
export class Audit {
  readonly #gauge: Gauge;
  /** The driver lists only processes that have a context, and only a context can ask what is free. */
  readonly #anchors: Context[];
  readonly #firstFreeMiB: number;
  readonly #device: (number | undefined)[];
  readonly #hostMiB: number[] = [];

  constructor(devices: readonly Device[], gauge: Gauge) {
    steadyHostMemory();
    this.#gauge = gauge;
    this.#anchors = devices.map((device) => device.createContext());
    this.#firstFreeMiB = this.#freeMiB();
    this.#device = [gauge.read()];
  }

  /** Says how things stand. It throws if the round has left more on the devices than its terminated Workers may. */
  async afterRound({ terminatedCount }: { terminatedCount: number }): Promise<string> {
    const { unit, slack, perTermination } = this.#gauge;
    const [before, now] = [this.#device.at(-1), this.#gauge.read()];
    const allowed = slack + terminatedCount * perTermination;
    if (before !== undefined && now !== undefined && now - before > allowed) {
      throw new Error(`The round has left ${now - before} ${unit} on the devices, and may leave ${allowed}.`);
    }
    this.#device.push(now);
    this.#hostMiB.push(await hostMiB());
    const own = now === undefined ? '' : `, devices ${now} ${unit}`;
    return `${terminatedCount} terminated, host ${this.#hostMiB.at(-1)} MiB${own}, ${this.#freeMiB()} MiB free`;
  }

  /** Gives the figures of the whole run. It throws if the host's memory has grown. */
  close(): string {
    // A leak lifts every later reading, and a heap that happens to be full only some.
    const third = Math.ceil(this.#hostMiB.length / 3);
    const [early, late] = [Math.max(...this.#hostMiB.slice(0, third)), Math.min(...this.#hostMiB.slice(-third))];
    if (third >= minReadingCount && late - early > hostSlackMiB) {
      throw new Error(`The host's memory has grown from ${early} to ${late} MiB.`);
    }

    const [first, last] = [this.#device[0], this.#device.at(-1)];
    const own = first === undefined ? 'not known for this process' : `${first} to ${last} ${this.#gauge.unit}`;
    const free = `${this.#firstFreeMiB} to ${this.#freeMiB()} MiB free`;
    for (const anchor of this.#anchors) anchor.dispose();
    return `host ${early} to ${late} MiB; devices ${own}, ${free}`;
  }

  #freeMiB(): number {
    return Math.round(this.#anchors.reduce((sum, anchor) => sum + anchor.memory().freeBytes, 0) / 2 ** 20);
  }
}
