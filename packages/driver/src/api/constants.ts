// The driver's constants. Each group's keys are the C names without the prefix that its doc comment starts with.

/** `CU_DEVICE_ATTRIBUTE_*`, for `cuDeviceGetAttribute`. */
export const DeviceAttribute = {
  MAX_THREADS_PER_BLOCK: 1,
  MAX_BLOCK_DIM_X: 2,
  MAX_BLOCK_DIM_Y: 3,
  MAX_BLOCK_DIM_Z: 4,
  MAX_GRID_DIM_X: 5,
  MAX_GRID_DIM_Y: 6,
  MAX_GRID_DIM_Z: 7,
  MAX_SHARED_MEMORY_PER_BLOCK: 8,
  TOTAL_CONSTANT_MEMORY: 9,
  WARP_SIZE: 10,
  MAX_PITCH: 11,
  MAX_REGISTERS_PER_BLOCK: 12,
  CLOCK_RATE: 13,
  TEXTURE_ALIGNMENT: 14,
  MULTIPROCESSOR_COUNT: 16,
  KERNEL_EXEC_TIMEOUT: 17,
  INTEGRATED: 18,
  CAN_MAP_HOST_MEMORY: 19,
  COMPUTE_MODE: 20,
  CONCURRENT_KERNELS: 31,
  ECC_ENABLED: 32,
  PCI_BUS_ID: 33,
  PCI_DEVICE_ID: 34,
  TCC_DRIVER: 35,
  MEMORY_CLOCK_RATE: 36,
  GLOBAL_MEMORY_BUS_WIDTH: 37,
  L2_CACHE_SIZE: 38,
  MAX_THREADS_PER_MULTIPROCESSOR: 39,
  ASYNC_ENGINE_COUNT: 40,
  UNIFIED_ADDRESSING: 41,
  PCI_DOMAIN_ID: 50,
  TEXTURE_PITCH_ALIGNMENT: 51,
  MAXIMUM_SURFACE1D_WIDTH: 55,
  COMPUTE_CAPABILITY_MAJOR: 75,
  COMPUTE_CAPABILITY_MINOR: 76,
  STREAM_PRIORITIES_SUPPORTED: 78,
  MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: 81,
  MAX_REGISTERS_PER_MULTIPROCESSOR: 82,
  MANAGED_MEMORY: 83,
  MULTI_GPU_BOARD: 84,
  PAGEABLE_MEMORY_ACCESS: 88,
  CONCURRENT_MANAGED_ACCESS: 89,
  COOPERATIVE_LAUNCH: 95,
  MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: 97,
  HOST_REGISTER_SUPPORTED: 99,
  MAX_BLOCKS_PER_MULTIPROCESSOR: 106,
  RESERVED_SHARED_MEMORY_PER_BLOCK: 111,
  MEMORY_POOLS_SUPPORTED: 115,
  CLUSTER_LAUNCH: 120,
} as const;

/** `CU_CTX_*`, for `cuCtxCreate` and `cuDevicePrimaryCtxSetFlags`. */
export const ContextFlag = {
  SCHED_AUTO: 0,
  SCHED_SPIN: 1,
  SCHED_YIELD: 2,
  SCHED_BLOCKING_SYNC: 4,
  SCHED_MASK: 7,
  MAP_HOST: 8,
  LMEM_RESIZE_TO_MAX: 16,
} as const;

/** `CU_STREAM_*`, for `cuStreamCreate`. */
export const StreamFlag = { DEFAULT: 0, NON_BLOCKING: 1 } as const;

/** `CU_EVENT_*`, for `cuEventCreate`. */
export const EventFlag = { DEFAULT: 0, BLOCKING_SYNC: 1, DISABLE_TIMING: 2, INTERPROCESS: 4 } as const;

/** `CU_MEMHOSTREGISTER_*`, for `cuMemHostRegister`. */
export const HostRegisterFlag = { PORTABLE: 1, DEVICEMAP: 2, READ_ONLY: 8 } as const;

/** `CU_FUNC_ATTRIBUTE_*`, for `cuFuncGetAttribute` and `cuFuncSetAttribute`. */
export const FunctionAttribute = {
  MAX_THREADS_PER_BLOCK: 0,
  SHARED_SIZE_BYTES: 1,
  CONST_SIZE_BYTES: 2,
  LOCAL_SIZE_BYTES: 3,
  NUM_REGS: 4,
  PTX_VERSION: 5,
  BINARY_VERSION: 6,
  CACHE_MODE_CA: 7,
  MAX_DYNAMIC_SHARED_SIZE_BYTES: 8,
  PREFERRED_SHARED_MEMORY_CARVEOUT: 9,
  CLUSTER_SIZE_MUST_BE_SET: 10,
  REQUIRED_CLUSTER_WIDTH: 11,
  REQUIRED_CLUSTER_HEIGHT: 12,
  REQUIRED_CLUSTER_DEPTH: 13,
  NON_PORTABLE_CLUSTER_SIZE_ALLOWED: 14,
  CLUSTER_SCHEDULING_POLICY_PREFERENCE: 15,
} as const;

/** `CU_FUNC_CACHE_*`, for `cuCtxSetCacheConfig` and `cuFuncSetCacheConfig`. */
export const FunctionCache = { PREFER_NONE: 0, PREFER_SHARED: 1, PREFER_L1: 2, PREFER_EQUAL: 3 } as const;

/** `FunctionCache`, by the names that contexts and kernels take. */
export const cacheConfigs = {
  none: FunctionCache.PREFER_NONE,
  shared: FunctionCache.PREFER_SHARED,
  l1: FunctionCache.PREFER_L1,
  equal: FunctionCache.PREFER_EQUAL,
} as const;

/** `CU_LIMIT_*`, for `cuCtxGetLimit` and `cuCtxSetLimit`. */
export const Limit = {
  STACK_SIZE: 0,
  PRINTF_FIFO_SIZE: 1,
  MALLOC_HEAP_SIZE: 2,
  DEV_RUNTIME_SYNC_DEPTH: 3,
  DEV_RUNTIME_PENDING_LAUNCH_COUNT: 4,
  MAX_L2_FETCH_GRANULARITY: 5,
  PERSISTING_L2_CACHE_SIZE: 6,
} as const;

/** `CU_LAUNCH_ATTRIBUTE_*`, for `cuLaunchKernelEx`. The simulator never starts a kernel early, whatever the last of them allows. */
export const LaunchAttributeId = {
  COOPERATIVE: 2,
  CLUSTER_DIMENSION: 4,
  PROGRAMMATIC_STREAM_SERIALIZATION: 6,
} as const;

/** `CU_TENSOR_MAP_DATA_TYPE_*`, for `cuTensorMapEncodeTiled`. */
export const TensorMapDataType = {
  UINT8: 0,
  UINT16: 1,
  UINT32: 2,
  INT32: 3,
  UINT64: 4,
  INT64: 5,
  FLOAT16: 6,
  FLOAT32: 7,
  FLOAT64: 8,
  BFLOAT16: 9,
  FLOAT32_FTZ: 10,
  TFLOAT32: 11,
  TFLOAT32_FTZ: 12,
} as const;

/** `CU_MEM_ATTACH_*`, for `cuMemAllocManaged`. */
export const AttachFlag = { GLOBAL: 1, HOST: 2 } as const;

/** `CU_IPC_MEM_*`, for `cuIpcOpenMemHandle`. */
export const IpcFlag = { LAZY_ENABLE_PEER_ACCESS: 1 } as const;

/** `CU_POINTER_ATTRIBUTE_*`, for `cuPointerGetAttribute`. */
export const PointerAttribute = { DEVICE_POINTER: 3, HOST_POINTER: 4 } as const;

/** `CU_MEMPOOL_ATTR_*`, for `cuMemPoolGetAttribute` and `cuMemPoolSetAttribute`. */
export const PoolAttribute = { RELEASE_THRESHOLD: 4, RESERVED_MEM_CURRENT: 5, USED_MEM_CURRENT: 7 } as const;

/** `CU_MEM_*`, for the structs of `cuMemPoolCreate` and `cuMemPoolSetAccess`. */
export const MemoryConstant = {
  ALLOCATION_TYPE_PINNED: 1,
  HANDLE_TYPE_NONE: 0,
  LOCATION_TYPE_DEVICE: 1,
  ACCESS_FLAGS_PROT_NONE: 0,
  ACCESS_FLAGS_PROT_READWRITE: 3,
} as const;

/** `CU_MEMORYTYPE_*`, for the ends of a 2D or 3D copy. */
export const MemoryType = { HOST: 1, DEVICE: 2, ARRAY: 3, UNIFIED: 4 } as const;

/** `CU_AD_FORMAT_*`: the type of a texel's channels. */
export const ArrayFormat = {
  UNSIGNED_INT8: 1,
  UNSIGNED_INT16: 2,
  UNSIGNED_INT32: 3,
  SIGNED_INT8: 8,
  SIGNED_INT16: 9,
  SIGNED_INT32: 10,
  HALF: 16,
  FLOAT: 32,
} as const;

/** `CUDA_ARRAY3D_*`, for `cuArray3DCreate`. */
export const ArrayFlag = { LAYERED: 1, SURFACE_LDST: 2, CUBEMAP: 4 } as const;

/** `CU_RESOURCE_TYPE_*`, for `cuTexObjectCreate` and `cuSurfObjectCreate`. */
export const ResourceType = { ARRAY: 0, LINEAR: 2, PITCH2D: 3 } as const;

/** `CU_TR_ADDRESS_MODE_*`, for `cuTexObjectCreate`. */
export const AddressMode = { WRAP: 0, CLAMP: 1, MIRROR: 2, BORDER: 3 } as const;

/** `CU_TR_FILTER_MODE_*`, for `cuTexObjectCreate`. */
export const FilterMode = { POINT: 0, LINEAR: 1 } as const;

/** `CU_TRSF_*`, for `cuTexObjectCreate`. */
export const TextureFlag = { READ_AS_INTEGER: 1, NORMALIZED_COORDINATES: 2 } as const;

/** `CU_STREAM_CAPTURE_MODE_*`, for `cuStreamBeginCapture` and `cuThreadExchangeStreamCaptureMode`. */
export const CaptureMode = { GLOBAL: 0, THREAD_LOCAL: 1, RELAXED: 2 } as const;

/** `CU_STREAM_CAPTURE_STATUS_*`, from `cuStreamIsCapturing`. */
export const CaptureStatus = { NONE: 0, ACTIVE: 1, INVALIDATED: 2 } as const;

/** `CUDA_GRAPH_INSTANTIATE_FLAG_*`, for `cuGraphInstantiateWithFlags`. */
export const GraphInstantiateFlag = { AUTO_FREE_ON_LAUNCH: 1 } as const;

/** `CU_GRAPH_DEBUG_DOT_FLAGS_*`, for `cuGraphDebugDotPrint`. */
export const GraphDotFlag = { VERBOSE: 1 } as const;

/** `CU_GRAPH_EXEC_UPDATE_*`: why `cuGraphExecUpdate` failed. */
export const GraphUpdateResult = {
  ERROR: 1,
  ERROR_TOPOLOGY_CHANGED: 2,
  ERROR_NODE_TYPE_CHANGED: 3,
  ERROR_FUNCTION_CHANGED: 4,
  ERROR_PARAMETERS_CHANGED: 5,
  ERROR_NOT_SUPPORTED: 6,
  ERROR_UNSUPPORTED_FUNCTION_CHANGE: 7,
  ERROR_ATTRIBUTES_CHANGED: 8,
} as const;

/** `CU_LAUNCH_PARAM_*`: the keys of `cuLaunchKernel`'s `extra` list. */
export const LaunchParam = { END: 0, BUFFER_POINTER: 1, BUFFER_SIZE: 2 } as const;

/** `CU_JIT_*`, for `cuModuleLoadDataEx`. */
export const JitOption = { ERROR_LOG_BUFFER: 5, ERROR_LOG_BUFFER_SIZE_BYTES: 6, SPLIT_COMPILE: 34 } as const;

/** `CU_JIT_INPUT_*`, for `cuLinkAddData`. */
export const JitInputType = { CUBIN: 0, PTX: 1, FATBINARY: 2, OBJECT: 3, LIBRARY: 4 } as const;
