// The launch of a kernel that combines an entry for each position into a table: a histogram, in the widest sense.

import { dtypes } from '@cu/base';
import type { AnyValue } from '@cu/kernel/internal';
import { positionType } from '../codegen/addressing.ts';
import {
  type Enter,
  type Entry,
  ownTable,
  type Rule,
  tallyInGlobal,
  tallyInShared,
  type Unsigned,
} from '../codegen/tally/table.ts';
import type { NDArray } from '../core/ndarray.ts';
import { type GridStrideKernel, launchGridStride, paramGroup } from './grid-stride.ts';
import { limitsOf } from './limits.ts';
import type { Temporaries } from './temporaries.ts';

/** Blocks are large and few, since each has a table to clear and to merge. */
const threads = 1024;
/** Copies of a table stop here. Shared memory is taken from the L1 cache, which the loads in flight need. */
const maxBytesOfCopies = 68 << 10;
/** A block's counts have 32 bits. */
const maxPositionsPerBlock = 2 ** 31;
/** One block does this many positions in less time than it takes to clear a table for several. */
const maxCountAlone = 2 ** 14;

/** A kernel over positions, each of which has an entry for a table. */
export interface Tally<Name extends string> extends Omit<GridStrideKernel<Name>, 'blocks' | 'trace'> {
  readonly rule: Rule;
  readonly slotCount: number;
  /** The table's type, if that is not the rule's. */
  readonly dtype?: Unsigned;
  /** How many positions a thread loads for at a time. */
  readonly depth: number;
  /** How many blocks run on a multiprocessor at once. Two leave a thread 32 registers. */
  readonly perMultiprocessor: 1 | 2;
  /** How many tables there are, each with its own visit of all positions. `blockIdx.y` tells which. */
  readonly rows?: number;
  /** As that of a grid-stride kernel. A visit makes its loads, and returns what gives its entry. */
  trace(
    params: Parameters<GridStrideKernel<Name>['trace']>[0],
    each: (visit: (position: AnyValue) => () => Entry) => void,
  ): void;
}

/** Enqueues a tally, and returns its tables, one after another along one axis. */
export function tally<Name extends string>(temporaries: Temporaries, job: Tally<Name>): NDArray<Unsigned> {
  const { stream } = temporaries;
  const { name, count, indexType, rule, slotCount, dtype = rule.type, depth, perMultiprocessor, rows = 1 } = job;
  const length = slotCount * rule.fields;
  if (count === 0) return temporaries.zeros([rows * length], dtype);

  const limits = limitsOf(stream);
  const bytes = length * dtypes[rule.type].bytes;
  const isShared = bytes <= limits.sharedBytes && slotCount <= count;
  const isAlone = isShared && count <= maxCountAlone;
  const tables = temporaries[isAlone ? 'empty' : 'zeros']([rows * length], dtype);
  // Each block also takes some shared memory for the system.
  const share = limits.sharedBytes / perMultiprocessor - 1024;
  const resident = limits.multiprocessors * (isShared && bytes > share ? 1 : perMultiprocessor);
  const wanted = Math.max(Math.floor(resident / rows), Math.ceil(count / maxPositionsPerBlock));
  const blockCount = isAlone ? 1 : Math.min(wanted, Math.ceil(count / (threads * depth)));
  const copies = Math.min(32, Math.min(share, maxBytesOfCopies) / bytes, count / blockCount / slotCount / 8);
  const copyShift = Math.max(0, Math.floor(Math.log2(copies)));
  const slotType = positionType(slotCount);
  const variant = `${rule.combine} ${rule.type} ${rule.fields} ${isShared} ${isAlone} ${slotType}`;
  const table = paramGroup([`${dtype}*`, 'uint64', 'uint32'], [tables, length, copyShift], variant);

  launchGridStride<Name | 'table'>(stream, {
    name,
    count,
    indexType,
    groups: { ...job.groups, table },
    blocks: {
      threads,
      depth,
      perMultiprocessor,
      count: blockCount,
      rows,
      sharedBytes: isShared ? bytes << copyShift : 0,
    },
    trace(params, each) {
      const [all, tableLength, shift] = params.table;
      const own = ownTable(all, tableLength);
      job.trace(params, (visit) => {
        const loop = (enter: Enter): void =>
          each((position) => {
            const entryOf = visit(position);
            return () => enter(entryOf());
          });
        if (isShared) tallyInShared(rule, own, tableLength.to('uint32'), shift, isAlone, loop);
        else tallyInGlobal(rule, own, slotType, loop);
      });
    },
  });
  return tables;
}
