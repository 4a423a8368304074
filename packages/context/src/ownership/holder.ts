import { inspect } from 'node:util';
import { cudaError, invalid, notConstructible, tokenType } from '@cu/base';
import { Contents, showContents } from './contents.ts';
import { type Sentinel, unwatchReach, watchReach } from './reclaim.ts';
import type { Share } from './share.ts';
import { thread } from './thread.ts';
import { createToken, type Token } from './token.ts';

/** Stands in for a share that is made only when it is needed, as the memory of an array that has not been computed. */
export interface LateShare<S extends Share> extends Pick<S, 'context' | 'describe'> {
  /** Makes the share, unless that has been done. */
  resolve(): S;
}

/**
 * What a public object is on the inside. It is under a registered symbol, so that other copies of the package see it. What
 * leads further is private, for the reason that contents.ts gives.
 */
export class Hold<S extends Share = Share> {
  /** The name of the public class. */
  declare readonly type: string;
  /** Whether the share is its own to end. */
  declare readonly owns: boolean;
  declare ended: 'disposed' | 'transferred' | undefined;
  /** Set while `dispose()` is being put off: see `deferDisposal`. */
  declare deferral?: { count: number; isDisposalDue: boolean };
  #share: S | undefined;
  readonly #claim: S | LateShare<S>;
  readonly #parent: Holder | undefined;

  constructor(type: string, share: S | LateShare<S>, parent: Holder | undefined, owns: boolean) {
    this.#claim = share;
    this.#parent = parent;
    this.type = type;
    this.owns = owns;
    this.ended = undefined;
  }

  get share(): S {
    if (this.#share) return this.#share;
    const claim = this.#claim;
    this.#share = 'resolve' in claim ? claim.resolve() : claim;
    return this.#share;
  }

  /** What can be asked of the share without making it. */
  get claim(): Pick<S, 'context' | 'describe'> {
    return this.#claim;
  }

  /** The object that it is a view of, which this keeps reachable. */
  get parent(): Holder | undefined {
    return this.#parent;
  }
}

/** The key of a public object's `Hold`. */
export const holdKey: unique symbol = Symbol.for('cu.hold');

/** Where a new object's share comes from. */
export type Origin =
  /** Just made: it ends on `dispose`, or when the object can no longer be reached. */
  | 'made'
  /** It ends only on `dispose`. */
  | 'kept'
  /** Through a token: it also holds its context. */
  | 'adopted'
  /** Somebody else's. */
  | 'borrowed'
  /** That of the object that this is a view of. */
  | Holder;

/** What all the objects that hold something have in common. */
export abstract class Holder<S extends Share = Share> implements Disposable {
  /** @internal The calls that make objects of the class, for the error that `new` gives. */
  declare static readonly factories: string;
  declare readonly [holdKey]: Hold<S>;
  /** @internal */
  declare readonly contents: Contents;
  // biome-ignore lint/correctness/noUnusedPrivateClassMembers: it only has to be reachable for as long as this is
  readonly #sentinel: Sentinel | undefined;

  /** Only what is borrowed can have a late share. */
  protected constructor(type: string, given: S | LateShare<S>, origin: Origin) {
    if (origin === undefined) throw notConstructible(type, new.target.factories);
    const share = given as S;
    if (origin === 'made') share.makeRoom();
    const parent = typeof origin === 'object' ? origin : undefined;
    const owns = !parent && origin !== 'borrowed';
    this[holdKey] = new Hold(type, share, parent, owns);
    this.contents = new Contents(this);
    if (owns) {
      share.track().hold = this[holdKey];
      thread.watcher?.held(share);
    }
    if (origin === 'made') this.#sentinel = watchReach(share);
    if (origin === 'adopted') {
      share.isShared = true;
      share.holdsContext = share.context?.entry !== share.entry;
    }
  }

  /** Whether it can no longer be used: it was disposed or transferred, or its context has ended. */
  get disposed(): boolean {
    const { ended, parent, claim } = this[holdKey];
    return ended !== undefined || parent?.disposed === true || claim.context?.isLive === false;
  }

  /**
   * Gives up this holder's share. The last holder's call frees the thing, after the work that was given it. A second
   * call, or one after the context has ended, does nothing.
   */
  dispose(): void {
    const { deferral } = this[holdKey];
    if (deferral) deferral.isDisposalDue = true;
    else endHold(this[holdKey], 'disposed');
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** A token that any thread can `adopt`, any number of times, while some holder lives. */
  share(): Token<this> {
    return createToken(this[holdKey].type, shareOf(this), this.tokenDetails(), false);
  }

  /** A token that takes over this holder's share, and that one thread can `adopt`, once. */
  transfer(): Token<this> {
    const token = createToken<this>(this[holdKey].type, shareOf(this), this.tokenDetails(), true);
    endHold(this[holdKey], 'transferred');
    return token;
  }

  /** What `adopt` needs besides the entry. */
  protected tokenDetails(): unknown {
    return undefined;
  }

  /** @internal What a failed assertion shows of it. */
  [showContents](): string {
    return inspect(this);
  }

  /** @internal */
  [inspect.custom](): string {
    const { type, claim } = this[holdKey];
    return `${type} <${claim.describe().replace(/^The /, '')}${this.disposed ? ', disposed' : ''}>`;
  }
}

function endHold(hold: Hold, how: 'disposed' | 'transferred'): void {
  if (hold.ended || !(hold.owns || hold.parent)) return;
  hold.ended = how;
  hold.share.version++;
  if (!hold.owns) return;
  unwatchReach(hold.share);
  hold.share.release();
}

/** The share of an object that is about to be used. Throws `CU_DISPOSED` if it cannot be. */
export function shareOf<S extends Share>(holder: Holder<S>): S {
  const hold = holder[holdKey];
  const { ended, parent, claim } = hold;
  const how = ended ?? parent?.[holdKey].ended;
  if (how) {
    const remedy =
      how === 'disposed'
        ? 'A `using` declaration disposes at the end of its block, so await all work on it inside that block.'
        : 'Use share() instead of transfer() to go on using it on this thread.';
    const subject = ended ? claim.describe() : `${parent?.[holdKey].share.describe()} that this is a view of`;
    throw cudaError('CU_DISPOSED', `${subject} has been ${how}.`, remedy);
  }
  const { context } = claim;
  if (!context || context.isLive) return hold.share;
  throw context.ended(context.entry === (claim as S).entry ? undefined : claim.describe());
}

/**
 * Puts off any `dispose()` of `holder`, and of what it is a view of, until the result is called. This is for work that waits
 * in JavaScript and will then use the public object, which retaining the share would leave disposed.
 */
export function deferDisposal(holder: Holder): () => void {
  const hold = holder[holdKey];
  hold.deferral ??= { count: 0, isDisposalDue: false };
  const { deferral, parent } = hold;
  deferral.count++;
  const resumeParent = parent && deferDisposal(parent);
  return () => {
    if (--deferral.count === 0) {
      holder[holdKey].deferral = undefined;
      if (deferral.isDisposalDue) holder.dispose();
    }
    resumeParent?.();
  };
}

/** Gives an object that has no views a new `Hold`, so that nothing which knows it by the old one recognises it. */
export function renewHold(holder: Holder): void {
  const { type, share, parent, owns, ended, deferral } = holder[holdKey];
  const hold = Object.assign(new Hold(type, share, parent, owns), { ended }, deferral && { deferral });
  Object.assign(holder, { [holdKey]: hold });
  hold.share.hold = hold;
}

/** Whether `value` is an object of the public class `type`, from any copy of the package. */
export function isHolder<H extends Holder>(value: unknown, type: string): value is H {
  return (value as Holder | null | undefined)?.[holdKey]?.type === type;
}

/** The share of an argument that must be an object of the public class `type`. */
export function shareOfArgument<S extends Share>(call: string, value: Holder<S>, type: string): S {
  if (isHolder<Holder<S>>(value, type)) return shareOf(value);
  if (tokenType(value) === type) {
    throw cudaError(
      'CU_INVALID_ARGUMENT',
      `${call} needs a ${type}, and was given a token.`,
      `Call ${type}.adopt(token) first, and pass what that returns.`,
    );
  }
  throw invalid(call, `a ${type}`, value);
}
