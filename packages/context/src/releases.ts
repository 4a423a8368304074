import type {
  ArrayHandle,
  Backend,
  EventHandle,
  GraphExecHandle,
  GraphHandle,
  ModuleHandle,
  StreamHandle,
  SurfaceHandle,
  TextureHandle,
} from '@cu/driver';
import { freeForeign, viewAt } from '@cu/driver/internal';
import { letGo } from './keeper.ts';
import type { Ledger } from './ledger.ts';
import { destroyLibraryObject } from './library-objects.ts';
import { releaseManagedBytes } from './managed-bytes.ts';
import type { Row, RowKind } from './row.ts';

type Release = (cu: Backend, handle: number, ledger: Ledger, key: number) => void;

const freeMemory: Release = (cu, pointer) => {
  if (pointer !== 0) cu.cuMemFree(pointer);
};
const letGoOfBytes: Release = (cu, identity, ledger) => releaseManagedBytes(cu, ledger.identified(identity));
const destroyStream: Release = (cu, stream) => cu.cuStreamDestroy(stream as StreamHandle);
const unload: Release = (cu, module) => cu.cuModuleUnload(module as ModuleHandle);
const destroyArray: Release = (cu, array) => cu.cuArrayDestroy(array as ArrayHandle);
const destroyTexture: Release = (cu, texture) => cu.cuTexObjectDestroy(texture as TextureHandle);
const destroySurface: Release = (cu, surface) => cu.cuSurfObjectDestroy(surface as SurfaceHandle);
const unregister: Release = (cu, address) => {
  try {
    cu.cuMemHostUnregister(viewAt(address));
  } finally {
    letGo(address);
  }
};

const releases: Partial<Record<RowKind, Release>> = {
  poolMemory: freeMemory,
  plainMemory: freeMemory,
  pinnedMemory: unregister,
  stagingMemory: unregister,
  retiredHostMemory: unregister,
  managedMemory: letGoOfBytes,
  retiredManagedMemory: letGoOfBytes,
  ipcMemory: (cu, pointer) => cu.cuIpcCloseMemHandle(pointer),
  stream: destroyStream,
  captureStream: destroyStream,
  graph: (cu, graph) => cu.cuGraphDestroy(graph as GraphHandle),
  graphExec: (cu, exec) => cu.cuGraphExecDestroy(exec as GraphExecHandle),
  event: (cu, event) => cu.cuEventDestroy(event as EventHandle),
  module: unload,
  retiredModule: unload,
  array: destroyArray,
  retiredArray: destroyArray,
  texture: destroyTexture,
  retiredTexture: destroyTexture,
  surface: destroySurface,
  retiredSurface: destroySurface,
  taint: (_cu, address) => freeForeign(address),
  libraryObject: (cu, handle, _ledger, key) => destroyLibraryObject(cu, handle, key),
};

/** Gives what a row stands for back to the driver, at once. Its context must be current, and no work may be using it. */
export function releaseInDriver(cu: Backend, row: Pick<Row, 'kind' | 'handle' | 'ledger' | 'key'>): void {
  releases[row.kind]?.(cu, row.handle, row.ledger, row.key);
}

/** Releases what is left of a row after the driver destroyed its context. Pool and managed memory outlive that. */
export function releaseRemains(cu: Backend, row: Row): void {
  const { kind, handle } = row;
  if (kind === 'poolMemory' || kind === 'taint' || releases[kind] === letGoOfBytes) releaseInDriver(cu, row);
  if (releases[kind] === unregister) letGo(handle);
}
