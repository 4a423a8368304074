/** The asynchronous agents of one launch. In records of accesses they are threads -1, -2 and so on. */
export class Agents {
  readonly #all: { readonly issuer: number; readonly wait: string }[] = [];

  /** Returns the number of a new agent, which the thread `issuer` has started, and `wait` waits for. */
  add(issuer: number, wait: string): number {
    return -this.#all.push({ issuer, wait });
  }

  /** The thread that started an agent. Any other number is a thread's already. */
  threadOf(id: number): number {
    return this.#all[-id - 1]?.issuer ?? id;
  }

  /** The advice for a race, if either side of it is an agent. */
  remedyFor(firstId: number, secondId: number): string | undefined {
    const agent = this.#all[-firstId - 1] ?? this.#all[-secondId - 1];
    return (
      agent &&
      `One access is asynchronous. If that is to come first, wait for it with ${agent.wait}. ` +
        'Otherwise start it after a barrier that follows the other.'
    );
  }
}
