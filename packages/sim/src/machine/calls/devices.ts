import { refuse } from '../common/refusal.ts';
import type { Device } from '../contexts/device.ts';
import { attributeOf } from '../contexts/profile.ts';
import { driverVersion } from '../modules/image.ts';
import type { Handlers } from './handlers.ts';

const pciAddress = /^(?:([\da-f]+):)?([\da-f]+):([\da-f]+)(?:\.[\da-f]+)?$/i;

function pciNumbers({ profile: { attributes } }: Device): [domain: number, bus: number, device: number] {
  return [attributes.PCI_DOMAIN_ID, attributes.PCI_BUS_ID, attributes.PCI_DEVICE_ID];
}

/** Start-up, and what can be asked of a device. */
export const deviceCalls = {
  cuInit({ state }, flags) {
    if (flags !== 0) refuse('INVALID_VALUE', 'The flags must be 0.');
    // Asking for the devices refuses if none is visible.
    state.started = state.devices.length > 0;
  },

  cuDriverGetVersion: () => driverVersion,

  cuDeviceGetCount(call) {
    call.requireInit();
    return call.state.devices.length;
  },

  cuDeviceGet: (call, ordinal) => call.device(ordinal).ordinal,
  cuDeviceGetName: (call, device) => call.device(device).profile.name,
  cuDeviceTotalMem: (call, device) => call.device(device).totalBytes,
  cuDeviceCanAccessPeer: (call, device, peer) => call.device(device).canAccess(call.device(peer)),

  cuDeviceGetAttribute: (call, attribute, device) =>
    attributeOf(call.device(device).profile, attribute) ?? refuse('INVALID_VALUE', 'There is no such attribute.'),

  cuDeviceGetPCIBusId(call, device) {
    const digits = pciNumbers(call.device(device)).map((part, i) => part.toString(16).padStart(i === 0 ? 4 : 2, '0'));
    return `${digits.join(':').toUpperCase()}.0`;
  },

  cuDeviceGetByPCIBusId(call, id) {
    call.requireInit();
    const match = pciAddress.exec(id) ?? refuse('INVALID_VALUE', 'A PCI address looks like 0000:01:00.0.');
    const wanted = match.slice(1).map((part) => Number.parseInt(part ?? '0', 16));
    const found = call.state.devices.find((device) => pciNumbers(device).every((part, i) => part === wanted[i]));
    return found?.ordinal ?? refuse('INVALID_DEVICE');
  },
} satisfies Partial<Handlers>;
