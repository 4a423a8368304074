import { NcclState, ncclLibrary } from '@cu/driver/internal';
import { hex } from '../../executor/errors.ts';
import { attached, getOrInsert } from '../../util/collections.ts';
import { Refusal } from '../common/refusal.ts';
import type { Steps } from '../common/steps.ts';
import { whereabouts } from '../common/whereabouts.ts';
import type { Caller, Stream } from '../contexts/context.ts';
import { Clique, Communicator } from '../nccl/communicator.ts';
import { afterOnePoll, CallGroup } from '../nccl/group.ts';
import { type Arguments, requestOf } from '../nccl/request.ts';
import type { Call } from '../state/call.ts';
import type { State } from '../state/state.ts';
import type { NcclHandlers } from './handlers.ts';

/** 2.24.3, which has every type that is simulated. */
const version = 22403;
const statuses: Readonly<Record<string, readonly [number, ...unknown[]]>> = ncclLibrary.statuses;
const inProgress = new Refusal(
  'ncclInvalidArgument',
  'Its last call is in progress. Poll ncclCommGetAsyncError first.',
);

const communicatorsOf = attached((state: State) => state.newTable<Communicator>('communicator'));
/** By their unique ids. */
const cliquesOf = attached((_: State) => new Map<string, Clique>());
/** The group of calls that each thread has begun. */
const openGroups = new WeakMap<Caller, CallGroup>();

function commOf({ state }: Call, handle: number): Communicator {
  const comm = communicatorsOf(state).get(handle);
  if (!comm) throw new Refusal('ncclInvalidArgument', `${hex(handle)} is no communicator of this simulated machine.`);
  if (!comm.end) return comm;
  throw new Refusal('CU_SIM_USE_AFTER_FREE', `Rank ${comm.rank} ${comm.fate()}. Any use of it now may crash NCCL.`);
}

function readyComm(call: Call, handle: number): Communicator {
  const comm = commOf(call, handle);
  if (comm.failure) throw comm.failure;
  if (comm.background) throw inProgress;
  if (comm.isFinalized) throw new Refusal('ncclInvalidArgument', 'The communicator has been finalized.');
  return comm;
}

/** NCCL turns to the communicator's device, so the NULL stream is that of its context. */
function streamOf(call: Call, { context, rank }: Communicator, handle: number): Stream {
  call.usable(context, "The communicator's context");
  call.caller.stack.push(context.handle);
  try {
    const stream = call.streamForWork(handle);
    if (stream.context.device === context.device) return stream;
    throw new Refusal(
      'ncclUnhandledCudaError',
      `Rank ${rank} is on ${context.device}, and the stream is in ${stream.context}.`,
    );
  } finally {
    call.caller.stack.pop();
  }
}

/** Adds a call to the caller's group, and ends that unless the program has begun it. */
function* inGroup<T>(call: Call, add: (group: CallGroup) => T): Steps<T> {
  const group = openGroups.get(call.caller) ?? new CallGroup();
  let result: T;
  try {
    result = add(group);
  } catch (thrown) {
    if (thrown instanceof Refusal) group.refusal ??= thrown;
    throw thrown;
  }
  if (group.depth === 0) yield* group.end(call);
  return result;
}

/** `nccl.h` forbids this, and versions before 2.27 break on it. */
function checkJoinsTogether({ caller }: Call, clique: Clique, group: CallGroup): void {
  const earlier = [...clique.members.values()].find((member) => member.maker === caller && !group.joining.has(member));
  if (!earlier || clique.isSettled()) return;
  throw new Refusal(
    'ncclInvalidUsage',
    `This thread has already begun to join as rank ${earlier.rank}.\n` +
      'The ranks of one thread must all join between one ncclGroupStart and its ncclGroupEnd.',
  );
}

function request(call: Call, handle: number, stream: number, args: Arguments): Steps<void> {
  return inGroup(call, (group) => {
    const comm = readyComm(call, handle);
    group.add(streamOf(call, comm, stream), requestOf(call, comm, args));
  });
}

/** NCCL waits for its own kernels only, so the host learns nothing of the streams' other work. */
function* drain({ state }: Call, { parts }: Communicator): Steps<void> {
  for (const { operation } of parts) yield state.scheduler.wait(operation, false);
}

/** NCCL, among the devices of one machine. */
export const ncclCalls: NcclHandlers = {
  ncclGetVersion: () => version,
  ncclGetLastError: ({ state }, handle) => communicatorsOf(state).get(handle)?.failure?.detail ?? '',

  ncclGetUniqueId({ state }) {
    const cliques = cliquesOf(state);
    // Without the process in it, another process's id would pass for one of ours.
    const id = Buffer.from(`simulated ${process.pid} ${cliques.size}`).toString('hex').padEnd(256, '0');
    cliques.set(id, new Clique());
    return id;
  },

  ncclCommInitRankConfig: (call, size, id, rank, { blocking }) =>
    inGroup(call, (group) => {
      if (rank < 0 || rank >= size) throw new Refusal('ncclInvalidArgument', `There is no rank ${rank} of ${size}.`);
      const clique = cliquesOf(call.state).get(id);
      if (!clique) {
        throw new Refusal(
          'CU_SIM_UNSUPPORTED',
          'The id was not made by this simulated machine, which joins only its own devices.\n' +
            'Run the ranks in one process, on one thread or on Workers.',
        );
      }
      checkJoinsTogether(call, clique, group);
      const comm = new Communicator(clique, rank, call.current(), call.caller, blocking !== 0);
      clique.admit(comm, size);
      comm.background = afterOnePoll(() => clique.isSettled());
      group.joining.add(comm);
      return communicatorsOf(call.state).register(comm);
    }),

  ncclCommGetAsyncError(call, handle) {
    const comm = commOf(call, handle);
    if (comm.background?.(call)) comm.background = undefined;
    const failure = comm.findFailure();
    if (failure) return statuses[failure.code]?.[0] as number;
    return comm.background ? NcclState.InProgress : NcclState.Success;
  },

  *ncclCommFinalize(call, handle) {
    const comm = readyComm(call, handle);
    const { scheduler } = call.state;
    comm.isFinalized = true;
    if (comm.isBlocking) return yield* drain(call, comm);
    comm.background = afterOnePoll(() =>
      [...comm.parts].every(({ operation }) => scheduler.query(operation, operation)),
    );
  },

  *ncclCommDestroy(call, handle) {
    if (handle === 0) return;
    const comm = commOf(call, handle);
    if (comm.background && !comm.failure) throw inProgress;
    yield* drain(call, comm);
    comm.end ??= { how: 'destroyed', by: whereabouts(call.caller) };
  },

  ncclCommAbort(call, handle) {
    if (handle !== 0) commOf(call, handle).end = { how: 'aborted', by: whereabouts(call.caller) };
  },

  ncclGroupStart({ caller }) {
    getOrInsert(openGroups, caller, () => new CallGroup()).depth++;
  },

  *ncclGroupEnd(call) {
    const group = openGroups.get(call.caller);
    if (!group) throw new Refusal('ncclInvalidUsage', 'This thread is in no group.');
    if (--group.depth > 0) return;
    openGroups.delete(call.caller);
    yield* group.end(call);
  },

  ncclAllReduce: (call, source, destination, count, dataType, op, comm, stream) =>
    request(call, comm, stream, { kind: 'ncclAllReduce', source, destination, count, dataType, op }),

  ncclReduce: (call, source, destination, count, dataType, op, root, comm, stream) =>
    request(call, comm, stream, { kind: 'ncclReduce', source, destination, count, dataType, op, root }),

  ncclBroadcast: (call, source, destination, count, dataType, root, comm, stream) =>
    request(call, comm, stream, { kind: 'ncclBroadcast', source, destination, count, dataType, root }),

  ncclAllGather: (call, source, destination, count, dataType, comm, stream) =>
    request(call, comm, stream, { kind: 'ncclAllGather', source, destination, count, dataType }),

  ncclReduceScatter: (call, source, destination, count, dataType, op, comm, stream) =>
    request(call, comm, stream, { kind: 'ncclReduceScatter', source, destination, count, dataType, op }),

  ncclSend: (call, source, count, dataType, peer, comm, stream) =>
    request(call, comm, stream, { kind: 'ncclSend', source, count, dataType, peer }),

  ncclRecv: (call, destination, count, dataType, peer, comm, stream) =>
    request(call, comm, stream, { kind: 'ncclRecv', destination, count, dataType, peer }),
};
