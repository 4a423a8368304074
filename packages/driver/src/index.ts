export type { Backend } from './backend.ts';
export { backend, libcuda, setBackend } from './choice.ts';
export {
  ContextFlag,
  DeviceAttribute,
  EventFlag,
  FunctionAttribute,
  HostRegisterFlag,
  MemoryConstant,
  PoolAttribute,
  StreamFlag,
} from './constants.ts';
export { CudaError, type CudaErrorCode } from './error.ts';
export type {
  ContextHandle,
  DeviceHandle,
  DevicePointer,
  EventHandle,
  FunctionHandle,
  ModuleHandle,
  PoolHandle,
  StreamHandle,
} from './handles.ts';
