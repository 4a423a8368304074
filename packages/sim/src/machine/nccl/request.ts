// One rank's call of a collective, a send or a receive, and the checks that it can pass by itself.

import { NcclDataType, NcclRedOp } from '@cu/driver/internal';
import { hex } from '../../executor/errors.ts';
import { Refusal } from '../common/refusal.ts';
import { whereabouts } from '../common/whereabouts.ts';
import type { Allocation } from '../memory/allocation.ts';
import type { Call } from '../state/call.ts';
import type { Communicator } from './communicator.ts';
import { elementBytes } from './reduction.ts';

/** The functions that move data. */
type Kind = `nccl${'AllReduce' | 'Reduce' | 'Broadcast' | 'AllGather' | 'ReduceScatter' | 'Send' | 'Recv'}`;

/** The arguments of such a function, but for its communicator and stream. */
export interface Arguments {
  readonly kind: Kind;
  readonly source?: number;
  readonly destination?: number;
  readonly count: number;
  readonly dataType: number;
  readonly op?: number;
  readonly root?: number;
  readonly peer?: number;
}

/** Bytes of an allocation. */
export interface Range {
  readonly allocation: Allocation;
  readonly address: number;
  readonly byteCount: number;
}

/** A call that has been checked. */
export interface Request extends Arguments {
  readonly comm: Communicator;
  readonly by: string;
  /** The size of `count` elements. */
  readonly shareBytes: number;
  readonly reads: Range | undefined;
  readonly writes: Range | undefined;
}

const [typeNames, opNames] = [Object.keys(NcclDataType), Object.keys(NcclRedOp)];

/** Checks a call, and finds its memory. */
export function requestOf(call: Call, comm: Communicator, args: Arguments): Request {
  checkArguments(comm, args);
  const { kind, source, destination, count, dataType, root } = args;
  const { rank, clique } = comm;
  const shareBytes = count * elementBytes(dataType);
  const range = (address: number | undefined, whole: Kind, rootOnly: Kind): Range | undefined =>
    address === undefined || count === 0 || (kind === rootOnly && rank !== root)
      ? undefined
      : rangeAt(call, comm, address, shareBytes * (kind === whole ? clique.size : 1));
  const reads = range(source, 'ncclReduceScatter', 'ncclBroadcast');
  const writes = range(destination, 'ncclAllGather', 'ncclReduce');
  for (const range of [reads, writes]) if (range && comm.isDirect) checkDirectAccess(comm, range.allocation);
  if (reads && writes && call.state.settings.checks) checkOverlap(reads, writes, rank * shareBytes);
  return { ...args, comm, by: whereabouts(call.caller), shareBytes, reads, writes };
}

/** What the ranks of one meeting must agree on. */
export function termsOf({ kind, count, dataType, op, root, peer }: Request): string {
  return [peer === undefined && kind, count, dataType, op, root].join();
}

/** A call in words: "ncclReduce (8 of float32, sum, root 0)". */
export function describeRequest({ kind, count, dataType, op, root, peer }: Request): string {
  const terms = [
    `${count} of ${typeNames[dataType]}`,
    op !== undefined && opNames[op],
    root !== undefined && `root ${root}`,
    peer !== undefined && `${kind === 'ncclSend' ? 'to' : 'from'} rank ${peer}`,
  ];
  return `${kind} (${terms.filter(Boolean).join(', ').toLowerCase()})`;
}

function checkArguments({ clique }: Communicator, { dataType, op = 0, root, peer }: Arguments): void {
  const other = root ?? peer ?? 0;
  const fault =
    (!typeNames[dataType] && `There is no data type ${dataType}.`) ||
    (!opNames[op] && `There is no reduction ${op}.`) ||
    ((other < 0 || other >= clique.size) && `The ranks are 0 to ${clique.size - 1}.`);
  if (fault) throw new Refusal('ncclInvalidArgument', fault);
}

/** NCCL takes any address, and its kernel would go out of bounds. */
function rangeAt({ state }: Call, { context, rank }: Communicator, address: number, byteCount: number): Range {
  const allocation = state.space.liveAt(address);
  if (!allocation) {
    const last = state.space.latestAt(address);
    if (last?.freedBy) throw new Refusal('CU_SIM_USE_AFTER_FREE', `${hex(address)} is in ${last}.`);
    throw new Refusal('CU_SIM_OUT_OF_BOUNDS', `${hex(address)} is in no live allocation.`);
  }
  const excess = address + byteCount - allocation.end;
  if (excess > 0) {
    throw new Refusal('CU_SIM_OUT_OF_BOUNDS', `Its ${byteCount} bytes reach ${excess} past the end of ${allocation}.`);
  }
  if (allocation.origin.kind !== 'host' && allocation.context.device !== context.device) {
    throw new Refusal('CU_SIM_WRONG_CONTEXT', `Rank ${rank} is on ${context.device}, and was given ${allocation}.`);
  }
  return { allocation, address, byteCount };
}

/** A grant of peer access, which NCCL makes for itself, does not cover the memory of pools. */
function checkDirectAccess({ clique, context: { device }, rank }: Communicator, allocation: Allocation): void {
  const { origin } = allocation;
  if (origin.kind !== 'pool') return;
  const barred = [...clique.members.values()].find(
    ({ context: { device: peer } }) => peer.canAccess(device) && !origin.pool.grants.has(peer),
  );
  if (!barred) return;
  throw new Refusal(
    'CU_SIM_WRONG_CONTEXT',
    `Rank ${rank} was given ${allocation}, from a pool to which ${barred.context.device} has no access.\n` +
      `Before NCCL 2.23, rank ${barred.rank} would use that memory directly, and fault.\n` +
      'Set NCCL_P2P_DIRECT_DISABLE=1 before joining, or grant access with cuMemPoolSetAccess.',
  );
}

/** In place, the two are the same, or the smaller is the rank's own share of the larger. */
function checkOverlap(reads: Range, writes: Range, ownOffset: number): void {
  const [small, large] = reads.byteCount < writes.byteCount ? [reads, writes] : [writes, reads];
  const offset = small.address - large.address;
  const inPlace = small.byteCount === large.byteCount ? 0 : ownOffset;
  if (offset === inPlace || offset >= large.byteCount || -offset >= small.byteCount) return;
  throw new Refusal(
    'CU_SIM_DATA_RACE',
    `Its source and destination overlap, ${offset} bytes apart, in ${reads.allocation}.\n` +
      `To work in place, they must be ${inPlace} bytes apart.`,
  );
}
