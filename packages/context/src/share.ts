// Ownership, written once. A share is one holder's claim on a row; each kind of thing adds only its own driver calls.

import { cleanUp } from '@cu/base';
import { releaseContext } from './context-end.ts';
import type { ContextState } from './context-state.ts';
import { watchExit } from './exit.ts';
import type { Hold } from './holder.ts';
import { countTurnover } from './idle.ts';
import { countShare } from './pacing.ts';
import { unwatchReach } from './reclaim.ts';
import type { Row, RowKind } from './row.ts';
import { thread } from './thread.ts';

/** The bytes that a thing keeps from others: its row's `size`, or for a stream, a graph and a module roughly this many. */
const weights: Partial<Record<RowKind, 'size' | number>> = {
  poolMemory: 'size',
  plainMemory: 'size',
  pinnedMemory: 'size',
  managedMemory: 'size',
  array: 'size',
  stream: 512 << 10,
  graphExec: 1 << 20,
  code: 1 << 20,
};

/** One holder's claim on something. */
export abstract class Share {
  readonly row: Row;
  /** Absent for what belongs to no context. */
  readonly context: ContextState | undefined;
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

  constructor(row: Row, context: ContextState | undefined) {
    this.row = row;
    this.context = context;
  }

  /** What it is, as the subject of a sentence: "The stream". */
  abstract describe(): string;

  /** Has the share given up when this thread ends, if not before. */
  track(): this {
    if (!thread.shares.has(this)) this.#count(1);
    thread.shares.add(this);
    watchExit();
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

  /** Puts off the end of the share until a matching `end`. */
  retain(): void {
    this.#uses++;
  }

  /** Ends one use. The last gives up the share. */
  end(): void {
    if (--this.#uses === 0) this.giveUp();
    else if (this.#uses === this.#graphUses && thread.shares.has(this)) cleanUp([() => this.leftToGraphs()]);
  }

  /** As `retain`, for a graph, which may last long after the program is done with the thing. */
  retainForGraph(): void {
    this.#graphUses++;
    this.retain();
  }

  /** Undoes `retainForGraph`. */
  endForGraph(): void {
    this.#graphUses--;
    this.end();
  }

  /** Gives up the share now, whatever still uses it. */
  giveUp(): void {
    if (!this.#untrack()) return;
    const { context, hold } = this;
    if (hold) hold.ended ??= 'disposed';
    this.version++;
    cleanUp([() => this.release(), () => this.holdsContext && context && releaseContext(context)]);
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

  /** Stops holding the row, and frees the thing if no holder is left. */
  protected abstract release(): void;

  #untrack(): boolean {
    if (!thread.shares.delete(this)) return false;
    unwatchReach(this);
    this.#count(-1);
    return true;
  }

  #count(sign: 1 | -1): void {
    const weight = weights[this.row.kind] ?? 0;
    const weightBytes = weight === 'size' ? this.row.size : weight;
    countShare(weightBytes, sign);
    countTurnover(weightBytes);
  }
}

/** A claim on something that a context owns. */
export abstract class Resource extends Share {
  declare readonly context: ContextState;

  protected release(): void {
    this.context.within(() => this.context.disown(this.row));
  }
}
