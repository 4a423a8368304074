// One good call of each function, sorted by what the function needs. The rules in the tests are about these groups.

import { fileURLToPath } from 'node:url';
import {
  ArrayFlag,
  ArrayFormat,
  AttachFlag,
  FunctionAttribute,
  Limit,
  MemoryType,
  PointerAttribute,
  PoolAttribute,
} from '@cu/driver';
import { answer, configOf, locationOf, poolOn, ptx, ptxFile, sharedInts } from '../rig.mjs';

const pageable = new Int32Array(4);
const toRegister = [];

/** Functions that change a stack, end a context, link, make graphs, need another process or a Hopper card, or mean something in one context only. They have tests of their own. */
export const unsampled = [
  'cuStreamBeginCapture',
  'cuStreamEndCapture',
  'cuStreamIsCapturing',
  'cuThreadExchangeStreamCaptureMode',
  'cuGraphCreate',
  'cuGraphDestroy',
  'cuGraphAddKernelNode',
  'cuGraphInstantiateWithFlags',
  'cuGraphUpload',
  'cuGraphLaunch',
  'cuGraphExecDestroy',
  'cuGraphExecUpdate',
  'cuGraphExecKernelNodeSetParams',
  'cuGraphNodeSetEnabled',
  'cuGraphDebugDotPrint',
  'cuDeviceGraphMemTrim',
  'cuLinkCreate',
  'cuLinkAddData',
  'cuLinkComplete',
  'cuLinkDestroy',
  'cuTexObjectCreate',
  'cuTexObjectDestroy',
  'cuSurfObjectCreate',
  'cuSurfObjectDestroy',
  'cuCtxCreate',
  'cuCtxDestroy',
  'cuCtxPushCurrent',
  'cuCtxPopCurrent',
  'cuCtxSetCurrent',
  'cuCtxEnablePeerAccess',
  'cuCtxDisablePeerAccess',
  'cuDevicePrimaryCtxRetain',
  'cuDevicePrimaryCtxRelease',
  'cuDevicePrimaryCtxReset',
  'cuTensorMapEncodeTiled',
  'cuIpcGetMemHandle',
  'cuIpcOpenMemHandle',
  'cuIpcCloseMemHandle',
  'cuIpcGetEventHandle',
  'cuIpcOpenEventHandle',
];

/** The arguments of each call, with new things from `rig`, whose context must be current. */
export function samples(rig, stream) {
  const { cu, context, module, kernels } = rig;
  const [to, from] = [rig.ints(4), rig.ints(4)];
  const pool = cu.cuMemPoolCreate(poolOn(0));
  const managed = cu.cuMemAllocManaged(16, AttachFlag.GLOBAL);
  const event = rig.mark(null);
  toRegister.push(sharedInts(4));
  const rows = {
    srcMemoryType: MemoryType.DEVICE,
    srcDevice: from,
    srcPitch: 16,
    dstMemoryType: MemoryType.DEVICE,
    dstDevice: to,
    dstPitch: 16,
    WidthInBytes: 16,
    Height: 1,
  };
  const box = { ...rows, srcHeight: 1, dstHeight: 1, Depth: 1 };
  const peerBox = { ...box, srcContext: context, dstContext: context };
  const shape = { Width: 4, Format: ArrayFormat.FLOAT, NumChannels: 1, Flags: ArrayFlag.SURFACE_LDST };
  const groups = {
    /** They touch no context. */
    global: {
      cuInit: [0],
      cuDriverGetVersion: [],
      cuDeviceGet: [0],
      cuDeviceGetCount: [],
      cuDeviceGetName: [0],
      cuDeviceGetPCIBusId: [0],
      cuDeviceGetByPCIBusId: [cu.cuDeviceGetPCIBusId(0)],
      cuDeviceTotalMem: [0],
      cuDeviceGetAttribute: [1, 0],
      cuDeviceCanAccessPeer: [0, 0],
      cuDevicePrimaryCtxSetFlags: [0, 0],
      cuDevicePrimaryCtxGetState: [0],
      cuCtxGetCurrent: [],
      cuPointerGetAttribute: [PointerAttribute.HOST_POINTER, managed],
      cuMemPoolCreate: [poolOn(0)],
      cuMemPoolTrimTo: [pool, 0],
      cuMemPoolGetAttribute: [pool, PoolAttribute.USED_MEM_CURRENT],
      cuMemPoolSetAttribute: [pool, PoolAttribute.RELEASE_THRESHOLD, 0],
      cuMemPoolSetAccess: [pool, [{ location: locationOf(0), flags: 3 }], 1],
      cuMemPoolDestroy: [cu.cuMemPoolCreate(poolOn(0))],
    },
    /** They describe the top of the stack, in whatever state it is. */
    top: { cuCtxGetDevice: [], cuCtxGetFlags: [] },
    /** They work in the current context. */
    current: {
      cuCtxGetId: [null],
      cuCtxSynchronize: [],
      cuCtxGetLimit: [Limit.STACK_SIZE],
      cuCtxSetLimit: [Limit.STACK_SIZE, 1024],
      cuCtxGetCacheConfig: [],
      cuCtxSetCacheConfig: [0],
      cuCtxGetStreamPriorityRange: [],
      cuProfilerStart: [],
      cuProfilerStop: [],
      cuStreamCreateWithPriority: [0, -1],
      cuMemAllocManaged: [16, AttachFlag.GLOBAL],
      cuOccupancyMaxActiveBlocksPerMultiprocessor: [kernels.store, 32, 0],
      cuMemGetInfo: [],
      cuMemAlloc: [16],
      cuMemGetAddressRange: [to],
      cuMemHostRegister: [toRegister.at(-1), 16, 0],
      cuMemHostGetDevicePointer: [rig.pinned(4), 0],
      cuMemcpyHtoD: [to, pageable, 16],
      cuMemcpyDtoH: [pageable, from, 16],
      cuMemcpyDtoD: [to, from, 16],
      cuMemcpyPeer: [to, context, from, context, 16],
      cuMemsetD8: [to, 1, 4],
      cuMemsetD16: [to, 1, 4],
      cuMemsetD32: [to, 1, 4],
      cuMemAllocPitch: [16, 2, 4],
      cuMemcpy2D: [rows],
      cuMemcpy2DUnaligned: [rows],
      cuMemcpy3D: [box],
      cuMemcpy3DPeer: [peerBox],
      cuMemsetD2D8: [to, 8, 1, 1, 2],
      cuMemsetD2D16: [to, 8, 1, 1, 2],
      cuMemsetD2D32: [to, 8, 1, 1, 2],
      cuArray3DCreate: [shape],
      cuStreamCreate: [0],
      cuEventCreate: [0],
      cuModuleLoad: [fileURLToPath(ptxFile)],
      cuModuleLoadData: [ptx],
      cuModuleLoadDataEx: [ptx, 2],
    },
    /** They work in the context of their stream, which for the NULL stream is the current one. */
    stream: {
      cuMemAllocAsync: [16, stream],
      cuMemAllocFromPoolAsync: [16, pool, stream],
      cuMemFreeAsync: [cu.cuMemAllocAsync(16, null), stream],
      cuMemsetD8Async: [to, 1, 4, stream],
      cuMemsetD16Async: [to, 1, 4, stream],
      cuMemsetD32Async: [to, 1, 4, stream],
      cuMemsetD2D8Async: [to, 8, 1, 1, 2, stream],
      cuMemsetD2D16Async: [to, 8, 1, 1, 2, stream],
      cuMemsetD2D32Async: [to, 8, 1, 1, 2, stream],
      cuStreamGetCtx: [stream],
      cuStreamGetFlags: [stream],
      cuStreamGetPriority: [stream],
      cuMemPrefetchAsync: [managed, 16, 0, stream],
      cuStreamQuery: [stream],
      cuStreamSynchronize: [stream],
      cuStreamWaitEvent: [stream, event, 0],
    },
    /** The same, but they also look at the current context if there is one. */
    streamCopy: {
      cuMemcpyHtoDAsync: [to, pageable, 16, stream],
      cuMemcpyDtoHAsync: [pageable, from, 16, stream],
      cuMemcpyDtoDAsync: [to, from, 16, stream],
      cuMemcpyPeerAsync: [to, context, from, context, 16, stream],
      cuMemcpy2DAsync: [rows, stream],
      cuMemcpy3DAsync: [box, stream],
      cuMemcpy3DPeerAsync: [peerBox, stream],
    },
    /** The same as `stream`, but their other handle must be of the stream's context. */
    matched: {
      cuEventRecord: [cu.cuEventCreate(0), stream],
      cuLaunchKernelEx: [configOf({ stream }), kernels.nothing, new Uint8Array()],
      cuLaunchKernel: [kernels.nothing, 1, 1, 1, 1, 1, 1, 0, stream, new Uint8Array()],
    },
    /** They work in the context of their handle. */
    handle: {
      cuStreamDestroy: [rig.stream()],
      cuEventDestroy: [cu.cuEventCreate(0)],
      cuArrayDestroy: [cu.cuArray3DCreate(shape)],
      cuEventQuery: [event],
      cuEventSynchronize: [event],
      cuEventElapsedTime: [event, event],
      cuModuleGetFunction: [module, 'store'],
      cuModuleGetGlobal: [module, 'counter'],
      cuModuleUnload: [cu.cuModuleLoadData(ptx)],
      cuFuncGetAttribute: [0, kernels.store],
      cuFuncSetAttribute: [kernels.store, FunctionAttribute.PREFERRED_SHARED_MEMORY_CARVEOUT, -1],
      cuFuncSetCacheConfig: [kernels.store, 0],
      cuFuncGetParamInfo: [kernels.store, 0],
    },
    /** They work in the context of their address, but also look at the current context if there is one. */
    address: { cuMemFree: [rig.ints(4)], cuMemHostUnregister: [rig.pinned(4)] },
  };
  cu.cuCtxSynchronize();
  return groups;
}

/** Makes every call. A group gives its one answer, or each function's if they differ. */
export function answersByGroup(cu, groups) {
  const entries = Object.entries(groups).map(([group, calls]) => {
    const answers = Object.entries(calls).map(([name, args]) => [name, answer(() => cu[name](...args))]);
    const [[, first]] = answers;
    return [group, answers.every(([, given]) => given === first) ? first : Object.fromEntries(answers)];
  });
  return Object.fromEntries(entries);
}
