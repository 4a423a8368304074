import { borrow, type Context } from './context.ts';
import { Holder, holdKey } from './holder.ts';
import type { Resource } from './share.ts';

/** What all the objects that belong to a context have in common. */
export abstract class Owned<R extends Resource = Resource> extends Holder<R> {
  /** The context that it belongs to. It is borrowed: disposing of it does nothing. */
  get context(): Context {
    return borrow(this[holdKey].share.context);
  }
}
