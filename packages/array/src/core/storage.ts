import { singleton } from '@cu/base';
import {
  Allocation,
  blockCacheOf,
  type ContextState,
  Holder,
  holdKey,
  type Origin,
  type StreamState,
} from '@cu/context/internal';
import type { Form } from './layout.ts';

/** Elements in memory. An `NDArray` that has not been disposed is one. */
export interface Stored {
  readonly storage: Storage;
  readonly form: Form;
}

/** What an array has in place of storage while its operation is only recorded. */
export interface LazyStorage {
  readonly context: ContextState;
  /** Its storage, once it has been computed. */
  readonly computed: Storage | undefined;
  describe(): string;
  /** Computes it, unless that has been done, and returns the memory. */
  resolve(): Allocation;
  acquire(): void;
  release(): void;
}

/** The recorded operations that use some storage. */
export interface Borrower {
  /** Enqueues them, if that would free more memory than their results take. */
  giveBack(): void;
}

/** Less than this is not worth an early launch. */
const minOrphanBytes = 256 << 10;

/** The borrowers of storage whose arrays have all been disposed. Run one by one, the operations would have freed it. */
export const orphans = singleton('arrayOrphans', () => new Set<Borrower>());

/**
 * The memory that an array and its views have in common. It ends when the last of them is disposed, or when none can be
 * reached. The collector watches only storage, not arrays, so views and reused storage cost it nothing.
 */
export class Storage extends Holder<Allocation> {
  declare readonly allocation: Allocation;
  /** It counts as one array. */
  borrower: Borrower | undefined = undefined;
  /** Whether the program has been told its address. */
  isPointerTaken = false;
  readonly #isForeign: boolean;
  #arrayCount = 0;

  /** With a buffer as `origin`, it is a view of that. */
  constructor(allocation: Allocation, origin: Origin) {
    super('NDArray', allocation, origin);
    this.allocation = allocation;
    this.#isForeign = origin !== 'made' || allocation.isExposed;
  }

  /** Memory that `stream` is about to write. */
  static allocate(stream: StreamState, byteLength: number, isBlank: boolean): Storage {
    if (orphans.size > 0) for (const borrower of orphans) borrower.giveBack();
    const cached = blockCacheOf(stream.context).take(stream, byteLength) as Storage | undefined;
    if (cached) cached.isPointerTaken = false;
    return cached ?? new Storage(Allocation.createForResult(stream, byteLength, isBlank), 'made');
  }

  /** Whether something other than its arrays can reach it, so that work on it must not be put off. */
  get isExposed(): boolean {
    return this.#isForeign || this.isPointerTaken || this.allocation.isShared;
  }

  /** Counts one more array. */
  acquire(): void {
    this.#arrayCount++;
  }

  /** Counts one array fewer. After the last, the memory is cached for reuse or freed. */
  release(): void {
    const { borrower, allocation } = this;
    if (--this.#arrayCount === 1 && borrower && allocation.byteLength >= minOrphanBytes) orphans.add(borrower);
    if (this.#arrayCount === 0 && this[holdKey].owns) blockCacheOf(allocation.context).offer(this);
  }
}
