// The driver does not say which kernel faulted, and any thread may be the first to hear of it. So the names of the work
// that has not been seen to end are kept in memory that all threads share. It has no locks, as the ledger has none.

import { threadId } from 'node:worker_threads';
import { describeThread } from '@cu/base';

const slotCount = 256;
const slotBytes = 256;
const stride = slotBytes / 4;
/** The header has the size of a slot, and comes before the first. */
const header = { tickets: 0, isFrozen: 1, order: 2 } as const;
/** `state` is 0 in a slot that is new or being written, a ticket while its work is in flight, and then minus that. */
const field = { state: 0, thread: 1, order: 2, nameBytes: 3, name: 4 } as const;
const maxNameBytes = slotBytes - 4 * field.name;
/** After this many slots in flight, the next is taken all the same: its thread may have ended without a wait. */
const probeCount = 16;
const maxListed = 24;

const startOf = (ticket: number): number => (1 + (ticket % slotCount)) * stride;

/** Makes the memory of a table. */
export function inFlightMemory(): SharedArrayBuffer {
  return new SharedArrayBuffer((1 + slotCount) * slotBytes);
}

/** One thread's view of a backend's table of work in flight. */
export class InFlightTable {
  readonly #ints: Int32Array;
  readonly #bytes: Buffer;

  constructor(memory: SharedArrayBuffer) {
    this.#ints = new Int32Array(memory);
    this.#bytes = Buffer.from(memory);
  }

  /** Lists `name`, and returns its ticket. Given the ticket that the name had `before`, it need not be written again. */
  add(name: string, before: number): number {
    const ints = this.#ints;
    if (ints[header.isFrozen]) return before;
    const isKept = before > 0 && Atomics.compareExchange(ints, startOf(before), -before, before) === -before;
    const ticket = isKept ? before : this.#write(name);
    ints[startOf(ticket) + field.order] = ++(ints[header.order] as number);
    return ticket;
  }

  /** Takes a name off the list. */
  remove(ticket: number): void {
    if (!this.#ints[header.isFrozen]) Atomics.compareExchange(this.#ints, startOf(ticket), ticket, -ticket);
  }

  /** After a fault: keeps the list as it is, through all clean-up, and gives it as lines of a message. */
  freeze(): string[] {
    const ints = this.#ints;
    Atomics.store(ints, header.isFrozen, 1);
    const ageAt = (start: number): number =>
      ((ints[header.order] as number) - (ints[start + field.order] as number)) | 0;
    const starts = Array.from({ length: slotCount }, (_, slot) => startOf(slot))
      .filter((start) => Atomics.load(ints, start) > 0)
      .sort((a, b) => ageAt(b) - ageAt(a));
    const byThread = new Map<number, Set<string>>();
    for (const start of starts) {
      const thread = ints[start + field.thread] as number;
      const at = 4 * (start + field.name);
      const name = this.#bytes.toString('utf8', at, at + (ints[start + field.nameBytes] as number));
      byThread.set(thread, (byThread.get(thread) ?? new Set<string>()).add(name));
    }
    return Array.from(byThread, ([thread, names]) => {
      const from = thread === threadId ? '' : `, from ${describeThread(thread)}`;
      const rest = names.size > maxListed ? `, and ${names.size - maxListed} earlier` : '';
      return `In flight${from}: ${[...names].slice(-maxListed).join(', ')}${rest}.`;
    });
  }

  #write(name: string): number {
    const ints = this.#ints;
    for (let probe = 1; ; probe++) {
      const ticket = (Atomics.add(ints, header.tickets, 1) & (2 ** 30 - 1)) + 1;
      const start = startOf(ticket);
      const state = Atomics.load(ints, start);
      if ((state > 0 && probe < probeCount) || Atomics.compareExchange(ints, start, state, 0) !== state) continue;
      const text = Buffer.byteLength(name) > maxNameBytes ? `${name.slice(0, maxNameBytes - 3)}...` : name;
      ints[start + field.nameBytes] = this.#bytes.write(text, 4 * (start + field.name), maxNameBytes);
      ints[start + field.thread] = threadId;
      Atomics.store(ints, start, ticket);
      return ticket;
    }
  }
}
