// What a thread shows the others through shared memory, which can be read even while it is stuck.

const cells = { guard: 0, beats: 1, textLength: 2 };
const guards = { open: 0, shielded: 1, doomed: 2 };
const textOffset = 16;
const seatBytes = 128;

/** One thread's place. Workers take turns at the same few. */
export class Seat {
  readonly memory: SharedArrayBuffer;
  readonly #cells: Int32Array;
  readonly #text: Buffer;

  constructor(memory = new SharedArrayBuffer(seatBytes)) {
    this.memory = memory;
    this.#cells = new Int32Array(memory, 0, textOffset / 4);
    this.#text = Buffer.from(memory, textOffset);
  }

  /** Says who is doing what. The watchdog expects news for as long as the text is not empty. */
  announce(activity: string): void {
    Atomics.store(this.#cells, cells.textLength, this.#text.write(activity));
    Atomics.add(this.#cells, cells.beats, 1);
  }

  get activity(): string {
    return this.#text.toString('utf8', 0, Atomics.load(this.#cells, cells.textLength));
  }

  /** How many announcements there have been. */
  get beats(): number {
    return Atomics.load(this.#cells, cells.beats);
  }

  /** Lets its Worker be terminated, or makes it ready for a new one. */
  unshield(): void {
    Atomics.store(this.#cells, cells.guard, guards.open);
  }

  /** Runs `fn` at a time when this Worker will not be terminated. */
  async shielded<T>(fn: () => T): Promise<Awaited<T>> {
    if (Atomics.compareExchange(this.#cells, cells.guard, guards.open, guards.shielded) === guards.doomed) {
      Atomics.wait(this.#cells, cells.guard, guards.doomed);
    }
    try {
      return await fn();
    } finally {
      this.unshield();
    }
  }

  /** Whether its Worker may be terminated. If so, that must follow. */
  doom(): boolean {
    return Atomics.compareExchange(this.#cells, cells.guard, guards.open, guards.doomed) === guards.open;
  }
}
