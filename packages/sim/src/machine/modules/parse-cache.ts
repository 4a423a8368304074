import type { PtxModule } from '@cu/ptx';

/** A tree, with the code that is made of it, takes a few dozen times the room of its text. */
const maxTextLength = 2 << 20;

/** The trees of the PTX that was loaded last, by text. The executor knows a module that it has compiled by its tree. */
class RecentTrees {
  /** Oldest first. */
  readonly #trees = new Map<string, PtxModule>();
  #textLength = 0;

  get(text: string): PtxModule | undefined {
    return this.#trees.get(text);
  }

  /** Makes a tree the newest, and forgets the oldest until the rest fit. */
  keep(text: string, tree: PtxModule): void {
    if (text.length > maxTextLength) return;
    if (!this.#trees.delete(text)) this.#textLength += text.length;
    this.#trees.set(text, tree);
    for (const oldest of this.#trees.keys()) {
      if (this.#textLength <= maxTextLength) return;
      this.#trees.delete(oldest);
      this.#textLength -= oldest.length;
    }
  }
}

/** All the machines of a thread share these, since each test loads the same modules into a machine of its own. */
export const recentTrees = new RecentTrees();
