import { nativeVariable } from '@cu/driver/internal';
import type { DeviceSettings, Settings } from '../../options/settings.ts';
import { refuse } from '../common/refusal.ts';
import { Device } from './device.ts';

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
