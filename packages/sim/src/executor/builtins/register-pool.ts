// `setmaxnreg`. Registers are not simulated, but a warp that asks for more than others give up waits for ever.

import { perBlock } from '../runtime/block.ts';
import type { Collective, Warp } from '../runtime/warp.ts';

/** Counts are of registers for each thread of one warp. */
interface Pool {
  free: number;
  readonly held: Map<Warp, number>;
  readonly requests: Map<Warp, number>;
}

const poolOf = perBlock((): Pool => ({ free: 0, held: new Map(), requests: new Map() }));

/** Has a warp hold `count` registers for each thread. The kernel starts with `initialCount`. */
export function resizeRegisters(count: number, initialCount: number): Collective {
  const complete = (asker: Warp): void => {
    const pool = poolOf(asker.block);
    // One that gives registers up comes first, since those who wait may then go on.
    for (const [warp, wanted] of [[asker, count] as const, ...pool.requests]) {
      const needed = wanted - (pool.held.get(warp) ?? initialCount);
      if (needed > pool.free) {
        pool.requests.set(warp, wanted);
        continue;
      }
      pool.free -= needed;
      pool.held.set(warp, wanted);
      pool.requests.delete(warp);
      warp.wake(warp.live);
    }
  };
  const awaits = `${count} registers, of which the block has ${initialCount} for each thread`;
  return { name: 'setmaxnreg', awaits, waitsForAll: true, complete };
}
