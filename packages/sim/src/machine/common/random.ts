/** The machine's only source of chance: a Weyl sequence through MurmurHash3's finaliser. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = scramble(seed ^ scramble(Math.floor(seed / 2 ** 32)));
  }

  /** A whole number from 0 to `limit - 1`. */
  below(limit: number): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    return scramble(this.#state) % limit;
  }
}

function scramble(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return (twice ^ (twice >>> 16)) >>> 0;
}
