/** A map whose key is a sequence, looked up a part at a time, which is much quicker than joining it into a string. */
export class Trie<V> {
  /** What is kept under the sequence that leads here. */
  value: V | undefined;
  #children: Map<unknown, Trie<V>> | undefined;

  /** The node for this sequence and one more part. */
  at(part: unknown): Trie<V> {
    this.#children ??= new Map();
    let child = this.#children.get(part);
    if (!child) {
      child = new Trie();
      this.#children.set(part, child);
    }
    return child;
  }
}
