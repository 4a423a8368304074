// `wgmma`. The sums are worked out as the last of four warps issues it, because compilers copy registers that are in
// flight. Its reads of shared memory and its results count as unfinished until they are waited for.

import { getOrInsert } from '../../../util/collections.ts';
import { AsyncAgent } from '../../checks/async-agent.ts';
import type { VectorClock } from '../../checks/vector-clock.ts';
import type { MatrixShape } from '../../numbers/fragments.ts';
import type { Product } from '../../numbers/matrix-product.ts';
import { perBlock } from '../../runtime/block.ts';
import type { Thread } from '../../runtime/thread.ts';
import type { Collective, Warp } from '../../runtime/warp.ts';
import { RegisterMatrix } from './register-matrix.ts';
import type { SharedMatrix } from './shared-matrix.ts';
import { multiply, takeOperands } from './tensor-core.ts';
import { checkWhole, wholeWarp } from './whole-warp.ts';

const WARPS = 4;

/** A point in a warpgroup's sequence of products. */
interface Progress {
  readonly count: number;
  readonly completion: VectorClock;
}

class Warpgroup {
  issued: Progress = { count: 0, completion: undefined };
  agent: AsyncAgent | undefined;
  /** The warps that wait for the others at each instruction. */
  readonly gathered = new Map<object, Warp[]>();
  /** For each warp: the groups that it has committed and not waited for, and how many products it has waited for. */
  readonly queues = Array.from({ length: WARPS }, () => ({ groups: [] as Progress[], awaitedCount: 0 }));
}

const warpgroupsOf = perBlock(() => new Map<number, Warpgroup>());
const warpgroupOf = ({ block, index }: Warp): Warpgroup =>
  getOrInsert(warpgroupsOf(block), Math.floor(index / WARPS), () => new Warpgroup());
const queueOf = (warp: Warp) => warpgroupOf(warp).queues[warp.index % WARPS] as Warpgroup['queues'][number];

/** One `wgmma.mma_async`. A thread's `a` says whether the accumulators' old values count. */
interface WarpgroupProduct {
  readonly shape: MatrixShape;
  readonly product: Product;
  readonly a: RegisterMatrix | SharedMatrix;
  readonly b: SharedMatrix;
  readonly d: RegisterMatrix;
  readonly negates: boolean;
  /** With checks on, where each accumulator keeps the number of the product that it is a result of. */
  readonly flightSlots: Int32Array;
}

function run({ shape, product, a, b, d, negates, flightSlots }: WarpgroupProduct, warps: readonly Warp[]): void {
  const leaders = warps.map((warp) => warp.first(warp.live));
  const leader = leaders[0] as Thread;
  const group = warpgroupOf(leader.warp);
  const operands = takeOperands();
  const [left, right, sums] = operands;
  const { m, n, k } = shape;
  group.agent ??= new AsyncAgent(leaders, 'wgmma.wait_group');
  const completion = group.agent.issue(leader, () => {
    if (!(a instanceof RegisterMatrix)) a.gather(leader, left);
    b.gather(leader, right);
  });
  group.issued = { count: group.issued.count + 1, completion };
  if (leader.a === 0) sums.values.fill(0, 0, m * n);
  for (const [index, warp] of warps.entries()) {
    if (a instanceof RegisterMatrix) a.gather(warp, left, (index * m * k) / WARPS);
    if (leader.a !== 0) d.gather(warp, sums, (index * m * n) / WARPS);
  }
  if (negates) for (let at = 0; at < m * k; at++) left.values[at] = -(left.values[at] as number);
  multiply(shape, product, operands);
  for (const [index, warp] of warps.entries()) {
    d.scatter(warp, sums, (index * m * n) / WARPS);
    for (const { frame } of warp.threads) for (const slot of flightSlots) frame.words[slot] = group.issued.count;
    warp.wake(warp.live);
  }
}

/** Has the four warps of a warpgroup meet, and then issue a product. */
export function issueProduct(product: WarpgroupProduct): Collective {
  const name = 'wgmma.mma_async';
  const complete = (warp: Warp, lanes: number): void => {
    checkWhole(name, warp, lanes);
    const warps = getOrInsert(warpgroupOf(warp).gathered, product, () => []);
    if (warps.push(warp) < WARPS) return;
    const inOrder = warps.splice(0).sort((x, y) => x.index - y.index);
    run(product, inOrder);
  };
  return { name, awaits: 'all four warps of its warpgroup', waitsForAll: true, orders: true, complete };
}

/** `wgmma.commit_group` */
export const COMMIT_PRODUCTS = wholeWarp('wgmma.commit_group', (warp) => {
  queueOf(warp).groups.push(warpgroupOf(warp).issued);
});

/** `wgmma.wait_group`, for all groups but the latest `a`. */
export const AWAIT_PRODUCTS = wholeWarp('wgmma.wait_group', (warp, lanes) => {
  const queue = queueOf(warp);
  const last = queue.groups.splice(0, queue.groups.length - warp.first(lanes).a).at(-1);
  if (!last) return;
  queue.awaitedCount = last.count;
  for (const { order } of warp.threads) order?.acquire(last.completion);
});

/** Reports the use of a result of the product with this number, unless that has been waited for. */
export function checkAwaited(thread: Thread, productNumber: number, line: number): void {
  if (productNumber <= queueOf(thread.warp).awaitedCount) return;
  thread.block.grid.sanitizer?.note(
    'CU_SIM_DATA_RACE',
    () => [thread.siteAt(line)],
    (who) =>
      `${who} used an accumulator that wgmma.mma_async may still be writing.\n` +
      'Run wgmma.commit_group, and then a wgmma.wait_group that covers that group, before the use.',
  );
}
