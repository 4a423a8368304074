import { nativeVariable } from '@cu/driver/internal';
import type { DeviceSettings, Settings } from '../../options/settings.ts';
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

/** Makes the devices that `CUDA_VISIBLE_DEVICES` shows, by the driver's rules. It refuses as `cuInit` would. */
export function visibleDevices({ devices, memoryBytes, obeyVisibleDevices }: Settings): Device[] {
  const value = obeyVisibleDevices ? nativeVariable('CUDA_VISIBLE_DEVICES') : undefined;
  return visibleIndices(value, devices.length).map(
    (index, ordinal) => new Device(ordinal, index, devices[index] as DeviceSettings, memoryBytes),
  );
}

/** The UUID of the machine's device at `index`, as `nvidia-smi -L` would print it. */
function uuidOf(index: number): string {
  return `GPU-${index.toString(16).padStart(8, '0')}-0000-4000-8000-000000000000`;
}

/** The indices of the devices that a value of the variable shows, in the order of their ordinals. */
function visibleIndices(value: string | undefined, deviceCount: number): number[] {
  const all = Array.from({ length: deviceCount }, (_, index) => index);
  if (value === undefined) return all;
  const byUuid = value.startsWith('GPU-');
  const visible: number[] = [];
  for (const entry of value.split(',')) {
    const matches = all.filter((index) => (byUuid ? hasUuid(index, entry) : index === Number.parseInt(entry, 10)));
    const [index] = matches;
    // An entry that names no device, or several, ends the list.
    if (index === undefined || matches.length > 1) break;
    if (visible.includes(index)) refuse('INVALID_DEVICE', `CUDA_VISIBLE_DEVICES names device ${index} twice.`);
    visible.push(index);
  }
  if (visible.length > 0) return visible;
  return refuse(
    'NO_DEVICE',
    `CUDA_VISIBLE_DEVICES is "${value}", and the simulated machine has devices 0 to ${deviceCount - 1}.\n` +
      'Unset it, or give the machine more devices with CU_SIM_DEVICES.',
  );
}

/** The driver ignores dashes, the case of digits, and whatever follows the last digit of a whole UUID. */
function hasUuid(index: number, entry: string): boolean {
  const digitsOf = (uuid: string): string => uuid.slice('GPU-'.length).replaceAll('-', '').toLowerCase().slice(0, 32);
  const prefix = digitsOf(entry);
  return entry.startsWith('GPU-') && prefix !== '' && digitsOf(uuidOf(index)).startsWith(prefix);
}
