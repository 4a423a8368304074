import type { Context } from '../context.ts';
import { Holder, holdKey } from '../ownership/holder.ts';
import type { Kind } from '../ownership/kind.ts';
import { type Fields, Ledger } from '../ownership/ledger.ts';
import { entryBytes, type LedgerEntry } from '../ownership/ledger-entry.ts';
import { Share } from '../ownership/share.ts';
import type { ContextState } from './context-state.ts';
import { watchExit } from './exit.ts';
import { countTurnover } from './idle.ts';
import { answerRequests, isAsked } from './memory-requests.ts';

/** A claim on something that a context owns. */
export abstract class Resource extends Share {
  declare readonly context: ContextState;
  #logged: LedgerEntry | undefined;

  override makeRoom(): void {
    if (isAsked(this.context)) answerRequests();
    super.makeRoom();
  }

  protected override count(sign: 1 | -1): number {
    const { context, entry } = this;
    if (sign < 0) this.#logged?.remove();
    else if (entry !== context.entry) this.#logged = context.holdLog?.add(entry);
    const weightBytes = super.count(sign);
    countTurnover(weightBytes);
    return weightBytes;
  }

  protected free(): void {
    this.context.enterAndDisown(this.entry);
  }
}

/** What all the objects that belong to a context have in common. */
export abstract class Owned<R extends Resource = Resource> extends Holder<R> {
  /** The context that it belongs to. It is borrowed: disposing of it does nothing. */
  get context(): Context {
    return this[holdKey].claim.context.borrowed;
  }
}

/** A claim on something that belongs to no backend and no context. Its holders are counted in a ledger of its own. */
export abstract class Standalone extends Share {
  constructor(entry: LedgerEntry) {
    super(entry, undefined);
    watchExit();
  }

  /** An entry with one holder, alone in a new ledger. */
  static newEntry<F extends string>(kind: Kind<F, never>, fields: Fields<NoInfer<F>>): LedgerEntry<F> {
    return new Ledger({ id: '', machine: '', memory: new SharedArrayBuffer(2 * entryBytes) }).add(kind, 0, 0, fields);
  }
}
