import { SyncPoint } from '../checks/sync-point.ts';
import type { Block } from './block.ts';
import type { Collective, Warp } from './warp.ts';

/** One use of the barrier, from the first arrival to the last. */
class Phase {
  readonly point = new SyncPoint();
  readonly sleepers: Warp[] = [];
  latestNs = 0;
  isOver = false;

  /** Lets a warp go on. */
  pass(warp: Warp): void {
    for (const thread of warp.threads) this.point.acquire(thread);
    warp.clockNs = Math.max(warp.clockNs, this.latestNs);
    warp.wake(warp.live);
  }
}

/** `barrier.cluster`. A warp arrives, goes on, and later waits for all the warps that have not exited. */
export class ClusterBarrier {
  #phase = new Phase();
  /** The phase at which each warp has last arrived. */
  readonly #arrivals = new Map<Warp, Phase>();

  constructor(readonly blocks: readonly Block[]) {}

  arrive(warp: Warp, releases: boolean): void {
    const phase = this.#phase;
    phase.point.release(warp.first(warp.live), releases);
    phase.latestNs = Math.max(phase.latestNs, warp.clockNs);
    this.#arrivals.set(warp, phase);
    warp.wake(warp.live);
    this.openIfFull();
  }

  wait(warp: Warp): void {
    const phase = this.#arrivals.get(warp);
    if (phase?.isOver) phase.pass(warp);
    else phase?.sleepers.push(warp);
  }

  /** Ends the phase, if all who are expected have come. */
  openIfFull(): void {
    const phase = this.#phase;
    const hasCome = (warp: Warp): boolean => warp.live === 0 || this.#arrivals.get(warp) === phase;
    if (!this.blocks.every(({ warps }) => warps.every(hasCome))) return;
    phase.isOver = true;
    for (const warp of phase.sleepers) phase.pass(warp);
    this.#phase = new Phase();
  }
}

function atBarrier(name: string, act: (barrier: ClusterBarrier, warp: Warp) => void): Collective {
  const complete = (warp: Warp): void => {
    const { peers } = warp.block;
    const leader = peers[0] as Block;
    leader.clusterBarrier ??= new ClusterBarrier(peers);
    act(leader.clusterBarrier, warp);
  };
  return { name, awaits: 'the rest of its cluster', waitsForAll: true, orders: true, complete };
}

/** The ways to use a cluster's barrier. */
export const CLUSTER_BARRIER_USES = {
  arrive: atBarrier('barrier.cluster.arrive', (barrier, warp) => barrier.arrive(warp, true)),
  relaxed: atBarrier('barrier.cluster.arrive', (barrier, warp) => barrier.arrive(warp, false)),
  wait: atBarrier('barrier.cluster.wait', (barrier, warp) => barrier.wait(warp)),
};
