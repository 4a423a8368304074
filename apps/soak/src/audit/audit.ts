import type { Context, Device } from '@cu/context';
import { type Gauge, hostMiB, steadyHostMemory, threadCount } from './gauges.ts';
import { checkGrowth, type HostReading } from './growth.ts';

/** The checks that memory ends where it began. */
export class Audit {
  readonly #gauge: Gauge;
  /** The driver lists only processes that have a context, and only a context can ask what is free. */
  readonly #anchors: Context[];
  readonly #firstFreeMiB: number;
  readonly #device: (number | undefined)[];
  readonly #host: HostReading[] = [];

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
    const host = { threadCount: await threadCount(), mib: await hostMiB() };
    this.#host.push(host);
    const own = now === undefined ? '' : `, devices ${now} ${unit}`;
    return `${terminatedCount} terminated, host ${host.mib} MiB${own}, ${this.#freeMiB()} MiB free`;
  }

  /** Gives the figures of the whole run. It throws if the host's memory has grown. */
  close(): string {
    const host = checkGrowth(this.#host, this.#gauge.hostSlackMiB);
    const [first, last] = [this.#device[0], this.#device.at(-1)];
    const own = first === undefined ? 'not known for this process' : `${first} to ${last} ${this.#gauge.unit}`;
    const free = `${this.#firstFreeMiB} to ${this.#freeMiB()} MiB free`;
    for (const anchor of this.#anchors) anchor.dispose();
    return `host ${host}; devices ${own}, ${free}`;
  }

  #freeMiB(): number {
    return Math.round(this.#anchors.reduce((sum, anchor) => sum + anchor.memory().freeBytes, 0) / 2 ** 20);
  }
}
