export type { Backend } from './backend.ts';
export { backend, libcuda, setBackend } from './choice.ts';
export {
  AddressMode,
  ArrayFlag,
  ArrayFormat,
  AttachFlag,
  ContextFlag,
  DeviceAttribute,
  EventFlag,
  FilterMode,
  FunctionAttribute,
  FunctionCache,
  HostRegisterFlag,
  IpcFlag,
  JitInputType,
  LaunchAttributeId,
  Limit,
  MemoryConstant,
  MemoryType,
  PointerAttribute,
  PoolAttribute,
  ResourceType,
  StreamFlag,
  TextureFlag,
} from './constants.ts';
export { CudaError, type CudaErrorCode } from './error.ts';
export type {
  ArrayHandle,
  ContextHandle,
  DeviceHandle,
  DevicePointer,
  EventHandle,
  FunctionHandle,
  LinkHandle,
  ModuleHandle,
  PoolHandle,
  StreamHandle,
  SurfaceHandle,
  TextureHandle,
} from './handles.ts';
export type { LaunchAttribute, LaunchConfig } from './launch-config.ts';
