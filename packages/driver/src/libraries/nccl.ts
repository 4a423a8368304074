// NCCL's descriptor is here and not in @cu/nccl because the simulator, which lies below that package, implements it.

import { fn } from '../api/functions.ts';
import type { Handle, StreamHandle } from '../api/handles.ts';
import { layout } from '../api/layout.ts';
import * as c from '../api/params.ts';
import { declareLibrary } from './descriptor.ts';

/** An `ncclComm_t`. */
export type CommHandle = Handle<'communicator'>;

/** `ncclDataType_t`. The two kinds of 8-bit float need NCCL 2.24 and sm_90. */
export const NcclDataType = {
  Int8: 0,
  Uint8: 1,
  Int32: 2,
  Uint32: 3,
  Int64: 4,
  Uint64: 5,
  Float16: 6,
  Float32: 7,
  Float64: 8,
  Bfloat16: 9,
  Float8e4m3: 10,
  Float8e5m2: 11,
} as const;

/** `ncclRedOp_t`. */
export const NcclRedOp = { Sum: 0, Prod: 1, Max: 2, Min: 3, Avg: 4 } as const;

/** What `ncclCommGetAsyncError` gives when nothing has failed. */
export const NcclState = { Success: 0, InProgress: 7 } as const;

/** The start of an `ncclConfig_t`. NCCL reads `size` bytes of it, and gives later fields their defaults. */
export type NcclConfig = Readonly<Record<keyof typeof ncclConfigLayout.offsets, number>>;

/** Where an `ncclConfig_t` keeps the fields that it has had since NCCL 2.14. */
export const ncclConfigLayout = layout(
  20,
  { size: [0, 'uint64'], magic: [8, 'uint'], version: [12, 'uint'], blocking: [16, 'int'] },
  { overrun: ({ size }: { size: number }) => (size > 20 ? 'size must be at most 20' : undefined) },
);

/** What `NCCL_CONFIG_INITIALIZER` makes, with `blocking` set. */
export function ncclConfig({ blocking }: { readonly blocking: boolean }): NcclConfig {
  return { size: ncclConfigLayout.byteCount, magic: 0xcafebeef, version: 21400, blocking: Number(blocking) };
}

const comm = c.paramType<CommHandle>('ncclComm_t', 'handle', 'comm')();
const uniqueId = c.paramType<string>('ncclUniqueId', 'unique-id', 'id')();
const config = { ...c.paramType<NcclConfig>('ncclConfig_t *', 'struct', 'config')(), layout: ncclConfigLayout };
const stream = c.paramType<StreamHandle | null>('cudaStream_t', 'handle', 'stream')();
const [from, to] = [c.devicePointer('const void *', 'source'), c.devicePointer('void *', 'destination')];
const elements = [c.size('count'), c.enumeration('ncclDataType_t', 'dataType')] as const;
const op = c.enumeration('ncclRedOp_t', 'op');
const [root, peer] = [c.int('root'), c.int('peer')];

/** NCCL, from version 2.14. */
export const ncclLibrary = declareLibrary({
  name: 'nccl',
  title: 'NCCL',
  majors: [2],
  functions: {
    ncclGetVersion: fn('ncclGetVersion', c.out(c.int())),
    ncclGetLastError: { ...fn('ncclGetLastError', c.nullable(comm)), returnsText: true },
    ncclGetUniqueId: fn('ncclGetUniqueId', c.out(uniqueId)),
    ncclCommInitRankConfig: fn(
      'ncclCommInitRankConfig',
      c.out(comm),
      c.int('rankCount'),
      uniqueId,
      c.int('rank'),
      config,
    ),
    ncclCommGetAsyncError: fn('ncclCommGetAsyncError', comm, c.out(c.enumeration('ncclResult_t', 'state'))),
    ncclCommFinalize: fn('ncclCommFinalize', comm),
    ncclCommDestroy: fn('ncclCommDestroy', comm),
    ncclCommAbort: fn('ncclCommAbort', comm),
    ncclGroupStart: fn('ncclGroupStart'),
    ncclGroupEnd: fn('ncclGroupEnd'),
    ncclAllReduce: fn('ncclAllReduce', from, to, ...elements, op, comm, stream),
    ncclReduce: fn('ncclReduce', from, to, ...elements, op, root, comm, stream),
    ncclBroadcast: fn('ncclBroadcast', from, to, ...elements, root, comm, stream),
    ncclAllGather: fn('ncclAllGather', from, to, ...elements, comm, stream),
    ncclReduceScatter: fn('ncclReduceScatter', from, to, ...elements, op, comm, stream),
    ncclSend: fn('ncclSend', from, ...elements, peer, comm, stream),
    ncclRecv: fn('ncclRecv', to, ...elements, peer, comm, stream),
  },
  statuses: {
    ncclUnhandledCudaError: [
      1,
      'a CUDA call inside NCCL failed',
      "NCCL_DEBUG=WARN shows which. This NCCL may be built for a newer CUDA than the driver's.",
    ],
    ncclSystemError: [2, 'a call of the system or the network failed', 'NCCL_DEBUG=WARN shows which.'],
    ncclInternalError: [3, 'a check inside NCCL failed', 'NCCL_DEBUG=WARN shows which.'],
    ncclInvalidArgument: [4, 'an argument is out of range'],
    ncclInvalidUsage: [5, 'NCCL does not allow this use'],
    ncclRemoteError: [6, 'another rank has ended, or the network has failed'],
  },
  inProgress: NcclState.InProgress,
  lastError: 'ncclGetLastError',
  advice: "Install NCCL 2.14 or later (Linux only): conda-forge's nccl, or NVIDIA's libnccl2 package.",
});
