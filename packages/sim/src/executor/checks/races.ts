import { describeSite, VERBS } from '../errors.ts';
import type { Finding } from '../interface.ts';
import type { Agents } from './agents.ts';
import type { ThreadOrder } from './happens-before.ts';
import type { Plane } from './page.ts';
import type { CheckedThread } from './sanitizer.ts';
import type { Shadow } from './shadow.ts';
import { type AccessSite, MemoryScope, type SiteFinder, type Sites, timeIn } from './sites.ts';

const MAX_RACES = 256;

const REMEDIES = [
  'Put __syncwarp() or __syncthreads() between them, or use atomics.',
  'Put __syncthreads() between them, or use atomics.',
  'Blocks run in any order. Use a second launch or atomics, or hand over with __threadfence() and then an atomic flag.',
];
const PROXY_FENCE =
  'The first runs asynchronously, and may not see the write. Put fence.proxy.async between the write and the barrier.';
const TOO_NARROW = 'Give both the scope of the device, not of a block.';
const IN_CLUSTER = 'Put cluster.sync() between them, or an mbarrier.';

function remedyFor(order: ThreadOrder, otherId: number): string {
  const isPeer = order.block.peers.some((peer) => peer !== order.block && peer.has(otherId));
  return isPeer ? IN_CLUSTER : (REMEDIES[order.distanceTo(otherId)] as string);
}

interface Race {
  readonly sites: readonly [AccessSite, AccessSite];
  readonly message: string;
}

/** The data races of one launch: one for each pair of instructions. */
export class Races {
  readonly #found = new Map<number, Race>();

  constructor(
    readonly sites: Sites,
    readonly siteOf: SiteFinder,
    readonly agents: Agents,
  ) {}

  /** Whether an access and a record are both strong, each with a scope that includes the other's thread. */
  mayMeet(order: ThreadOrder, site: AccessSite, plane: Plane, at: number): boolean {
    const memoryScope = Math.min(site.memoryScope, this.sites.in(plane[at + 1] as number).memoryScope);
    if (memoryScope === MemoryScope.none || memoryScope === MemoryScope.device)
      return memoryScope === MemoryScope.device;
    const threadId = this.agents.threadOf(plane[at] as number);
    return memoryScope === MemoryScope.block
      ? order.block.has(threadId)
      : order.block.peers.some((peer) => peer.has(threadId));
  }

  /** Judges an access against a record that it is not ordered after, where one of the two writes. */
  judge(thread: CheckedThread, site: AccessSite, plane: Plane, at: number, shadow: Shadow, offset: number): void {
    const order = thread.order as ThreadOrder;
    if (this.mayMeet(order, site, plane, at)) return;
    const threadId = plane[at] as number;
    const earlier = this.sites.in(plane[at + 1] as number);
    // Where all store one value, each may read it back.
    if (site.kind === 'read' && earlier.agreement & order.warp.stored) return;
    const isTooNarrow = site.memoryScope !== MemoryScope.none && earlier.memoryScope !== MemoryScope.none;
    const remedy = isTooNarrow
      ? TOO_NARROW
      : (this.agents.remedyFor(threadId, order.threadId) ?? remedyFor(order, threadId));
    this.#add(thread, site, threadId, earlier, shadow, offset, remedy);
  }

  /** Judges an asynchronous read of shared memory against the write that it is ordered after. */
  judgeProxy(thread: CheckedThread, site: AccessSite, writes: Plane, at: number, shadow: Shadow, offset: number): void {
    const [threadId, stamp] = [writes[at] as number, writes[at + 1] as number];
    if (threadId <= 0 || this.sites.in(stamp).isCopy) return;
    const { peers } = (thread.order as ThreadOrder).block;
    if (peers.some((block) => block.covers(block.proxyFenced, threadId, timeIn(stamp)))) return;
    this.#add(thread, site, threadId, this.sites.in(stamp), shadow, offset, PROXY_FENCE);
  }

  #add(
    thread: CheckedThread,
    site: AccessSite,
    threadId: number,
    earlier: AccessSite,
    shadow: Shadow,
    offset: number,
    remedy: string,
  ): void {
    const key = (Math.min(site.id, earlier.id) << 16) | Math.max(site.id, earlier.id);
    if (this.#found.has(key) || this.#found.size === MAX_RACES) return;
    const message =
      `${describeSite(thread.siteAt(site.line))} ${VERBS[site.kind]} ${shadow.subject.describe(offset)}.\n` +
      `${describeSite(this.siteOf(threadId, earlier.line))} ${VERBS[earlier.kind]} it too, and nothing orders the two.\n${remedy}`;
    this.#found.set(key, { sites: [site, earlier], message });
  }

  /** Whether an instruction is in a race. */
  involve(site: AccessSite): boolean {
    return this.#real().some(({ sites }) => sites.includes(site));
  }

  findings(): Finding[] {
    return this.#real().map(({ message }) => ({ code: 'CU_SIM_DATA_RACE', message }));
  }

  // A plain read before a compare-and-swap, or before an `atomicMax` that it may save, is a guess that may be stale.
  #real(): Race[] {
    const isGuess = (read: AccessSite, write: AccessSite) => read.isGuess && write.memoryScope !== MemoryScope.none;
    return [...this.#found.values()].filter(({ sites: [a, b] }) => !isGuess(a, b) && !isGuess(b, a));
  }
}
