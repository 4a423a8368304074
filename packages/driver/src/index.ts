export { CudaError, type CudaErrorCode } from '@cu/base';
export type { Backend } from './backend.ts';
export { backend, libcuda, setBackend } from './choice.ts';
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
} from './constants.ts';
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
} from './handles.ts';
export type { KernelNodeParams } from './kernel-node.ts';
export type { LaunchAttribute, LaunchConfig } from './launch-config.ts';
export type { BackendLibrary, LibraryApi } from './libraries/tables.ts';
