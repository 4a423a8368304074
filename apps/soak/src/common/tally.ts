/** Counts by name, in shared memory, so that those of a terminated Worker are not lost. */
export class Tally {
  readonly names: readonly string[];
  readonly counts: Int32Array;

  constructor(names: readonly string[], counts: Int32Array = new Int32Array(new SharedArrayBuffer(4 * names.length))) {
    this.names = names;
    this.counts = counts;
  }

  add(name: string): void {
    Atomics.add(this.counts, this.names.indexOf(name), 1);
  }

  total(names: readonly string[]): number {
    return names.reduce((sum, name) => sum + this.#countOf(name), 0);
  }

  /** Those of `names`, as in "3 launch, 0 fill". */
  describe(names: readonly string[]): string {
    return names.map((name) => `${this.#countOf(name)} ${name}`).join(', ');
  }

  #countOf(name: string): number {
    return this.counts[this.names.indexOf(name)] ?? 0;
  }
}
