import type { Copy2D, Copy3D, PeerCopy3D } from './copy-structs.ts';
import * as c from './params.ts';
import type { AccessDescription, PoolProperties } from './structs.ts';
import type { ArrayDescription, ResourceDescription, TextureDescription } from './texture-structs.ts';

/** One function of the driver, or of a library. */
export interface DriverFunction<Params extends readonly c.Param[] = readonly c.Param[]> {
  readonly symbol: string;
  readonly params: Params;
  /** It answers true for success and false for `CUDA_ERROR_NOT_READY`. */
  readonly isQuery?: true;
  /** It returns a C string in place of a status. */
  readonly returnsText?: true;
  /** The CUDA version that brought it, if that is after 12.0. */
  readonly since?: string;
  /** The header that declares it, if that is not cuda.h. */
  readonly header?: string;
}

/** A function that returns a status. */
export function fn<Params extends c.Param[]>(symbol: string, ...params: Params): DriverFunction<Params> {
  return { symbol, params };
}

function query<Params extends c.Param[]>(
  symbol: string,
  ...params: Params
): DriverFunction<Params> & { readonly isQuery: true } {
  return { symbol, params, isQuery: true };
}

const { out } = c;
const flags = c.uint('flags');
const stream = c.nullable(c.stream());
const [to, from] = [c.pointer('destination'), c.pointer('source')];
const [toContext, fromContext] = [c.context('destinationContext'), c.context('sourceContext')];
const count = c.size('count');
const inputType = c.enumeration('CUjitInputType', 'type');
const jitOptions = [c.uint('optionCount'), c.address('CUjit_option *'), c.address('void **')] as const;
const [pitch, width, height] = [c.size('pitch'), c.size('width'), c.size('height')];
const copy2D = c.struct<Copy2D>('CUDA_MEMCPY2D', 'copy');
const copy3D = c.struct<Copy3D>('CUDA_MEMCPY3D', 'copy');
const peerCopy3D = c.struct<PeerCopy3D>('CUDA_MEMCPY3D_PEER', 'copy');
const resource = c.struct<ResourceDescription>('CUDA_RESOURCE_DESC', 'resource');
const poolAttribute = c.enumeration('CUmemPool_attribute', 'attribute');
const limit = c.enumeration('CUlimit', 'limit');
const cacheConfig = c.enumeration('CUfunc_cache', 'config');
const captureMode = c.enumeration('CUstreamCaptureMode', 'mode');

/** Every function of `Backend`. The libcuda binding, the simulator's transport and the types all come from here. */
export const functions = {
  cuInit: fn('cuInit', flags),
  cuDriverGetVersion: fn('cuDriverGetVersion', out(c.int())),

  cuDeviceGet: fn('cuDeviceGet', out(c.device()), c.int('ordinal')),
  cuDeviceGetCount: fn('cuDeviceGetCount', out(c.int())),
  cuDeviceGetName: fn('cuDeviceGetName', c.outString, c.device()),
  cuDeviceGetPCIBusId: fn('cuDeviceGetPCIBusId', c.outString, c.device()),
  cuDeviceGetByPCIBusId: fn('cuDeviceGetByPCIBusId', out(c.device()), c.string('pciBusId')),
  cuDeviceTotalMem: fn('cuDeviceTotalMem_v2', out(c.size()), c.device()),
  cuDeviceGetAttribute: fn(
    'cuDeviceGetAttribute',
    out(c.int()),
    c.enumeration('CUdevice_attribute', 'attribute'),
    c.device(),
  ),
  cuDeviceCanAccessPeer: fn('cuDeviceCanAccessPeer', out(c.boolean()), c.device(), c.device('peer')),

  cuDevicePrimaryCtxRetain: fn('cuDevicePrimaryCtxRetain', out(c.context()), c.device()),
  cuDevicePrimaryCtxRelease: fn('cuDevicePrimaryCtxRelease_v2', c.device()),
  cuDevicePrimaryCtxReset: fn('cuDevicePrimaryCtxReset_v2', c.device()),
  cuDevicePrimaryCtxSetFlags: fn('cuDevicePrimaryCtxSetFlags_v2', c.device(), flags),
  /** Returns `[flags, active]`. */
  cuDevicePrimaryCtxGetState: fn('cuDevicePrimaryCtxGetState', c.device(), out(c.uint()), out(c.boolean())),

  cuCtxCreate: fn('cuCtxCreate_v2', out(c.context()), flags, c.device()),
  cuCtxDestroy: fn('cuCtxDestroy_v2', c.context()),
  cuCtxPushCurrent: fn('cuCtxPushCurrent_v2', c.context()),
  cuCtxPopCurrent: fn('cuCtxPopCurrent_v2', out(c.context())),
  cuCtxSetCurrent: fn('cuCtxSetCurrent', c.nullable(c.context())),
  cuCtxGetCurrent: fn('cuCtxGetCurrent', out(c.nullable(c.context()))),
  cuCtxGetDevice: fn('cuCtxGetDevice', out(c.device())),
  cuCtxGetFlags: fn('cuCtxGetFlags', out(c.uint())),
  cuCtxGetId: fn('cuCtxGetId', c.nullable(c.context()), out(c.id())),
  cuCtxSynchronize: fn('cuCtxSynchronize'),
  cuCtxEnablePeerAccess: fn('cuCtxEnablePeerAccess', c.context('peer'), flags),
  cuCtxDisablePeerAccess: fn('cuCtxDisablePeerAccess', c.context('peer')),
  cuCtxGetLimit: fn('cuCtxGetLimit', out(c.size()), limit),
  cuCtxSetLimit: fn('cuCtxSetLimit', limit, c.size('value')),
  cuCtxGetCacheConfig: fn('cuCtxGetCacheConfig', out(cacheConfig)),
  cuCtxSetCacheConfig: fn('cuCtxSetCacheConfig', cacheConfig),
  /** Returns `[least, greatest]`. A greater priority is a lower number. */
  cuCtxGetStreamPriorityRange: fn('cuCtxGetStreamPriorityRange', out(c.int()), out(c.int())),
  cuProfilerStart: { ...fn('cuProfilerStart'), header: 'cudaProfiler.h' },
  cuProfilerStop: { ...fn('cuProfilerStop'), header: 'cudaProfiler.h' },

  /** Returns `[freeBytes, totalBytes]`. */
  cuMemGetInfo: fn('cuMemGetInfo_v2', out(c.size()), out(c.size())),
  cuMemAlloc: fn('cuMemAlloc_v2', out(c.pointer()), c.size()),
  cuMemFree: fn('cuMemFree_v2', c.pointer()),
  /** Returns `[base, byteCount]`. */
  cuMemGetAddressRange: fn('cuMemGetAddressRange_v2', out(c.pointer()), out(c.size()), c.pointer()),
  cuMemAllocAsync: fn('cuMemAllocAsync', out(c.pointer()), c.size(), stream),
  cuMemAllocFromPoolAsync: fn('cuMemAllocFromPoolAsync', out(c.pointer()), c.size(), c.pool(), stream),
  cuMemFreeAsync: fn('cuMemFreeAsync', c.pointer(), stream),

  cuMemAllocManaged: fn('cuMemAllocManaged', out(c.pointer()), c.size(), flags),
  /** The device -1 is the host. */
  cuMemPrefetchAsync: fn('cuMemPrefetchAsync', c.pointer(), count, c.device(), stream),
  /** For the attributes of `PointerAttribute`, whose values have 64 bits. */
  cuPointerGetAttribute: fn(
    'cuPointerGetAttribute',
    c.outAttributeValue,
    c.enumeration('CUpointer_attribute', 'attribute'),
    c.pointer(),
  ),

  /** An IPC handle is its 64 bytes in hexadecimal. */
  cuIpcGetMemHandle: fn('cuIpcGetMemHandle', out(c.ipcMemory()), c.pointer()),
  cuIpcOpenMemHandle: fn('cuIpcOpenMemHandle_v2', out(c.pointer()), c.ipcMemory(), flags),
  cuIpcCloseMemHandle: fn('cuIpcCloseMemHandle', c.pointer()),
  cuIpcGetEventHandle: fn('cuIpcGetEventHandle', out(c.ipcEvent()), c.event()),
  cuIpcOpenEventHandle: fn('cuIpcOpenEventHandle', out(c.event()), c.ipcEvent()),

  cuMemPoolCreate: fn('cuMemPoolCreate', out(c.pool()), c.struct<PoolProperties>('CUmemPoolProps', 'properties')),
  cuMemPoolDestroy: fn('cuMemPoolDestroy', c.pool()),
  cuMemPoolTrimTo: fn('cuMemPoolTrimTo', c.pool(), c.size('minBytesToKeep')),
  cuMemPoolGetAttribute: fn('cuMemPoolGetAttribute', c.pool(), poolAttribute, c.outAttributeValue),
  cuMemPoolSetAttribute: fn('cuMemPoolSetAttribute', c.pool(), poolAttribute, c.attributeValue()),
  cuMemPoolSetAccess: fn(
    'cuMemPoolSetAccess',
    c.pool(),
    c.structArray<AccessDescription>('CUmemAccessDesc', 'map'),
    count,
  ),

  /** The caller keeps `host` reachable until it is unregistered. */
  cuMemHostRegister: fn('cuMemHostRegister_v2', c.hostAddress(), c.size(), flags),
  cuMemHostUnregister: fn('cuMemHostUnregister', c.hostAddress()),
  cuMemHostGetDevicePointer: fn('cuMemHostGetDevicePointer_v2', out(c.pointer()), c.hostAddress(), flags),

  cuMemcpyHtoD: fn('cuMemcpyHtoD_v2', to, c.hostSource(), c.size()),
  cuMemcpyDtoH: fn('cuMemcpyDtoH_v2', c.hostDestination(), from, c.size()),
  cuMemcpyDtoD: fn('cuMemcpyDtoD_v2', to, from, c.size()),
  cuMemcpyPeer: fn('cuMemcpyPeer', to, toContext, from, fromContext, c.size()),
  cuMemcpyHtoDAsync: fn('cuMemcpyHtoDAsync_v2', to, c.hostSource(), c.size(), stream),
  cuMemcpyDtoHAsync: fn('cuMemcpyDtoHAsync_v2', c.hostDestination(), from, c.size(), stream),
  cuMemcpyDtoDAsync: fn('cuMemcpyDtoDAsync_v2', to, from, c.size(), stream),
  cuMemcpyPeerAsync: fn('cuMemcpyPeerAsync', to, toContext, from, fromContext, c.size(), stream),
  cuMemsetD8: fn('cuMemsetD8_v2', to, c.uchar('value'), count),
  cuMemsetD16: fn('cuMemsetD16_v2', to, c.ushort('value'), count),
  cuMemsetD32: fn('cuMemsetD32_v2', to, c.uint('value'), count),
  cuMemsetD8Async: fn('cuMemsetD8Async', to, c.uchar('value'), count, stream),
  cuMemsetD16Async: fn('cuMemsetD16Async', to, c.ushort('value'), count, stream),
  cuMemsetD32Async: fn('cuMemsetD32Async', to, c.uint('value'), count, stream),

  /** Returns `[pointer, pitch]`. */
  cuMemAllocPitch: fn('cuMemAllocPitch_v2', out(c.pointer()), out(pitch), width, height, c.uint('elementBytes')),
  cuMemcpy2D: fn('cuMemcpy2D_v2', copy2D),
  cuMemcpy2DUnaligned: fn('cuMemcpy2DUnaligned_v2', copy2D),
  cuMemcpy3D: fn('cuMemcpy3D_v2', copy3D),
  cuMemcpy3DPeer: fn('cuMemcpy3DPeer', peerCopy3D),
  cuMemcpy2DAsync: fn('cuMemcpy2DAsync_v2', copy2D, stream),
  cuMemcpy3DAsync: fn('cuMemcpy3DAsync_v2', copy3D, stream),
  cuMemcpy3DPeerAsync: fn('cuMemcpy3DPeerAsync', peerCopy3D, stream),
  cuMemsetD2D8: fn('cuMemsetD2D8_v2', to, pitch, c.uchar('value'), width, height),
  cuMemsetD2D16: fn('cuMemsetD2D16_v2', to, pitch, c.ushort('value'), width, height),
  cuMemsetD2D32: fn('cuMemsetD2D32_v2', to, pitch, c.uint('value'), width, height),
  cuMemsetD2D8Async: fn('cuMemsetD2D8Async', to, pitch, c.uchar('value'), width, height, stream),
  cuMemsetD2D16Async: fn('cuMemsetD2D16Async', to, pitch, c.ushort('value'), width, height, stream),
  cuMemsetD2D32Async: fn('cuMemsetD2D32Async', to, pitch, c.uint('value'), width, height, stream),

  cuArray3DCreate: fn(
    'cuArray3DCreate_v2',
    out(c.array()),
    c.struct<ArrayDescription>('CUDA_ARRAY3D_DESCRIPTOR', 'description'),
  ),
  cuArrayDestroy: fn('cuArrayDestroy', c.array()),
  cuTexObjectCreate: fn(
    'cuTexObjectCreate',
    out(c.texture()),
    resource,
    c.struct<TextureDescription>('CUDA_TEXTURE_DESC', 'description'),
    c.noResourceView(),
  ),
  cuTexObjectDestroy: fn('cuTexObjectDestroy', c.texture()),
  cuSurfObjectCreate: fn('cuSurfObjectCreate', out(c.surface()), resource),
  cuSurfObjectDestroy: fn('cuSurfObjectDestroy', c.surface()),
  /** Returns the map's 128 bytes in hexadecimal. Each list has the innermost dimension first, and `strides` lacks it. */
  cuTensorMapEncodeTiled: fn(
    'cuTensorMapEncodeTiled',
    out(c.tensorMap()),
    c.enumeration('CUtensorMapDataType', 'dataType'),
    c.paramType<number>('cuuint32_t', 'uint')('rank'),
    c.devicePointer('void *', 'pointer'),
    c.dimensions64('sizes'),
    c.dimensions64('strides'),
    c.dimensions32('box'),
    c.dimensions32('elementStrides'),
    c.enumeration('CUtensorMapInterleave', 'interleave'),
    c.enumeration('CUtensorMapSwizzle', 'swizzle'),
    c.enumeration('CUtensorMapL2promotion', 'l2Promotion'),
    c.enumeration('CUtensorMapFloatOOBfill', 'fill'),
  ),

  cuStreamCreate: fn('cuStreamCreate', out(c.stream()), flags),
  cuStreamCreateWithPriority: fn('cuStreamCreateWithPriority', out(c.stream()), flags, c.int('priority')),
  cuStreamGetPriority: fn('cuStreamGetPriority', stream, out(c.int())),
  cuStreamDestroy: fn('cuStreamDestroy_v2', c.stream()),
  cuStreamGetCtx: fn('cuStreamGetCtx', stream, out(c.context())),
  cuStreamGetFlags: fn('cuStreamGetFlags', stream, out(c.uint())),
  cuStreamQuery: query('cuStreamQuery', stream),
  cuStreamSynchronize: fn('cuStreamSynchronize', stream),
  cuStreamWaitEvent: fn('cuStreamWaitEvent', stream, c.event(), flags),

  cuEventCreate: fn('cuEventCreate', out(c.event()), flags),
  cuEventDestroy: fn('cuEventDestroy_v2', c.event()),
  cuEventRecord: fn('cuEventRecord', c.event(), stream),
  cuEventQuery: query('cuEventQuery', c.event()),
  cuEventSynchronize: fn('cuEventSynchronize', c.event()),
  /** Returns milliseconds. */
  cuEventElapsedTime: fn('cuEventElapsedTime', out(c.float()), c.event('start'), c.event('end')),

  /** It takes no options: the errors of the link's other calls carry the linker's log. */
  cuLinkCreate: fn('cuLinkCreate_v2', out(c.link())),
  /** `name` is for the log. PTX needs no closing NUL. */
  cuLinkAddData: fn('cuLinkAddData_v2', c.link(), inputType, c.image(), c.string('name')),
  /** Returns a copy of the linked image, which outlives the link. */
  cuLinkComplete: fn('cuLinkComplete', c.link(), c.outImage),
  cuLinkDestroy: fn('cuLinkDestroy', c.link()),

  cuModuleLoad: fn('cuModuleLoad', out(c.module()), c.string('path')),
  /** PTX needs no closing NUL. */
  cuModuleLoadData: fn('cuModuleLoadData', out(c.module()), c.image()),
  /** Its one option is `CU_JIT_SPLIT_COMPILE`, of CUDA 13: how many threads may compile the kernels of PTX side by side. */
  cuModuleLoadDataEx: fn('cuModuleLoadDataEx', out(c.module()), c.image(), c.uint('threads')),
  cuModuleUnload: fn('cuModuleUnload', c.module()),
  cuModuleGetFunction: fn('cuModuleGetFunction', out(c.kernel()), c.module(), c.string('name')),
  /** Returns `[pointer, byteCount]`. */
  cuModuleGetGlobal: fn('cuModuleGetGlobal_v2', out(c.pointer()), out(c.size()), c.module(), c.string('name')),
  cuFuncGetAttribute: fn(
    'cuFuncGetAttribute',
    out(c.int()),
    c.enumeration('CUfunction_attribute', 'attribute'),
    c.kernel(),
  ),
  cuFuncSetAttribute: fn(
    'cuFuncSetAttribute',
    c.kernel(),
    c.enumeration('CUfunction_attribute', 'attribute'),
    c.int('value'),
  ),
  cuFuncSetCacheConfig: fn('cuFuncSetCacheConfig', c.kernel(), cacheConfig),
  cuOccupancyMaxActiveBlocksPerMultiprocessor: fn(
    'cuOccupancyMaxActiveBlocksPerMultiprocessor',
    out(c.int()),
    c.kernel(),
    c.int('blockSize'),
    c.size('sharedBytes'),
  ),
  /** Returns `[offset, byteCount]`. Needs CUDA 12.4. */
  cuFuncGetParamInfo: {
    ...fn('cuFuncGetParamInfo', c.kernel(), c.size('index'), out(c.size()), out(c.size())),
    since: '12.4',
  },

  /** The last argument is the kernel's arguments, packed as the kernel lays them out. It may be reused at once. */
  cuLaunchKernel: fn(
    'cuLaunchKernel',
    c.kernel(),
    c.uint('gridX'),
    c.uint('gridY'),
    c.uint('gridZ'),
    c.uint('blockX'),
    c.uint('blockY'),
    c.uint('blockZ'),
    c.uint('sharedBytes'),
    stream,
    c.packedArguments(),
  ),
  /** As `cuLaunchKernel`, with the attributes that make a launch cooperative or give it clusters. */
  cuLaunchKernelEx: fn('cuLaunchKernelEx', c.launchConfig(), c.kernel(), c.packedArguments()),

  cuStreamBeginCapture: fn('cuStreamBeginCapture_v2', stream, captureMode),
  cuStreamEndCapture: fn('cuStreamEndCapture', stream, out(c.graph())),
  /** Returns one of `CaptureStatus`. */
  cuStreamIsCapturing: fn('cuStreamIsCapturing', stream, out(c.enumeration('CUstreamCaptureStatus', 'status'))),
  /** Returns the mode that the thread had. */
  cuThreadExchangeStreamCaptureMode: fn('cuThreadExchangeStreamCaptureMode', captureMode, out(captureMode)),

  cuGraphCreate: fn('cuGraphCreate', out(c.graph()), flags),
  cuGraphDestroy: fn('cuGraphDestroy', c.graph()),
  cuGraphAddKernelNode: fn(
    'cuGraphAddKernelNode_v2',
    out(c.graphNode()),
    c.graph(),
    c.graphNodes('dependencies'),
    count,
    c.kernelNode(),
  ),
  cuGraphDebugDotPrint: fn('cuGraphDebugDotPrint', c.graph(), c.string('path'), flags),
  cuGraphInstantiateWithFlags: fn('cuGraphInstantiateWithFlags', out(c.graphExec()), c.graph(), c.id('flags')),
  cuGraphUpload: fn('cuGraphUpload', c.graphExec(), stream),
  cuGraphLaunch: fn('cuGraphLaunch', c.graphExec(), stream),
  cuGraphExecDestroy: fn('cuGraphExecDestroy', c.graphExec()),
  /** It returns nothing: the error of a refused update gives the reason. */
  cuGraphExecUpdate: fn('cuGraphExecUpdate_v2', c.graphExec(), c.graph()),
  cuGraphExecKernelNodeSetParams: fn('cuGraphExecKernelNodeSetParams_v2', c.graphExec(), c.graphNode(), c.kernelNode()),
  cuGraphNodeSetEnabled: fn('cuGraphNodeSetEnabled', c.graphExec(), c.graphNode(), c.uint('isEnabled')),
  cuDeviceGraphMemTrim: fn('cuDeviceGraphMemTrim', c.device()),
};

/** What the libcuda binding makes its methods of: functions that `Backend` lacks, or has in a simpler form. */
export const bindingFunctions = {
  cuLinkCreate: fn('cuLinkCreate_v2', ...jitOptions, out(c.link())),
  cuLinkAddData: fn(
    'cuLinkAddData_v2',
    c.link(),
    inputType,
    { ...c.image(), c: 'void *' },
    c.size(),
    c.string('name'),
    ...jitOptions,
  ),
  cuLinkComplete: fn('cuLinkComplete', c.link(), out(c.address('void *')), out(c.size())),
  cuModuleLoadDataEx: fn(
    'cuModuleLoadDataEx',
    out(c.module()),
    c.image(),
    c.uint('optionCount'),
    { ...c.hostAddress('options'), c: 'CUjit_option *' },
    { ...c.hostAddress('values'), c: 'void **' },
  ),
  cuLaunchKernelEx: fn(
    'cuLaunchKernelEx',
    c.address('const CUlaunchConfig *'),
    c.kernel(),
    c.address('void **'),
    c.address('void **'),
  ),
  cuThreadExchangeStreamCaptureMode: fn('cuThreadExchangeStreamCaptureMode', {
    ...c.hostAddress('mode'),
    c: 'CUstreamCaptureMode *',
  }),
  cuGraphExecUpdate: fn('cuGraphExecUpdate_v2', c.graphExec(), c.graph(), {
    ...c.hostAddress('resultInfo'),
    c: 'CUgraphExecUpdateResultInfo *',
  }),
};

/** The name of a function of `Backend`. */
export type FunctionName = keyof typeof functions;

/** The parameters that a caller passes. */
export function inputsOf({ params }: DriverFunction): c.Param[] {
  return params.filter((param) => !param.out);
}
