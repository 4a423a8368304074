/** Choices that follow from a seed alone. */
export class Random {
  #state;

  constructor(seed) {
    this.#state = Math.imul(seed + 1, 0x85ebca6b);
  }

  /** From 0 up to 1, by SplitMix32. */
  fraction() {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
  }

  chance(probability) {
    return this.fraction() < probability;
  }

  /** A whole number from `least` to `most`, both included. */
  between(least, most) {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  oneOf(items) {
    return items[this.between(0, items.length - 1)];
  }

  /** One of `items`, most often one of the last. */
  recent(items) {
    return items[items.length - 1 - Math.floor(this.fraction() ** 3 * items.length)];
  }

  /** The item of one of the `[weight, item]` pairs. */
  weighted(pairs) {
    let left = this.fraction() * pairs.reduce((sum, [weight]) => sum + weight, 0);
    for (const [weight, item] of pairs) {
      left -= weight;
      if (left < 0) return item;
    }
    return pairs.at(-1)[1];
  }

  shuffled(items) {
    return items
      .map((item) => [this.fraction(), item])
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);
  }
}
