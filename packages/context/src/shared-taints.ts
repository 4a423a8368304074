// How taints go from one holder of an allocation to the others. Only failures do, each as a row of the ledger that points to
// some JSON, so a holder first waits for the checks that have not ended.

import type { CudaErrorCode } from '@cu/base';
import { cudaError } from '@cu/base';
import { allocateForeign, foreignBuffer } from '@cu/driver/internal';
import type { Allocation } from './allocation.ts';
import { DeviceCheck } from './device-checks.ts';
import type { Extent } from './extent.ts';
import { header, type Row } from './row.ts';
import { type Taint, TaintList } from './taint-list.ts';

type Published = [extent: Extent, code: CudaErrorCode, message: string];

/** One holder's side of that exchange. */
export class SharedTaints {
  readonly #allocation: Allocation;
  /** The rows that this holder has added or read. */
  #rows: readonly Row[] = [];

  constructor(allocation: Allocation) {
    this.#allocation = allocation;
  }

  /** Whether any taint has ever been published in the allocation's ledger. */
  static mayExist({ row }: Allocation): boolean {
    return row.ledger.ints[header.sharesTaints] === 1;
  }

  /** Adds this holder's new failures to the ledger, and removes those that it has overwritten. Says if there were any. */
  publish(): boolean {
    const allocation = this.#allocation;
    const failed = (allocation.taints?.all ?? []).flatMap((taint) => {
      for (const check of taint.checks) check.settleSync();
      const check = taint.checks.find(({ hasFailed }) => hasFailed);
      return check ? [{ ...taint, checks: [check], row: taint.row ?? this.#add(taint, check) }] : [];
    });
    allocation.setTaints(listOf(failed));
    const rows = failed.map(({ row }) => row);
    const stale = this.#rows.filter((row) => !rows.includes(row));
    const hasChanged = stale.length > 0 || rows.length !== this.#rows.length;
    this.#rows = rows;
    for (const row of stale) this.#remove(row);
    return hasChanged;
  }

  /** Takes in what other holders have added and removed. */
  receive(): void {
    const allocation = this.#allocation;
    const kept = (allocation.taints?.all ?? []).filter(({ row }) => !row || row.isLive);
    const news = this.#published().filter(({ identity }) => !this.#rows.some((row) => row.identity === identity));
    this.#rows = [...this.#rows.filter(({ isLive }) => isLive), ...news];
    allocation.setTaints(listOf([...kept, ...news.flatMap((row) => this.#read(row))]));
  }

  /** For the last holder. */
  removeAll(): void {
    for (const row of this.#published()) this.#remove(row);
  }

  #published(): Row[] {
    const { context, row } = this.#allocation;
    return context.rows('taint').filter(({ key }) => key === row.identity);
  }

  #add({ start, end, steps }: Taint, check: DeviceCheck): Row {
    const { context, row } = this.#allocation;
    const { code, message } = check.error();
    const text = Buffer.from(JSON.stringify([{ start, end, steps }, code, message] satisfies Published));
    const address = allocateForeign(text.length);
    new Uint8Array(foreignBuffer(address, text.length)).set(text);
    Atomics.store(row.ledger.ints, header.sharesTaints, 1);
    return context.whileOpen(() => context.own('taint', address, { size: text.length, key: row.identity }));
  }

  /** Several holders may remove one row, and another may be reading it. The first to remove it ends the adder's hold. */
  #remove(row: Row): void {
    if (!row.acquire()) return;
    if (row.setLink(1)) row.release();
    this.#allocation.context.disown(row);
  }

  #read(row: Row): Taint[] {
    const { context } = this.#allocation;
    return context.whileOpen(() => {
      if (!row.acquire()) return [];
      const text = Buffer.from(foreignBuffer(row.handle, row.size)).toString();
      context.disown(row);
      const [extent, code, message] = JSON.parse(text) as Published;
      return [{ ...extent, checks: [new DeviceCheck(() => cudaError(code, message))], row }];
    });
  }
}

function listOf(taints: readonly Taint[]): TaintList {
  const list = new TaintList();
  for (const taint of taints) list.write(taint);
  return list;
}
