// `mbarrier`, and the other instructions by which the warps of a tile kernel wait for each other and for the copy engine.

import { statement } from '../../emit/instruction.ts';
import { tracing } from '../../emit/trace.ts';
import { loopWhile } from '../../language/control.ts';
import { instruction, type Value } from '../../language/value.ts';
import { fresh } from '../../language/words.ts';
import type { Count } from '../plan/program.ts';

/** The size of an `mbarrier`. */
export const barrierBytes = 8;

/** An address in a register, as an operand. */
export const at = (address: Value): string => `[${address.register}]`;

/** Waits until the phase of this parity is over. Before sm_90 that is a busy wait, which `isPatient` slows. */
export function waitForPhase(barrier: Count, parity: Count, isPatient = false): void {
  const sleeps = (tracing('load').arch as number) >= 90;
  loopWhile(
    () => instruction('bool', `mbarrier.${sleeps ? 'try' : 'test'}_wait.parity.shared.b64`, at(barrier), parity).not(),
    () => {
      if (isPatient && !sleeps) statement('nanosleep.u32', '64');
    },
  );
}

/** Arrives at a barrier of this block, without waiting. */
export function arrive(barrier: Count): void {
  statement('mbarrier.arrive.shared.b64', '_', at(barrier));
}

/** Arrives at the same barrier of a block of the cluster. */
export function arriveIn(block: Count, barrier: Count): void {
  const remote = instruction('uint32', 'mapa.shared::cluster.u32', barrier, block);
  statement('mbarrier.arrive.shared::cluster.b64', '_', at(remote));
}

/** Waits for all threads of the cluster that have not ended. */
export function clusterBarrier(): void {
  statement('barrier.cluster.arrive');
  statement('barrier.cluster.wait');
}

/** Holds in one lane of the warp, the same each time. */
export function isElected(): Value<'bool'> {
  const [result] = fresh('bool', 1) as [Value<'bool'>];
  statement('elect.sync', `_|${result.register}`, '0xffffffff');
  return result;
}

/** Lets the copy engine and `wgmma` see what this thread has stored in shared memory. */
export function fenceForAsync(): void {
  if ((tracing('store').arch as number) >= 90) statement('fence.proxy.async.shared::cta');
}
