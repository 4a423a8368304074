// A table of unsigned integers that all threads add to, or raise. Both are exact, so the order of the atomics changes nothing.
// Atomics on one address take turns, and so a thread first combines a run of entries for one slot, and a block combines
// its entries in shared memory if the table fits there.

import {
  barrier,
  blockDim,
  blockIdx,
  constant,
  type Pointer,
  range,
  select,
  shared,
  threadIdx,
  type Value,
  variable,
  warp,
  when,
} from '@cu/kernel';
import { type AnyValue, acrossLanes, toWords } from '@cu/kernel/internal';

export type Unsigned = 'uint32' | 'uint64';
type Word = Value<'uint32'>;

/** How entries are combined. Zero changes nothing in either way. */
export interface Rule {
  readonly combine: 'add' | 'max';
  /** The type of the values, and of a block's totals. The table's may be wider. */
  readonly type: Unsigned;
  /** How many values a slot has. */
  readonly fields: number;
}

/** The rule of a plain count, whose entries all have the value 1. */
export const counting: Rule = { combine: 'add', type: 'uint32', fields: 1 };

/** What one position brings to the table. */
export interface Entry {
  readonly isValid: Value<'bool'>;
  readonly slot: AnyValue;
  readonly values: readonly AnyValue[];
}

/** The entry of a position that is counted. */
export function countOf(slot: AnyValue, isValid: Value<'bool'>): Entry {
  return { isValid, slot, values: [constant('uint32', 1)] };
}

/** Has the values of one position entered. */
export type Enter = (entry: Entry) => void;

/** The table of this `blockIdx.y`, among tables of `length` values. */
export function ownTable(tables: Pointer<Unsigned>, length: Value<'uint64'>): Pointer<Unsigned> {
  return tables.offset(blockIdx.y.to('uint64').mul(length));
}

/** Runs `loop`, and combines its entries straight into `table`. All lanes must come here. */
export function tallyInGlobal(
  rule: Rule,
  table: Pointer<Unsigned>,
  slotType: Unsigned,
  loop: (enter: Enter) => void,
): void {
  const send: Send = (slot, field, value) =>
    update(rule, table.offset(field), slot.to('uint64').mul(rule.fields), value);
  const run = combineRuns(rule, slotType, send, loop);
  // If all values have one slot, every thread of the grid ends with a run for it.
  when(
    warp.all(run.slot.eq(warp.shuffle(run.slot, 0))),
    () => {
      const totals = run.values.map((value) => acrossLanes(value, [16, 8, 4, 2, 1], (a, b) => a[rule.combine](b)));
      when(warp.lane.eq(0), () => sendAll(send, run.slot, totals));
    },
    () => sendAll(send, run.slot, run.values),
  );
}

/**
 * As `tallyInGlobal`, by way of `2 ** copyShift` copies of the table in shared memory. The lanes of a warp take the copies
 * in turn, and those of one value are neighbours, so with 32 copies no two lanes ever meet in a bank. A block that
 * `isAlone` overwrites the table, which then need not be cleared.
 */
export function tallyInShared(
  rule: Rule,
  table: Pointer<Unsigned>,
  length: Word,
  copyShift: Word,
  isAlone: boolean,
  loop: (enter: Enter) => void,
): void {
  const cells = shared(rule.type);
  range(threadIdx.x, length.shl(copyShift), blockDim.x, (cell) => cells.set(cell, 0));
  barrier();

  const copies: Word = constant('uint32', 1).shl(copyShift);
  const own = cells.offset(threadIdx.x.and(copies.sub(1)));
  const send: Send = (slot, field, value) => {
    const cell = own.offset(slot.to('uint32').mulAdd(rule.fields, field).mul(copies));
    if (rule.combine === 'add' && rule.type === 'uint64') addInWords(cell.cast('uint32'), value);
    else update(rule, cell, 0, value);
  };
  // Since sm_80, shared memory adds 1 for any number of lanes in one step, so a count gains nothing by runs.
  if (rule === counting) loop(({ isValid, slot }) => when(isValid, () => send(slot, 0, constant('uint32', 1))));
  else {
    const run = combineRuns(rule, 'uint32', send, loop);
    sendAll(send, run.slot, run.values);
  }
  barrier();

  range(threadIdx.x, length, blockDim.x, (index) => {
    const total = variable(rule.type, 0);
    // Neighbours start at different copies, and so in different banks.
    const cellOf = (copy: Word): Word => index.mulAdd(copies, copy.add(index).and(copies.sub(1)));
    range(copies, (copy) => total.set(total[rule.combine](cells.at(cellOf(copy)))));
    if (isAlone) table.set(index, (total as AnyValue).to(table.type));
    else when(total.ne(0), () => update(rule, table, index, total));
  });
}

type Send = (slot: AnyValue, field: number, value: AnyValue) => void;

/** Sends each run of a thread's entries for one slot as the next begins, and returns the last. */
function combineRuns(rule: Rule, slotType: Unsigned, send: Send, loop: (enter: Enter) => void) {
  const slot = variable(slotType, 0);
  const totals = Array.from({ length: rule.fields }, () => variable(rule.type, 0));
  loop((entry) =>
    when(entry.isValid, () => {
      const next: AnyValue = entry.slot.to(slotType);
      const isNew = next.ne(slot);
      sendAll(send, slot, totals, isNew);
      for (const [field, total] of totals.entries()) {
        total.set(select(isNew, 0, total)[rule.combine](entry.values[field] as AnyValue));
      }
      slot.set(next);
    }),
  );
  return { slot: slot as AnyValue, values: totals as AnyValue[] };
}

function sendAll(send: Send, slot: AnyValue, values: readonly AnyValue[], isDue?: Value<'bool'>): void {
  for (const [field, value] of values.entries()) when(value.ne(0).and(isDue ?? true), () => send(slot, field, value));
}

function update({ combine }: Rule, table: Pointer<Unsigned>, index: AnyValue | number, value: AnyValue): void {
  table[combine === 'add' ? 'atomicAdd' : 'atomicMax'](index, value.to(table.type));
}

/** Shared memory adds 32 bits in one instruction, and 64 only in a loop of compare-and-swap. */
function addInWords(words: Pointer<'uint32'>, value: AnyValue): void {
  const [low, high] = toWords([value]) as [Word, Word];
  const carry = words.atomicAdd(0, low).add(low).lt(low);
  words.atomicAdd(1, high.add(carry.to('uint32')));
}
