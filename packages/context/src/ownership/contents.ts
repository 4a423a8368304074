// What code that walks an object's own properties finds in a public object: `assert`, deep equality and `structuredClone`. None
// of them calls `inspect.custom`, and the internals that they would otherwise reach are a graph large enough to abort V8.

/** The key of the method by which a public object says what it holds. */
export const showContents: unique symbol = Symbol('showContents');

interface Showable {
  [showContents](): string;
}

// `structuredClone` and `postMessage` refuse a symbol, and quote it in their error.
const notCloneable = Symbol(
  'To use this in another thread, send its share() and call adopt() there. The object itself',
);

let lastId = 0;

/** The property of a public object that stands for all that is hidden. */
export class Contents {
  /** No two objects are deeply equal, since comparing cannot see what they hold. */
  readonly id = ++lastId;
  readonly clone = notCloneable;
  readonly #owner: Showable;

  constructor(owner: Showable) {
    this.#owner = owner;
  }

  /** `assert` prints this beside the name of the class. */
  get [Symbol.toStringTag](): string {
    try {
      return this.#owner[showContents]();
    } catch (error) {
      return (error as Error).message.split('\n')[0] as string;
    }
  }
}
