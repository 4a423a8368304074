import { type CudaError, cudaError } from '@cu/base';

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
