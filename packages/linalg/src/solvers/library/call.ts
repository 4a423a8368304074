// Giving cuSOLVER work, one matrix at a time. All of this is for use in a scope.

import { empty, type NDArray, zeros } from '@cu/array';
import { chooseStream } from '@cu/array/internal';
import { dtypes } from '@cu/base';
import { defineKind, type Marker } from '@cu/context/internal';
import type { DevicePointer, LibraryApi } from '@cu/driver';
import { dataTypes } from '../../cublas/call.ts';
import { type CusolverHandle, cusolverHandleRelease, type cusolverLibrary } from '../../cusolver/library.ts';
import { callLibrary } from '../../library-call.ts';
import { handleCache } from '../../object-cache.ts';
import type { Stack } from '../engine/engine.ts';

/** The functions of cuSOLVER. */
export type Cusolver = LibraryApi<typeof cusolverLibrary>;

/** The last arguments of a generic function: the type to compute in, the workspace on the device and on the host, and `info`. */
type Work = [number, DevicePointer, number, Uint8Array, number, DevicePointer];

/** One of cuSOLVER's functions, for the matrix `item` of its stacks. */
export interface Routine {
  /** The stacks that it writes, the first of which has the dtype to compute in. It also reads that one. */
  readonly writes: readonly [Stack, ...NDArray[]];
  /** Those that it only reads. */
  readonly reads?: readonly NDArray[];
  /** The bytes of workspace that it needs on the device and on the host, if any. */
  query?(handle: CusolverHandle, computeType: number): readonly [number, number];
  run(handle: CusolverHandle, item: number, work: Work): void;
}

/** `end` is the point after a handle's last work. A handle has memory of its own, which two streams must not use at once. */
const useHandle = handleCache<Cusolver, { handle: CusolverHandle; end?: Marker }>(
  defineKind({ name: 'cuSOLVER handle', destroy: cusolverHandleRelease }),
  (cusolver) => cusolver.cusolverDnCreate(),
);

/** Runs a routine on each matrix. It returns their `info`, of the shape `[batch, 1]`, in which 0 means success. */
export function forEachMatrix(cusolver: Cusolver, { writes, reads = [], query, run }: Routine): NDArray<'int32'> {
  const [first] = writes;
  const [batch, computeType] = [first.shape[0] as number, dataTypes[first.dtype] as number];
  const info = zeros([batch, 1], 'int32');
  const stream = chooseStream('cuSOLVER', [...writes, ...reads, info]);
  const cached = useHandle(stream, cusolver);
  const { handle } = cached;
  const [deviceBytes, hostBytes] = query ? stream.context.withinSlow(() => query(handle, computeType)) : [0, 0];
  using workspace = empty([Math.max(1, deviceBytes)], 'uint8');
  const onHost = new Uint8Array(Math.max(1, hostBytes));
  if (cached.end) stream.waitFor(cached.end);
  callLibrary(
    'cuSOLVER',
    stream,
    { reads: [first, ...reads], writes: [...writes, info], workspace },
    (streamHandle) => {
      cusolver.cusolverDnSetStream(handle, streamHandle);
      for (let item = 0; item < batch; item++) {
        run(handle, item, [computeType, workspace.address, deviceBytes, onHost, hostBytes, addressOf(info, item)]);
      }
    },
  );
  cached.end = stream.mark();
  return info;
}

/** A copy of a stack in which each column is contiguous, as the libraries need. */
export function columnMajor(x: Stack): Stack {
  return x.swapAxes(1, 2).copy().swapAxes(1, 2);
}

/** A stack like that, with arbitrary values, and the batch and the dtype of `like`. */
export function emptyColumnMajor(like: Stack, rows: number, columns: number): Stack {
  return empty([like.shape[0] as number, columns, rows], like.dtype).swapAxes(1, 2);
}

/** Where one item of a batch starts. */
export function addressOf(x: NDArray, item: number): DevicePointer {
  return x.address + item * (x.strides[0] as number) * dtypes[x.dtype].bytes;
}

/** The arguments for one vector of a batch. */
export function vectorOf(x: NDArray, item: number): [type: number, address: DevicePointer] {
  return [dataTypes[x.dtype] as number, addressOf(x, item)];
}

/** The arguments for one matrix of a column-major stack. */
export function matrixOf(x: Stack, item: number): [type: number, address: DevicePointer, pitch: number] {
  return [...vectorOf(x, item), x.shape[1] as number];
}
