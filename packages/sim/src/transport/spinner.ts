/** About 50 µs, which is what it costs to sleep and be woken. */
const spinLoads = 10_000;
const maxRest = 64;

/** A short spin-wait on a word of shared memory. It backs off while that keeps failing, as when threads share a core. */
export class Spinner {
  #rest = 0;
  #nextRest = 0;

  /** Whether `words[index]` came to differ from `value`. */
  sawChange(words: Int32Array, index: number, value: number): boolean {
    if (this.#rest > 0) {
      this.#rest--;
      return Atomics.load(words, index) !== value;
    }
    for (let i = 0; i < spinLoads; i++) {
      if (Atomics.load(words, index) === value) continue;
      this.#nextRest = 0;
      return true;
    }
    this.#rest = this.#nextRest;
    this.#nextRest = Math.min(maxRest, 2 * this.#nextRest + 1);
    return false;
  }
}
