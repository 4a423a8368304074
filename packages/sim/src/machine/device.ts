import type { Context } from './context.ts';
import { Pool } from './memory/pool.ts';
import type { Profile } from './profile.ts';

/** One card. */
export class Device {
  readonly profile: Profile;
  /** What allocations and pools hold. */
  takenBytes = 0;
  /** The pools that hold memory which no allocation is using, or soon will. */
  readonly slackPools = new Set<Pool>();
  readonly defaultPool = new Pool(0, this);
  /** The primary context's latest life. Its handle and its holders outlast a reset. */
  readonly primary: { context?: Context; holders: number; flags: number } = { holders: 0, flags: 0 };

  constructor(
    readonly ordinal: number,
    profile: Profile,
    readonly totalBytes: number,
  ) {
    this.profile = { ...profile, attributes: { ...profile.attributes, PCI_BUS_ID: ordinal + 1 } };
  }

  get freeBytes(): number {
    return this.totalBytes - this.takenBytes;
  }

  toString(): string {
    return `device ${this.ordinal}`;
  }
}
