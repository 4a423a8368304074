// A share is one holder's claim on an entry of the ledger. Something is kept alive in two ways
// only: a thread acquires its entry, and within a thread whatever outlasts a call retains its share.

import { type CudaError, cleanUp } from '@cu/base';
import type { Hold } from './holder.ts';
import type { LedgerEntry } from './ledger-entry.ts';
import { collectIfDue, countShare } from './pacing.ts';
import { unwatchReach } from './reclaim.ts';
import { thread } from './thread.ts';

/** What ownership needs to know of a context. */
export interface Owner {
  readonly entry: LedgerEntry;
  readonly isLive: boolean;
  /** The error for an attempt to use it, or `what` of it, after its end. */
  ended(what?: string): CudaError;
  /** Stops being one of its holders, and ends it if none is left. */
  dropHolder(): void;
}

/** One holder's claim on something. */
export abstract class Share {
  readonly entry: LedgerEntry;
  /** Absent for what belongs to no context. */
  readonly context: Owner | undefined;
  /** Whether other threads may give it work: there is a token of it, or of a texture or a surface over it. */
  isShared = false;
  /** Whether it is also a holder of its context, as adopted things are. */
  holdsContext = false;
  /** The inside of the public object that it belongs to. */
  hold: Hold | undefined;
  /** Goes up when anything happens that a check made earlier could have missed. */
  version = 0;
  /** The holder's own use, and each operation that outlasts the call that began it. */
  #uses = 1;
  /** How many of those are graphs'. */
  #graphUses = 0;

  constructor(entry: LedgerEntry, context: Owner | undefined) {
    this.entry = entry;
    this.context = context;
  }

  /** What it is, as the subject of a sentence: "The stream". */
  abstract describe(): string;

  /** Has the share given up when this thread ends, if not before. */
  track(): this {
    if (!thread.shares.has(this)) this.count(1);
    thread.shares.add(this);
    return this;
  }

  /** Stops tracking it, since there is nothing left to give up. */
  forget(): void {
    this.#untrack();
  }

  /** Whether a graph, or an operation that has not ended, uses it besides its holder. */
  get isRetained(): boolean {
    return this.#uses > 1;
  }

  /** Puts off the end of the share until a matching `release`. A graph passes 'graph', since it may long outlive the holder. */
  retain(by?: 'graph'): void {
    if (by) this.#graphUses++;
    this.#uses++;
  }

  /** Ends one use: the holder's own, or one that `retain` began. The last gives up the share. */
  release(by?: 'graph'): void {
    if (by) this.#graphUses--;
    if (--this.#uses === 0) this.giveUp();
    else if (this.#uses === this.#graphUses && thread.shares.has(this)) cleanUp([() => this.leftToGraphs()]);
  }

  /** Gives up the share now, whatever still uses it. */
  giveUp(): void {
    if (!this.#untrack()) return;
    const { context, hold } = this;
    if (hold) hold.ended ??= 'disposed';
    this.version++;
    cleanUp([() => this.free(), () => this.holdsContext && context?.dropHolder()]);
  }

  /** Called before a new public object takes the share. Garbage grows only then, so that is when a busy thread collects. */
  makeRoom(): void {
    collectIfDue();
  }

  /** Orders the work that this holder has given it before whatever other holders give it next. */
  handOver(): void {}

  /** Lets go of what it holds outside its context, once that has ended on this thread and its work is done. */
  afterContextEnd(): void {}

  /** For a share that refers to something which keeps its public object reachable: lets go of that, if it safely can. */
  holdWeakly?(): boolean;

  /** Undoes `holdWeakly`, as far as the collection since has left anything. */
  holdStrongly?(): void;

  /** Does what the holder's `dispose` promises even while graphs keep the thing. */
  protected leftToGraphs(): void {
    if (this.isShared) this.handOver();
  }

  /** Stops holding the entry, and frees the thing if no holder is left. */
  protected abstract free(): void;

  /** Counts it in or out of what the thread holds, and returns the bytes that it keeps from the rest of the program. */
  protected count(sign: 1 | -1): number {
    const { kind, byteLength } = this.entry;
    const weightBytes = kind.memory ? byteLength : (kind.weightBytes ?? 0);
    countShare(weightBytes, sign);
    return weightBytes;
  }

  #untrack(): boolean {
    if (!thread.shares.delete(this)) return false;
    unwatchReach(this);
    this.count(-1);
    return true;
  }
}
