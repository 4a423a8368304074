// How taints go from one holder of an allocation to the others. Only failures do, each as an entry of the ledger that points to
// some JSON, so a holder first waits for the checks that have not ended.

import type { CudaErrorCode, Extent } from '@cu/base';
import { cudaError } from '@cu/base';
import { allocateForeign, foreignBuffer, freeForeign } from '@cu/driver/internal';
import { defineKind } from '../ownership/kind.ts';
import { header, type LedgerEntry } from '../ownership/ledger-entry.ts';
import { DeviceCheck } from '../stream/device-check.ts';
import { type Taint, TaintList } from '../stream/taint-list.ts';
import type { Allocation } from './allocation.ts';

type Published = [extent: Extent, code: CudaErrorCode, message: string];

/** Its handle is the address of the JSON, and `allocation` the `identity` of the memory's entry. */
const taintKind = defineKind({
  name: 'taint',
  fields: ['byteLength', 'allocation'],
  cells: ['isRemoved'],
  destroy: (_cu, { handle }) => freeForeign(handle),
  afterContextLoss: (_cu, { handle }) => freeForeign(handle),
});

/** One holder's side of that exchange. */
export class SharedTaints {
  readonly #allocation: Allocation;
  /** The entries that this holder has added or read. */
  #entries: readonly LedgerEntry[] = [];

  constructor(allocation: Allocation) {
    this.#allocation = allocation;
  }

  /** Whether any taint has ever been published in the allocation's ledger. */
  static mayExist({ entry }: Allocation): boolean {
    return entry.ledger.ints[header.sharesTaints] === 1;
  }

  /** Adds this holder's new failures to the ledger, and removes those that it has overwritten. Says if there were any. */
  publish(): boolean {
    const allocation = this.#allocation;
    const failed = (allocation.taints?.all ?? []).flatMap((taint) => {
      for (const check of taint.checks) check.settleSync();
      const check = taint.checks.find(({ hasFailed }) => hasFailed);
      return check ? [{ ...taint, checks: [check], entry: taint.entry ?? this.#add(taint, check) }] : [];
    });
    allocation.setTaints(listOf(failed));
    const entries = failed.map(({ entry }) => entry);
    const stale = this.#entries.filter((entry) => !entries.includes(entry));
    const hasChanged = stale.length > 0 || entries.length !== this.#entries.length;
    this.#entries = entries;
    for (const entry of stale) this.#remove(entry);
    return hasChanged;
  }

  /** Takes in what other holders have added and removed. */
  receive(): void {
    const allocation = this.#allocation;
    const kept = (allocation.taints?.all ?? []).filter(({ entry }) => !entry || entry.isLive);
    const news = this.#published().filter(
      ({ identity }) => !this.#entries.some((entry) => entry.identity === identity),
    );
    this.#entries = [...this.#entries.filter(({ isLive }) => isLive), ...news];
    allocation.setTaints(listOf([...kept, ...news.flatMap((entry) => this.#read(entry))]));
  }

  /** For the last holder. */
  removeAll(): void {
    for (const entry of this.#published()) this.#remove(entry);
  }

  #published(): LedgerEntry[] {
    const { context, entry } = this.#allocation;
    return context.entries(taintKind).filter((taint) => taint.get('allocation') === entry.identity);
  }

  #add({ start, end, steps }: Taint, check: DeviceCheck): LedgerEntry {
    const { context, entry } = this.#allocation;
    const { code, message } = check.error();
    const text = Buffer.from(JSON.stringify([{ start, end, steps }, code, message] satisfies Published));
    const address = allocateForeign(text.length);
    new Uint8Array(foreignBuffer(address, text.length)).set(text);
    Atomics.store(entry.ledger.ints, header.sharesTaints, 1);
    return context.whileOpen(() =>
      context.own(taintKind, address, { byteLength: text.length, allocation: entry.identity }),
    );
  }

  /** Several holders may remove one entry, and another may be reading it. The first to remove it ends the adder's hold. */
  #remove(entry: LedgerEntry<never, 'isRemoved'>): void {
    if (!entry.acquire()) return;
    if (entry.replace('isRemoved', 0, 1)) entry.release();
    this.#allocation.context.disown(entry);
  }

  #read(entry: LedgerEntry): Taint[] {
    const { context } = this.#allocation;
    return context.whileOpen(() => {
      if (!entry.acquire()) return [];
      const text = Buffer.from(foreignBuffer(entry.handle, entry.byteLength)).toString();
      context.disown(entry);
      const [extent, code, message] = JSON.parse(text) as Published;
      return [{ ...extent, checks: [new DeviceCheck(() => cudaError(code, message))], entry }];
    });
  }
}

function listOf(taints: readonly Taint[]): TaintList {
  const list = new TaintList();
  for (const taint of taints) list.write(taint);
  return list;
}
