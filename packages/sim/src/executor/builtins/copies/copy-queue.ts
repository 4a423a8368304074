/** One thread's asynchronous operations of one kind. They land in the order of their issue, and as late as they may. */
export class CopyQueue {
  /** How many have been issued. */
  length = 0;
  readonly #underWay: (() => void)[] = [];
  /** The length of the queue as each group that has not been waited for was committed. */
  readonly #groupEnds: number[] = [];

  add(land: () => void): void {
    this.#underWay.push(land);
    this.length++;
  }

  /** `commit_group` */
  commit(): void {
    this.#groupEnds.push(this.length);
  }

  /** `wait_group`: lands all groups but the latest `sparedCount`. */
  wait(sparedCount: number): void {
    this.land(this.#groupEnds.splice(0, this.#groupEnds.length - sparedCount).at(-1) ?? 0);
  }

  /** Lands those of the first `count` operations that are still under way. */
  land(count = this.length): void {
    const landedCount = this.length - this.#underWay.length;
    for (const land of this.#underWay.splice(0, count - landedCount)) land();
  }
}
