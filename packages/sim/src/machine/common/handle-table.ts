/** The handles of one kind of object. Each kind has a range of its own, so a handle of another kind is never found. */
export class HandleTable<T> {
  readonly #objects = new Map<number, T>();
  readonly #recycled: number[] = [];
  #next: number;

  constructor(
    readonly kind: string,
    range: number,
  ) {
    this.#next = 0x5500_0000_0000 + range * 2 ** 36;
  }

  /** Makes an object under the handle that was recycled last, or else a new one. */
  add(make: (handle: number) => T): T {
    const handle = this.#take();
    return this.set(handle, make(handle));
  }

  /** Gives a handle to an object that need not know it. */
  register(object: T): number {
    const handle = this.#take();
    this.set(handle, object);
    return handle;
  }

  set(handle: number, object: T): T {
    this.#objects.set(handle, object);
    return object;
  }

  get(handle: number): T | undefined {
    return this.#objects.get(handle);
  }

  values(): Iterable<T> {
    return this.#objects.values();
  }

  /** Offers the handle to the next object. Until then it finds the old one, so that an error can say what that was. */
  recycle(handle: number): void {
    this.#recycled.push(handle);
  }

  /** Ends the handle for good. */
  delete(handle: number): void {
    this.#objects.delete(handle);
  }

  #take(): number {
    if (this.#recycled.length > 0) return this.#recycled.pop() as number;
    this.#next += 16;
    return this.#next - 16;
  }
}
