// A rank's work waits on its device for the other ranks'. If those are this thread's too, and it makes any call that waits
// for the device before it has given them theirs, it deadlocks. So their calls must come together, and can be compared.

import { type CudaError, cudaError } from '@cu/base';
import type { Rank } from '../rank/rank.ts';
import type { Operation } from './operation.ts';

/** Throws unless each operation of a group has its counterparts there, as far as they are this thread's to give. */
export function checkMatching(operations: readonly Operation[]): void {
  for (const localRanks of new Set(operations.map(({ rank }) => rank.localRanks))) {
    const ours = operations.filter(({ rank }) => rank.localRanks === localRanks);
    const collectivesOf = (rank: Rank): Operation[] => ours.filter((each) => each.rank === rank && !each.task.route);
    const [first, ...others] = localRanks as [Rank, ...Rank[]];
    for (const other of others) compare([first, collectivesOf(first)], [other, collectivesOf(other)]);

    const routes = new Map(ours.flatMap(({ task: { route } }) => (route ? [[String(route), route] as const] : [])));
    for (const [key, route] of routes) {
      const [sender, receiver] = route.map((number) => localRanks.find(({ rank }) => rank === number));
      if (!sender || !receiver) continue;
      const ends = ours.filter(({ task }) => String(task.route) === key);
      compare([sender, ends.filter(({ task }) => task.source)], [receiver, ends.filter(({ task }) => task.target)]);
    }
  }
}

type Side = readonly [rank: Rank, operations: readonly Operation[]];

function compare([one, ofOne]: Side, [other, ofOther]: Side): void {
  for (let index = 0; index < Math.max(ofOne.length, ofOther.length); index++) {
    const [a, b] = [ofOne[index], ofOther[index]];
    if (!a || !b) throw unanswered((a ?? b) as Operation, a ? other : one);
    if (a.task.signature === b.task.signature) continue;
    throw cudaError(
      'CU_NCCL_MISMATCH',
      `Rank ${one.rank} has ${a.task.signature} where rank ${other.rank} has ${b.task.signature}.`,
      'Ranks must make matching calls, in the same order.',
    );
  }
}

function unanswered({ call, rank }: Operation, absent: Rank): CudaError {
  if (absent === rank) {
    return cudaError(
      'CU_NCCL_NEEDS_GROUP',
      `${call} of rank ${rank.rank} has that same rank as its peer, and would wait for itself.`,
      'Name another rank, or make the send and its receive in one group.',
    );
  }
  if (absent.hold?.ended || !absent.context.isLive) {
    return cudaError('CU_DISPOSED', `${call} would wait for rank ${absent.rank}, which has been disposed.`);
  }
  return cudaError(
    'CU_NCCL_NEEDS_GROUP',
    `${call} of rank ${rank.rank} would wait for rank ${absent.rank}, whose matching call this thread has not made with it.`,
    "Make the calls of all this thread's ranks in one group: group(() => ranks.forEach((rank, i) => rank.allReduce(parts[i]))).",
  );
}
