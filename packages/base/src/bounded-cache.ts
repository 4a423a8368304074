/** A map that forgets the entry that was used least recently once it has too many. */
export class BoundedCache<Key, Value> {
  /** The most recently used last. */
  readonly #entries = new Map<Key, Value>();
  readonly #capacity: number;
  readonly #onEvict: ((value: Value) => void) | undefined;
  /** Asking for one key again and again then costs a lookup and no more. */
  #newestKey: Key | undefined;

  /** `onEvict` is given each value that is pushed out or cleared. */
  constructor(capacity: number, onEvict?: (value: Value) => void) {
    this.#capacity = capacity;
    this.#onEvict = onEvict;
  }

  /** Unlike `get`, it does not count as a use. */
  has(key: Key): boolean {
    return this.#entries.has(key);
  }

  get(key: Key): Value | undefined {
    const value = this.#entries.get(key);
    // While there is room to spare the order hardly matters, and reordering costs several lookups.
    if (value !== undefined && key !== this.#newestKey && 2 * this.#entries.size > this.#capacity)
      this.#put(key, value);
    return value;
  }

  /** Returns `value`. Without `mayEvict`, the cache stays over its capacity until a later call. */
  set(key: Key, value: Value, mayEvict = true): Value {
    this.#put(key, value);
    if (mayEvict) this.#shrinkTo(this.#capacity);
    return value;
  }

  values(): IterableIterator<Value> {
    return this.#entries.values();
  }

  clear(): void {
    this.#shrinkTo(0);
  }

  #put(key: Key, value: Value): void {
    this.#entries.delete(key);
    this.#entries.set(key, value);
    this.#newestKey = key;
  }

  #shrinkTo(size: number): void {
    for (const [key, value] of this.#entries) {
      if (this.#entries.size <= size) return;
      this.#entries.delete(key);
      this.#onEvict?.(value);
    }
  }
}
