declare const kind: unique symbol;

/** A value that the driver gave out. The brand keeps one kind from being passed as another. */
export type Handle<Kind extends string> = number & { readonly [kind]: Kind };

/** A `CUdevice`. */
export type DeviceHandle = Handle<'device'>;
/** A `CUcontext`. */
export type ContextHandle = Handle<'context'>;
/** A `CUstream`. */
export type StreamHandle = Handle<'stream'>;
/** A `CUevent`. */
export type EventHandle = Handle<'event'>;
/** A `CUmodule`. */
export type ModuleHandle = Handle<'module'>;
/** A `CUfunction`. */
export type FunctionHandle = Handle<'function'>;
/** A `CUarray`. */
export type ArrayHandle = Handle<'array'>;
/** A `CUtexObject`. */
export type TextureHandle = Handle<'texture'>;
/** A `CUsurfObject`. */
export type SurfaceHandle = Handle<'surface'>;
/** A `CUlinkState`. */
export type LinkHandle = Handle<'link'>;
/** A `CUmemoryPool`. */
export type PoolHandle = Handle<'pool'>;
/** A `CUgraph`. */
export type GraphHandle = Handle<'graph'>;
/** A `CUgraphNode`. */
export type GraphNodeHandle = Handle<'graph node'>;
/** A `CUgraphExec`. */
export type GraphExecHandle = Handle<'graph exec'>;

/** A `CUdeviceptr`. It has no brand, because addresses take arithmetic. */
export type DevicePointer = number;
