import { inspect } from 'node:util';
import type { CudaError } from '@cu/driver';
import { cudaError } from '@cu/driver/internal';

/** A value that a user gave, short enough for a message. */
export function show(value: unknown): string {
  if (ArrayBuffer.isView(value)) return `a ${value.constructor.name}`;
  if (Array.isArray(value) && value.length > 4) return `an array of ${value.length} items`;
  return inspect(value, { depth: 0, maxStringLength: 40, breakLength: Number.POSITIVE_INFINITY });
}

/** The error for an argument that is not what a call needs. */
export function invalid(call: string, expected: string, given: unknown, ...remedy: string[]): CudaError {
  return cudaError('CU_INVALID_ARGUMENT', `${call} needs ${expected}, and was given ${show(given)}.`, ...remedy);
}

/** Throws unless `options` is absent or has only these keys, since a misspelt `stream` would silently lose an order. */
export function checkOptions(call: string, options: unknown, keys: readonly string[]): void {
  if (options === undefined) return;
  const prototype = typeof options === 'object' && options !== null ? Object.getPrototypeOf(options) : undefined;
  // An object literal of another realm has that realm's prototype, so only the length of the chain is compared.
  if (prototype === undefined || (prototype !== null && Object.getPrototypeOf(prototype) !== null)) {
    throw invalid(call, `options such as { ${keys[0]} }`, options);
  }
  for (const key in options as object) {
    if (!keys.includes(key)) {
      throw cudaError('CU_INVALID_ARGUMENT', `${call} has no option "${key}".`, `It takes ${keys.join(', ')}.`);
    }
  }
}

/** As `checkOptions`, for a call that cannot do without them. */
export function requireOptions(call: string, options: unknown, keys: readonly string[]): void {
  if (options === undefined) throw invalid(call, `options such as { ${keys[0]} }`, options);
  checkOptions(call, options, keys);
}

/** Throws unless the option `key` is true or false. */
export function checkFlag(call: string, key: string, value: unknown): asserts value is boolean {
  if (typeof value !== 'boolean') throw invalid(call, `true or false for "${key}"`, value);
}

const factories: Readonly<Record<string, string>> = {
  Device: 'Device.get(ordinal) or Device.all()',
  Context: 'device.primaryContext() or device.createContext()',
  DeviceBuffer: 'DeviceBuffer.alloc(length, dtype) or DeviceBuffer.from(typedArray)',
  PinnedBuffer: 'PinnedBuffer.alloc(length, dtype)',
  PitchedBuffer: 'PitchedBuffer.alloc(shape, dtype) or PitchedBuffer.from(typedArray, shape)',
  CudaArray: 'CudaArray.alloc(shape, dtype) or CudaArray.from(typedArray, shape)',
  ManagedBuffer: 'ManagedBuffer.alloc(length, dtype)',
  NDArray: 'cu.array(values), cu.zeros(shape) or cu.wrap(buffer)',
  Communicator: 'Communicator.forDevices(), Communicator.join(id, { rank, size }) or Communicator.fromEnvironment()',
  Graph: 'Graph.capture(fn)',
  Kernel: 'module.kernel(name)',
  Module: 'Module.fromFile(path) or Module.fromPtx(text)',
};

/** The error for `new` on a class whose objects come from elsewhere. */
export function notConstructible(type: string): CudaError {
  return cudaError('CU_INVALID_ARGUMENT', `A ${type} is not made with \`new\`.`, `Use ${factories[type]}.`);
}
