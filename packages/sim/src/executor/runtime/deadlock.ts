import { CudaError } from '@cu/base';
import { describeSite, hex } from '../errors.ts';
import type { Thread } from './thread.ts';
import type { Warp } from './warp.ts';

const MAX_PLACES_SHOWN = 4;

/** The error for a block or a cluster in which no warp can run. */
export function deadlockOf(unit: 'block' | 'cluster', warps: readonly Warp[]): CudaError {
  const groups = new Map<string, Thread[]>();
  for (const thread of warps.flatMap((warp) => warp.threadsOf(warp.live))) {
    const key = `${thread.waitLine} ${thread.members}`;
    groups.set(key, [...(groups.get(key) ?? []), thread]);
  }
  const lines = [...groups.values()].slice(0, MAX_PLACES_SHOWN).map((group) => {
    const first = group[0] as Thread;
    const { name, orders, awaits } = first.collective ?? {};
    const mask = orders ? `the mask ${hex(first.members >>> 0)}` : undefined;
    const awaited = (awaits ?? mask) ? ` for ${awaits ?? mask}` : '';
    const others = group.length > 1 ? `, with ${group.length - 1} more` : '';
    return `${describeSite(first.siteAt(first.waitLine))} waits at ${name}${awaited}${others}.`;
  });
  const remedy = `No thread of the ${unit} can go on. Each that a barrier or a mask names must reach it, or exit.`;
  return new CudaError('CU_SIM_DEADLOCK', [...lines, remedy].join('\n  '));
}
