// Threads run in any order, so the last of the stores to one place is found beforehand: each bids its turn with an atomic max.

import { loopWhile, type ParamType, type Value, variable, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { launchGridStride, type ParamGroup, paramGroup } from '../../schedule/grid-stride.ts';
import type { Temporaries } from '../../schedule/temporaries.ts';
import type { Targets } from './targets.ts';

/** Up to this many keys for each turn, every key has a slot. Beyond it, a hash table is smaller. */
const maxSlotsPerTurn = 8;
const goldenRatio = 0x9e3779b97f4a7c15n;

// biome-ignore lint/suspicious/noExplicitAny: the table has 32 or 64 bits.
type Params = readonly any[];

/** Slots that each hold the last turn of a key plus 1, or 0. If they are hashed, the key plus 1 follows each. */
export class Bids implements ParamGroup {
  readonly key: string;
  readonly params: readonly ParamType[];
  readonly args: readonly unknown[];
  readonly slotCount: number;
  readonly isWide: boolean;
  readonly #isHashed: boolean;

  /** Enqueues the bidding, which also reports a bad index. */
  constructor(temporaries: Temporaries, all: Targets) {
    const targets = all.turns();
    const { count, keyCount, indexType } = targets;
    const isHashed = keyCount > maxSlotsPerTurn * count;
    this.#isHashed = isHashed;
    this.isWide = targets.isWide;
    this.slotCount = isHashed ? 2 ** Math.ceil(Math.log2(2 * count)) : keyCount;
    this.key = `${indexType} ${isHashed}`;
    this.params = [`const ${indexType}*`, indexType];
    this.args = [temporaries.zeros([(isHashed ? 2 : 1) * this.slotCount], indexType), this.slotCount];
    launchGridStride(temporaries.stream, {
      name: 'put_bid',
      count,
      indexType,
      groups: { bids: paramGroup([`${indexType}*`, indexType], this.args, isHashed), targets },
      trace(params, each) {
        const [table, slotCount] = params.bids;
        const claim = (key: AnyValue): AnyValue =>
          probe(slotCount, key, (slot) => table.atomicCompareExchange(slot.mulAdd(2, 1), 0, key.add(1))).mul(2);
        targets.read(params.targets, (targetAt) =>
          each((position) => {
            const { isValid, key } = targetAt(position);
            return () => when(isValid, () => table.atomicMax(isHashed ? claim(key) : key, position.add(1)));
          }),
        );
      },
    });
  }

  /** In a kernel: what a slot holds. The turn of one that is not taken is 0. */
  at([table]: Params, slot: AnyValue): { isTaken: Value<'bool'>; key: AnyValue; turn: AnyValue } {
    const [bid, owner] = this.#isHashed ? table.load(slot.mul(2), 2) : [table.at(slot), slot.add(1)];
    return { isTaken: bid.ne(0), key: owner.sub(1), turn: bid.max(1).sub(1) };
  }

  /** In a kernel: the last turn that has this key. */
  lastTurn(params: Params, key: AnyValue): AnyValue {
    const [table, slotCount] = params;
    return this.at(params, this.#isHashed ? probe(slotCount, key, (slot) => table.at(slot.mulAdd(2, 1))) : key).turn;
  }
}

/** The slot that has a key, or else an empty one, by linear probing. The table is never more than half full. */
function probe(slotCount: AnyValue, key: AnyValue, ownerOf: (slot: AnyValue) => AnyValue): AnyValue {
  const slot = variable(key.type, key.to('uint64').mul(goldenRatio).mulHigh(slotCount.to('uint64')).to(key.type));
  loopWhile(
    () => {
      const owner = ownerOf(slot);
      return owner.ne(0).and(owner.ne(key.add(1)));
    },
    () => slot.set(slot.add(1).and(slotCount.sub(1))),
  );
  return slot;
}
