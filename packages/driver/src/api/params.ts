// The types of parameter that tables of functions are written with. Each says what it is in C and in TypeScript.

import type * as handles from './handles.ts';
import type { KernelNodeParams, LaunchConfig } from './launch-config.ts';
import type { StructLayout } from './layout.ts';
import { structs } from './structs.ts';

/** How a value crosses between JavaScript and C. */
export type Passing =
  | 'int'
  | 'uint8'
  | 'uint16'
  | 'uint'
  | 'int64'
  /** An array of them, or NULL. */
  | 'int64s'
  | 'uint64'
  | 'uint64-by-reference'
  | 'handle'
  | 'handles'
  /** A pointer for which we pass nothing but NULL. */
  | 'null'
  | 'boolean'
  | 'float'
  | 'string'
  /** A struct of 64 opaque bytes, passed by value. */
  | 'ipc-handle'
  /** The same, of 128 bytes. */
  | 'unique-id'
  /** A result of 128 opaque bytes, which the driver writes at a multiple of 64. */
  | 'tensor-map'
  /** Up to five numbers, one for each dimension of a tensor. */
  | 'dimensions32'
  | 'dimensions64'
  | 'launch-config'
  | 'kernel-node'
  /** Memory that the driver reads, writes or only takes the address of. */
  | 'host-source'
  | 'host-destination'
  | 'host-address'
  /** Bytes that are copied at the call: a module's image, or a launch's packed arguments. */
  | 'bytes'
  | 'struct'
  | 'structs';

/** The most dimensions that a tensor map has. */
export const maxTensorRank = 5;

/** One parameter of a driver function, whose TypeScript type is `T`. */
export interface Param<T = unknown, Out extends boolean = boolean> {
  readonly name: string;
  /** Its C type. A few parameters stand for two in C, and list both. */
  readonly c: string;
  readonly passing: Passing;
  readonly out: Out;
  readonly layout?: StructLayout;
  /** Never set: it only carries the type. */
  readonly type?: T;
}

/** Makes parameters of one C type. */
export function paramType<T>(c: string, passing: Passing, defaultName = ''): (name?: string) => Param<T, false> {
  return (name = defaultName) => ({ name, c, passing, out: false });
}

// Numbers and text.
export const int = paramType<number>('int', 'int');
export const uint = paramType<number>('unsigned int', 'uint');
export const uchar = paramType<number>('unsigned char', 'uint8');
export const ushort = paramType<number>('unsigned short', 'uint16');
export const size = paramType<number>('size_t', 'uint64', 'byteCount');
export const id = paramType<number>('unsigned long long', 'uint64');
export const int64 = paramType<number>('long long', 'int64');
export const int64s = paramType<readonly number[] | null>('long long *', 'int64s');
export const float = paramType<number>('float', 'float');
export const boolean = paramType<boolean>('int', 'boolean');
export const string = paramType<string>('const char *', 'string');
export const pointer = paramType<handles.DevicePointer>('CUdeviceptr', 'uint64', 'pointer');

// Handles.
export const device = paramType<handles.DeviceHandle>('CUdevice', 'int', 'device');
export const context = paramType<handles.ContextHandle>('CUcontext', 'handle', 'context');
export const stream = paramType<handles.StreamHandle>('CUstream', 'handle', 'stream');
export const event = paramType<handles.EventHandle>('CUevent', 'handle', 'event');
export const module = paramType<handles.ModuleHandle>('CUmodule', 'handle', 'module');
export const kernel = paramType<handles.FunctionHandle>('CUfunction', 'handle', 'function');
export const link = paramType<handles.LinkHandle>('CUlinkState', 'handle', 'link');
export const pool = paramType<handles.PoolHandle>('CUmemoryPool', 'handle', 'pool');
export const array = paramType<handles.ArrayHandle>('CUarray', 'handle', 'array');
export const texture = paramType<handles.TextureHandle>('CUtexObject', 'handle', 'texture');
export const surface = paramType<handles.SurfaceHandle>('CUsurfObject', 'handle', 'surface');
export const graph = paramType<handles.GraphHandle>('CUgraph', 'handle', 'graph');
export const graphNode = paramType<handles.GraphNodeHandle>('CUgraphNode', 'handle', 'node');
export const graphNodes = paramType<readonly handles.GraphNodeHandle[]>('const CUgraphNode *', 'handles');
export const graphExec = paramType<handles.GraphExecHandle>('CUgraphExec', 'handle', 'exec');
export const noResourceView = paramType<null>('const CUDA_RESOURCE_VIEW_DESC *', 'null', 'view');

// What crosses by its address, or as a struct.
export const hostSource = paramType<ArrayBufferView>('const void *', 'host-source', 'source');
export const hostDestination = paramType<ArrayBufferView>('void *', 'host-destination', 'destination');
export const hostAddress = paramType<ArrayBufferView>('void *', 'host-address', 'host');
export const image = paramType<Uint8Array>('const void *', 'bytes', 'image');
export const packedArguments = paramType<Uint8Array>('void **, void **', 'bytes', 'params');
export const launchConfig = paramType<LaunchConfig>('const CUlaunchConfig *', 'launch-config', 'config');
export const kernelNode = paramType<KernelNodeParams>('const CUDA_KERNEL_NODE_PARAMS *', 'kernel-node', 'nodeParams');
export const ipcMemory = paramType<string>('CUipcMemHandle', 'ipc-handle', 'handle');
export const ipcEvent = paramType<string>('CUipcEventHandle', 'ipc-handle', 'handle');
export const tensorMap = paramType<string>('CUtensorMap', 'tensor-map');
export const dimensions32 = paramType<readonly number[]>('const cuuint32_t *', 'dimensions32');
export const dimensions64 = paramType<readonly number[]>('const cuuint64_t *', 'dimensions64');
export const attributeValue = paramType<number>('void *', 'uint64-by-reference', 'value');

// Results that `out` cannot make of an input parameter.
export const outAttributeValue: Param<number, true> = { name: '', c: 'void *', passing: 'uint64', out: true };
export const outImage: Param<Uint8Array, true> = { name: '', c: 'void **, size_t *', passing: 'bytes', out: true };
export const outString: Param<string, true> = { name: '', c: 'char *, int', passing: 'string', out: true };

/** A value of a C enum. */
export function enumeration(c: string, name: string): Param<number, false> {
  return { name, c, passing: 'int', out: false };
}

/** A pointer to host memory, given as its address. */
export function address(c: string): Param<number, false> {
  return { name: 'address', c, passing: 'uint64', out: false };
}

/** A pointer to device memory, which a library declares as a pointer of C. */
export function devicePointer(c: string, name: string): Param<handles.DevicePointer, false> {
  return { name, c, passing: 'uint64', out: false };
}

/** A pointer to one struct. */
export function struct<T>(c: keyof typeof structs, name: string): Param<T, false> {
  return { name, c: `const ${c} *`, passing: 'struct', out: false, layout: structs[c] };
}

/** A pointer to an array of structs. */
export function structArray<T>(c: keyof typeof structs, name: string): Param<readonly T[], false> {
  return { ...struct(c, name), passing: 'structs', type: undefined };
}

/** An out-parameter, which becomes a result. */
export function out<T>(param: Param<T, false>): Param<T, true> {
  return { ...param, c: `${param.c} *`, out: true };
}

/** A handle for which NULL has a meaning. */
export function nullable<T>(param: Param<T, false>): Param<T | null, false> {
  return param;
}
