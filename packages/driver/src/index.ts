export { CudaError, type CudaErrorCode } from '@cu/base';
export {
  AddressMode,
  ArrayFlag,
  ArrayFormat,
  AttachFlag,
  CaptureMode,
  CaptureStatus,
  ContextFlag,
  DeviceAttribute,
  EventFlag,
  FilterMode,
  FunctionAttribute,
  FunctionCache,
  GraphDotFlag,
  GraphInstantiateFlag,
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
} from './api/constants.ts';
export type {
  ArrayHandle,
  ContextHandle,
  DeviceHandle,
  DevicePointer,
  EventHandle,
  FunctionHandle,
  GraphExecHandle,
  GraphHandle,
  GraphNodeHandle,
  LinkHandle,
  ModuleHandle,
  PoolHandle,
  StreamHandle,
  SurfaceHandle,
  TextureHandle,
} from './api/handles.ts';
export type { KernelNodeParams } from './api/kernel-node.ts';
export type { LaunchAttribute, LaunchConfig } from './api/launch-config.ts';
export type { Backend, LibraryApi } from './backend/backend.ts';
export { backend, libcuda, setBackend } from './choice.ts';
export type { BackendLibrary } from './libraries/descriptor.ts';
