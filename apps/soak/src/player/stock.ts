// What a Worker holds, and what it knows of the contents.

import type { Context, Graph, Stream } from '@cu/context';
import type { Dice } from '../common/dice.ts';
import type { Pattern, Step } from '../common/pattern.ts';
import type { Portable } from '../common/protocol.ts';

/** What is known of some memory. It outlives the buffer's holder if a graph uses it. */
export interface Contents {
  /** Absent while it is being written, and so for good if that fails; and once another thread may write it. */
  pattern: Pattern | undefined;
  /** Whether other threads may be reading it, so that nobody may write it. */
  isFrozen: boolean;
  /** The streams that may still be working on it. `undefined` is the default stream. */
  readonly streams: Set<Stream | undefined>;
}

/** What a graph does. */
export interface Recipe {
  readonly source: Contents;
  readonly target: Contents;
  readonly steps: readonly Step[];
}

/** The things that a Worker can hold, by kind. */
export interface Things extends Portable {
  graph: Graph<Recipe>;
}

/** A key of `Things`. */
export type Kind = keyof Things;

/** A thing that is held. */
export interface Item<K extends Kind = Kind> {
  readonly kind: K;
  readonly thing: Things[K];
  /** Borrowed, so it tells whether the context itself has ended. A module has none. */
  readonly context: K extends 'module' ? undefined : Context;
  /** It says nothing about what is not memory. */
  readonly contents: Contents;
}

/** Thrown to give up a move for which the Worker lacks something. */
export const nothingSuitable = Symbol('nothing suitable');

/** A Worker's things. */
export class Stock {
  readonly items = new Set<Item>();
  /** The contexts of all that the present move has picked or made. */
  involved: Context[] = [];
  readonly #dice: Dice;

  constructor(dice: Dice) {
    this.#dice = dice;
  }

  add<K extends Kind>(kind: K, thing: Things[K], pattern?: Pattern, isFrozen = false): Item<K> {
    const context = ('context' in thing ? thing.context : undefined) as Item<K>['context'];
    const item = { kind, thing, context, contents: { pattern, isFrozen, streams: new Set<undefined>() } };
    this.items.add(item);
    return item;
  }

  /** Those of a kind that pass `test`. */
  all<K extends Kind>(kind: K, test: (item: Item<K>) => unknown = () => true): Item<K>[] {
    return ([...this.items] as Item<K>[]).filter((item) => item.kind === kind && test(item));
  }

  /** One of `all`, at random. */
  pick<K extends Kind>(kind: K, test?: (item: Item<K>) => unknown): Item<K> {
    const choices = this.all(kind, test);
    if (choices.length === 0) throw nothingSuitable;
    const item = this.#dice.pick(choices);
    const context = kind === 'context' ? (item.thing as Context) : item.context;
    if (context) this.involved.push(context);
    return item;
  }

  /** A stream of `context`, or its default stream. */
  streamIn(context: Context): Stream | undefined {
    return this.#dice.pick([undefined, ...this.all('stream', (item) => item.context.id === context.id)])?.thing;
  }

  /** Disposes of an item. */
  discard(item: Item): void {
    this.items.delete(item);
    item.thing.dispose();
  }
}

/** Whether its values are known. */
export function isReadable({ contents }: { contents: Contents }): boolean {
  return contents.pattern !== undefined;
}

/** Whether this thread alone uses it. */
export function isWritable({ contents }: { contents: Contents }): boolean {
  return !contents.isFrozen;
}
