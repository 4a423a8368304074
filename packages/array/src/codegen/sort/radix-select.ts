// Finds the elements of some ranks in a row without moving any. Each pass counts the next digit of the ordinals that begin
// as a wanted one does, and the counts tell that digit of it. The state of a rank is that prefix, and its rank among those.

import { dtypes } from '@cu/base';
import {
  block,
  blockIdx,
  type ConstPointer,
  constant,
  range,
  type ScalarType,
  select,
  type TracedKernel,
  threadIdx,
  type Value,
  variable,
  when,
} from '@cu/kernel';
import { type AnyValue, libraryKernel } from '@cu/kernel/internal';
import { fromOrdinal, lastOrdinal, ordinalOf, ordinalType } from '../tally/ordinals.ts';
import { countOf, type Entry, type Unsigned } from '../tally/table.ts';

export const digitBits = 11;
export const digitCount = 2 ** digitBits;
/** The size of a block of `chooseKernel`. */
export const chooseThreads = 256;

/**
 * The entries of a pass over the row `blockIdx.y`. Slot 0 counts NaNs, and the digits of each rank follow. Ranks that have
 * one prefix share the counts of the first of them. `known` has the bits of the earlier digits.
 */
export function digitEntries(
  type: ScalarType,
  rankCount: number,
  states: ConstPointer<'uint64'>,
  known: AnyValue,
  shift: Value<'uint32'>,
): (value: AnyValue) => Entry {
  const own = states.offset(blockIdx.y.mul(2 * rankCount));
  const prefixes = Array.from({ length: rankCount }, (_, rank) => own.at(2 * rank).to(ordinalType(type)));
  const rest = known.not();
  return (value) => {
    const ordinal = ordinalOf(value);
    const prefix = ordinal.and(known);
    const first = prefixes.reduceRight(
      (later, wanted, rank) => select(prefix.eq(wanted), 1 + rank * digitCount, later),
      constant('uint32', 0),
    );
    const slot = first.add(ordinal.and(rest).shr(shift).to('uint32'));
    const isMissing = dtypes[type].kind === 'float' ? value.isNaN() : constant('bool', false);
    return countOf(select(isMissing, 0, slot), first.ne(0).or(isMissing));
  };
}

/**
 * Adds a digit to the prefix of the rank `blockIdx.x` of the row `blockIdx.y`, and stores the value that the prefix stands
 * for, which is right after the last pass. In a row with a NaN, every rank gets NaN.
 */
export function chooseKernel(type: ScalarType, countType: Unsigned): TracedKernel {
  const perThread = digitCount / chooseThreads;
  return libraryKernel(
    'select_digit',
    [`const ${countType}*`, 'uint32', 'const uint64*', 'uint64*', `${type}*`, 'uint32', 'uint32'],
    (tables, slotCount, states, nextStates, values, rankCount, shift) => {
      const own = blockIdx.y.mulAdd(rankCount, blockIdx.x);
      const [prefix, rank] = states.load(own.mul(2), 2) as [Value<'uint64'>, Value<'uint64'>];
      const first = variable('uint32', blockIdx.x);
      range(blockIdx.x, (other) =>
        when(states.at(blockIdx.y.mulAdd(rankCount, other).mul(2)).eq(prefix), () => first.set(first.min(other))),
      );
      const table = tables.offset(blockIdx.y.mul(slotCount));
      const firstDigit = threadIdx.x.mul(perThread);
      const digits = table.offset(first.mulAdd(digitCount, firstDigit));
      const counts = Array.from({ length: perThread }, (_, step) => digits.at(1 + step).to('uint64'));
      const total = counts.reduce((sum, count) => sum.add(count));
      const [before] = block.exclusiveScan(total, 'add', 0);

      let [left, digit] = [rank.sub(before), firstDigit];
      const hasNaN = table.at(0).ne(0);
      const isChosen = select(hasNaN, threadIdx.x.eq(0), left.lt(total));
      let isPast = constant('bool', true);
      for (const count of counts) {
        isPast = isPast.and(left.ge(count));
        [left, digit] = [select(isPast, left.sub(count), left), digit.add(isPast.to('uint32'))];
      }
      const longer = select(hasNaN, lastOrdinal(type), prefix.or(digit.to('uint64').shl(shift)));
      when(isChosen, () => {
        nextStates.store(own.mul(2), [longer, left]);
        values.set(own, fromOrdinal(type, longer.to(ordinalType(type))));
      });
    },
    { block: chooseThreads },
  );
}
