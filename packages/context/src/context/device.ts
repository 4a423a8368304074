import { checkOptions, cudaError, invalid, named, notConstructible } from '@cu/base';
import { type Backend, backend, ContextFlag, DeviceAttribute, type DeviceHandle } from '@cu/driver';
import type { Context } from '../context.ts';
import { facade } from './facade.ts';
import { createContext, holdPrimaryContext } from './start.ts';

const schedules = {
  auto: ContextFlag.SCHED_AUTO,
  spin: ContextFlag.SCHED_SPIN,
  yield: ContextFlag.SCHED_YIELD,
  blocking: ContextFlag.SCHED_BLOCKING_SYNC,
};

/** How to make a context. */
export interface CreateContextOptions {
  /** What a thread does while a call such as `synchronize()` blocks it. `await` does not depend on it. */
  readonly schedule?: keyof typeof schedules;
}

function startedBackend(): Backend {
  const cu = backend();
  cu.cuInit(0);
  return cu;
}

/** A GPU. It holds nothing; to name one to another thread, send its `ordinal`. */
export class Device {
  /** Its place among the devices that this process sees, from 0. */
  readonly ordinal: number;
  readonly name: string;
  readonly #cu: Backend;

  /** Not for users: see `Device.get` and `Device.all`. */
  constructor(cu: Backend, ordinal: number) {
    if (typeof cu !== 'object') throw notConstructible('Device', 'Device.get(ordinal) or Device.all()');
    this.#cu = cu;
    this.ordinal = ordinal;
    this.name = cu.cuDeviceGetName(this.handle);
  }

  /** Every device. Throws, with the cause and the way out, if there is no driver or no GPU. */
  static all(): Device[] {
    const cu = startedBackend();
    return Array.from({ length: cu.cuDeviceGetCount() }, (_, ordinal) => new Device(cu, ordinal));
  }

  /** The device with this ordinal, or with this PCI bus id. */
  static get(which: number | string = 0): Device {
    const cu = startedBackend();
    if (typeof which === 'string' && which.includes(':')) return new Device(cu, cu.cuDeviceGetByPCIBusId(which));
    if (typeof which !== 'number' || !Number.isInteger(which))
      throw invalid('Device.get', 'an ordinal or a PCI bus id', which);
    const count = cu.cuDeviceGetCount();
    if (which >= 0 && which < count) return new Device(cu, which);
    throw cudaError(
      'CUDA_ERROR_INVALID_DEVICE',
      `There is no device ${which}: this process sees ${count}, numbered from 0.`,
      'Device.all() lists them. CUDA_VISIBLE_DEVICES can hide some.',
    );
  }

  /** The `CUdevice`, for native libraries. */
  get handle(): DeviceHandle {
    return this.#cu.cuDeviceGet(this.ordinal);
  }

  get pciBusId(): string {
    return this.#cu.cuDeviceGetPCIBusId(this.handle);
  }

  get totalBytes(): number {
    return this.#cu.cuDeviceTotalMem(this.handle);
  }

  get computeCapability(): { readonly major: number; readonly minor: number } {
    return { major: this.attribute('COMPUTE_CAPABILITY_MAJOR'), minor: this.attribute('COMPUTE_CAPABILITY_MINOR') };
  }

  /** A `CU_DEVICE_ATTRIBUTE_`, by the rest of its name. */
  attribute(name: keyof typeof DeviceAttribute): number {
    if (!Object.hasOwn(DeviceAttribute, name)) {
      throw invalid('device.attribute', "a name such as 'MULTIPROCESSOR_COUNT'", name);
    }
    return this.#cu.cuDeviceGetAttribute(DeviceAttribute[name], this.handle);
  }

  /** Whether this device's contexts can be given access to memory on `peer`. */
  canAccessPeer(peer: Device): boolean {
    if (!Number.isInteger(peer?.ordinal)) throw invalid('device.canAccessPeer', 'a Device', peer);
    return this.#cu.cuDeviceCanAccessPeer(this.handle, peer.handle);
  }

  /** Becomes one more holder of the context that all libraries share on this device. It is not made current. */
  primaryContext(): Context {
    return facade.wrap(holdPrimaryContext(this.#cu, this.handle), 'kept');
  }

  /** Makes a context that no other library shares. It is not made current. */
  createContext(options?: CreateContextOptions): Context {
    const call = 'device.createContext';
    checkOptions(call, options, ['schedule']);
    const flags = named(call, schedules, options?.schedule ?? 'auto', 'schedule');
    return facade.wrap(createContext(this.#cu, this.handle, flags), 'kept');
  }
}
