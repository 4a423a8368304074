import { Allocation, blockCacheOf, Holder, holdKey, type Origin, type StreamState } from '@cu/context/internal';

/**
 * The memory that an array and its views have in common. It ends when the last of them is disposed, or when none can be
 * reached. The collector watches only storage, not arrays, so views and reused storage cost it nothing.
 */
export class Storage extends Holder<Allocation> {
  declare readonly allocation: Allocation;
  #arrayCount = 0;

  /** With a buffer as `origin`, it is a view of that. */
  constructor(allocation: Allocation, origin: Origin) {
    super('NDArray', allocation, origin);
    this.allocation = allocation;
  }

  /** Memory that `stream` is about to write. */
  static allocate(stream: StreamState, byteLength: number, isBlank: boolean): Storage {
    const cached = blockCacheOf(stream.context).take(stream, byteLength) as Storage | undefined;
    return cached ?? new Storage(Allocation.createForResult(stream, byteLength, isBlank), 'made');
  }

  /** Counts one more array. */
  acquire(): void {
    this.#arrayCount++;
  }

  /** Counts one array fewer. After the last, the memory is cached for reuse or freed. */
  release(): void {
    if (--this.#arrayCount > 0 || !this[holdKey].owns) return;
    blockCacheOf(this.allocation.context).offer(this);
  }
}
