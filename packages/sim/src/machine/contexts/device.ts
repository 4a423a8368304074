import type { DeviceSettings } from '../../options/settings.ts';
import { refuse } from '../common/refusal.ts';
import type { Context } from './context.ts';
import { type Profile, profileOf } from './profile.ts';

/** One card. */
export class Device {
  readonly profile: Profile;
  /** What allocations and pools hold. */
  takenBytes = 0;
  /** The primary context. A reset makes a new `Context`, and keeps the handle and the count of holders. */
  readonly primary: { context?: Context; holders: number; flags: number } = { holders: 0, flags: 0 };
  readonly #hasPeers: boolean;

  constructor(
    readonly ordinal: number,
    /** Its place in the machine, where some devices may be hidden. */
    slot: number,
    { profile, memoryPools, peerAccess }: DeviceSettings,
    readonly totalBytes: number,
  ) {
    this.profile = profileOf(profile, { PCI_BUS_ID: slot + 1, MEMORY_POOLS_SUPPORTED: Number(memoryPools) });
    this.#hasPeers = peerAccess;
  }

  get freeBytes(): number {
    return this.totalBytes - this.takenBytes;
  }

  /** Whether its kernels can be given access to the memory of another device. */
  canAccess(peer: Device): boolean {
    return peer !== this && this.#hasPeers && peer.#hasPeers;
  }

  requirePools(): void {
    if (!this.profile.attributes.MEMORY_POOLS_SUPPORTED) refuse('NOT_SUPPORTED', `Simulated ${this} has no pools.`);
  }

  toString(): string {
    return `device ${this.ordinal}`;
  }
}
