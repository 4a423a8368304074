// Compilers load what they may not need, and libraries shuffle values in from lanes that are not there. So an undefined
// value is no finding yet: its register gets a taint, which passes to all that is worked out from it, and is confirmed
// when such a value is stored for others, steers a branch or forms an address.

import { countOfBytes, describeSite, FILL_IT_FIRST } from '../errors.ts';
import type { Finding, Launch } from '../interface.ts';
import type { ThreadOrder } from './happens-before.ts';
import { isPadding } from './padding.ts';
import type { CheckedThread } from './sanitizer.ts';
import type { Shadow } from './shadow.ts';
import type { AccessSite } from './sites.ts';

/** Older taints are forgotten. A bug that makes this many has a recent one too. */
const MAX_TAINTS = 1 << 14;

/** A read of memory that was never written. */
interface UninitializedRead {
  readonly site: AccessSite;
  readonly shadow: Shadow;
  readonly offset: number;
  readonly byteCount: number;
  /** Whether the code does nothing with the value but move it. */
  readonly isOnlyCopied: boolean;
}

interface Taint {
  readonly id: number;
  readonly thread: CheckedThread;
  /** The thread's number in the launch, since its object serves later blocks too. */
  readonly threadId: number;
  readonly line: number;
  /** A read, or the absent lane that a shuffle named. */
  readonly cause: UninitializedRead | number;
}

/** The undefined values of one launch. */
export class Taints {
  readonly #recent: Taint[] = [];
  /** By the line. One that is waived has no finding. */
  readonly #confirmed = new Map<number, (Finding & { site?: AccessSite }) | undefined>();
  /** Copies that may be of a struct's padding, which is known once the rest of the struct has been read. */
  #copies: Taint[] = [];
  #lastId = 0;

  constructor(readonly isWaived: Launch['isWaived']) {}

  ofRead(thread: CheckedThread, read: UninitializedRead): number {
    return this.#add(thread, read.site.line, read);
  }

  ofShuffle(thread: CheckedThread, absentLane: number): number {
    return this.#add(thread, thread.waitLine, absentLane);
  }

  /** The taint of a value that had only been copied so far, and so might have been padding. */
  computedWith(id: number): number {
    const taint = this.#recent[id % MAX_TAINTS];
    if (taint?.id !== id || typeof taint.cause === 'number' || !taint.cause.isOnlyCopied) return id;
    return this.#add(taint.thread, taint.line, { ...taint.cause, isOnlyCopied: false });
  }

  /** Notes that a thread has used a value with this taint. */
  confirm(user: CheckedThread, id: number): void {
    const taint = this.#recent[id % MAX_TAINTS];
    if (taint?.id !== id || this.#confirmed.has(taint.line)) return;
    // A register that was never set may hold a taint of an earlier block's.
    if (taint.threadId > 0 && user.order?.distanceTo(taint.threadId) !== 0) return;
    if (typeof taint.cause !== 'number' && taint.cause.isOnlyCopied) this.#copies.push(taint);
    else this.#report(taint);
  }

  /** Called when a warp has had its turn. */
  judgeCopies(): void {
    if (this.#copies.length === 0) return;
    for (const taint of this.#copies) {
      const { shadow, offset } = taint.cause as UninitializedRead;
      if (!isPadding(shadow, offset, taint.threadId)) this.#report(taint);
    }
    this.#copies = [];
  }

  /** Leaves out reads that are in a race, since the race is why the memory was still unwritten. */
  findings(isInRace: (site: AccessSite) => boolean): Finding[] {
    const findings = [...this.#confirmed.values()].filter((finding) => finding !== undefined);
    return findings.filter(({ site }) => !site || !isInRace(site));
  }

  #add(thread: CheckedThread, line: number, cause: Taint['cause']): number {
    const id = (this.#lastId % 2 ** 30) + 1;
    this.#lastId = id;
    this.#recent[id % MAX_TAINTS] = { id, thread, threadId: (thread.order as ThreadOrder).threadId, line, cause };
    return id;
  }

  #report({ thread, line, cause }: Taint): void {
    if (this.#confirmed.has(line)) return;
    const where = thread.siteAt(line);
    const code = typeof cause === 'number' ? 'CU_SIM_DIVERGENT_WARP' : 'CU_SIM_UNINITIALIZED';
    if (this.isWaived(code, [where])) {
      this.#confirmed.set(line, undefined);
      return;
    }
    const site = describeSite(where);
    if (typeof cause === 'number') {
      const message =
        `${site} used what it shuffled from lane ${cause}, which has exited or is not in the mask.\n` +
        'Keep that lane in the shuffle, with a neutral value, or leave its value unused.';
      this.#confirmed.set(line, { code, message });
      return;
    }
    const { shadow, offset, byteCount } = cause;
    const remedy = shadow.isShared
      ? 'Shared memory starts undefined in each block: write it, and then call __syncthreads().'
      : FILL_IT_FIRST;
    const deed = `read ${countOfBytes(byteCount)} that nothing had written, at ${shadow.subject.describe(offset)}`;
    const message = `${site} ${deed}.\n${remedy}`;
    this.#confirmed.set(line, { code, message, site: cause.site });
  }
}
