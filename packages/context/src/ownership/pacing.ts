// When to collect. V8 goes by its own heap, where a gigabyte on the device is a few hundred bytes, so left to itself it would
// let garbage fill the device. Here a collection is due when what the thread holds has grown by half, plus some slack.
// That keeps the total under 2.25 times what is reachable, plus 832 MiB.

import { now, singleton } from '@cu/base';
import { reclaimAll, reclaimYoung } from './reclaim.ts';

const MiB = 2 ** 20;
const growth = 1.5;
/** A program that disposes of what it makes goes up and down by itself. Then a look for garbage is this rare. */
const recheckMs = 100;
/** V8 does not count shared memory, and unregistered pinned memory goes only when its array is collected. */
const maxHostGarbageBytes = 512 * MiB;

/** One measure of what a thread holds. */
class Budget {
  held = 0;
  /** What the last collection left, the least that has been held since, and what the last full collection left. */
  #survived = 0;
  #lowest = 0;
  #survivedFull = 0;
  #collectedAtMs = 0;
  readonly #youngSlack: number;
  readonly #oldSlack: number;

  constructor(youngSlack: number, oldSlack: number) {
    this.#youngSlack = youngSlack;
    this.#oldSlack = oldSlack;
  }

  add(amount: number): void {
    this.held += amount;
    if (this.held < this.#lowest) this.#lowest = this.held;
  }

  get wantsYoung(): boolean {
    const excess = this.held - this.#youngSlack;
    if (excess <= growth * this.#lowest) return false;
    return excess > growth * this.#survived || now() - this.#collectedAtMs > recheckMs;
  }

  /** Whether most of the slack has been used. */
  get wantsYoungSoon(): boolean {
    return this.held - 0.6 * this.#youngSlack > growth * this.#survived;
  }

  /** Asked after a collection of the young generation. */
  get wantsFull(): boolean {
    return this.held - this.#oldSlack > growth * this.#survivedFull;
  }

  noteCollection({ isFull }: { isFull: boolean }): void {
    this.#survived = this.#lowest = this.held;
    this.#collectedAtMs = now();
    if (isFull) this.#survivedFull = this.held;
  }
}

const pacer = singleton('pacer', () => ({
  bytes: new Budget(640 * MiB, 128 * MiB),
  /** Small things would fill the host's heap and the ledger long before the device. */
  count: new Budget(2048, 65536),
  hostGarbageBytes: 0,
  /** What has been made and not disposed of, since `takeUndisposedBytes` was last called. */
  undisposedBytes: 0,
  isCollecting: false,
}));

/** Counts a share in, with a `sign` of 1, or out, with -1. */
export function countShare(weightBytes: number, sign: 1 | -1): void {
  pacer.count.add(sign);
  pacer.bytes.add(sign * weightBytes);
  if (!pacer.isCollecting) pacer.undisposedBytes += sign * weightBytes;
}

/** Counts host memory that only the garbage collector can give back now. */
export function countHostGarbage(byteLength: number): void {
  pacer.hostGarbageBytes += byteLength;
}

/** How much more has been made than disposed of since the last call. If that is much, much may be garbage. */
export function takeUndisposedBytes(): number {
  const { undisposedBytes } = pacer;
  pacer.undisposedBytes = 0;
  return undisposedBytes;
}

/** Collects, if that is due. Call it only where anything that the program has dropped can be freed. */
export function collectIfDue(): void {
  const { bytes, count } = pacer;
  if (bytes.wantsYoung || count.wantsYoung) collectYoung();
  if (pacer.hostGarbageBytes > maxHostGarbageBytes) collectAll();
}

/** Collects early, for a thread that is waiting for the device. Later, the device would wait for the collection. */
export function collectWhileWaiting(): void {
  if (pacer.bytes.wantsYoungSoon) collectYoung();
}

function collectYoung(): void {
  collect({ isFull: false });
  if (pacer.bytes.wantsFull || pacer.count.wantsFull) collectAll();
}

/** Gives up all that the program can no longer reach. */
export function collectAll(): void {
  pacer.hostGarbageBytes = 0;
  collect({ isFull: true });
}

function collect(kind: { isFull: boolean }): void {
  if (pacer.isCollecting) return;
  pacer.isCollecting = true;
  try {
    if (kind.isFull) reclaimAll();
    else reclaimYoung();
  } finally {
    pacer.isCollecting = false;
  }
  pacer.bytes.noteCollection(kind);
  pacer.count.noteCollection(kind);
}
