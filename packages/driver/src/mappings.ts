// Since 3.1, koffi never frees the stacks that it maps for a thread. Linux limits how many mappings a process has, and at
// that limit V8 or koffi aborts. Only a program that starts thousands of Workers gets there.

import { readFileSync } from 'node:fs';
import { threadId } from 'node:worker_threads';
import { warn } from './warnings.ts';

/** Counting takes milliseconds, so few threads do it. A prime, since a program starts its threads in a pattern. */
const checkInterval = 61;

/** Warns if the process has used half of its mappings. Call it when a thread loads koffi. */
export function checkMappings(): void {
  if (threadId === 0 || threadId % checkInterval !== 0) return;
  const mappings = countMappings();
  if (!mappings || mappings.used < mappings.limit / 2) return;
  warn(
    'CU_MANY_THREADS',
    `This process has started ${threadId} Workers, and has ${mappings.used} of the ${mappings.limit} memory mappings that Linux allows.`,
    'Each thread that uses CUDA leaves a few for good, and the process aborts when there are none left.',
    'Keep Workers in a pool instead of starting new ones, or raise the sysctl vm.max_map_count.',
  );
}

function countMappings(): { used: number; limit: number } | undefined {
  try {
    const used = readFileSync('/proc/self/maps', 'latin1').split('\n').length - 1;
    return { used, limit: Number.parseInt(readFileSync('/proc/sys/vm/max_map_count', 'latin1'), 10) };
  } catch {
    // Other systems have neither these files nor the limit.
    return undefined;
  }
}
