import { maxDepth, type Node, Unreadable } from './tree.ts';

/** A place in a mangled name. */
export class Cursor {
  #at = 0;
  #depth = 0;

  constructor(readonly symbol: string) {}

  /** The next characters, or fewer at the end. */
  peek(length = 1): string {
    return this.symbol.slice(this.#at, this.#at + length);
  }

  take(length: number): string {
    const taken = this.peek(length);
    if (taken.length < length) throw new Unreadable();
    this.#at += length;
    return taken;
  }

  /** Steps over `code` if it is next. */
  skip(code: string): boolean {
    const isNext = this.symbol.startsWith(code, this.#at);
    if (isNext) this.#at += code.length;
    return isNext;
  }

  expect(code: string): void {
    if (!this.skip(code)) throw new Unreadable();
  }

  /** Takes what a sticky pattern matches here, which may be nothing. */
  match(pattern: RegExp): string {
    pattern.lastIndex = this.#at;
    return this.take(pattern.exec(this.symbol)?.[0].length ?? 0);
  }

  /** Reads `_` as 0, `0_` as 1, and so on. */
  index(radix: 10 | 36 = 10): number {
    const digits = this.match(radix === 10 ? /\d+/y : /[\dA-Z]+/y);
    this.expect('_');
    return digits === '' ? 0 : Number.parseInt(digits, radix) + 1;
  }

  /** Reads a length, and that many characters. */
  identifier(): string {
    const length = Number(this.match(/\d+/y));
    if (length === 0) throw new Unreadable();
    return this.take(length);
  }

  /** Reads items up to an `E`, and steps over it. */
  list(read: () => Node): Node[] {
    const items: Node[] = [];
    while (!this.skip('E')) items.push(read());
    return items;
  }

  /** Reads something that can hold others of its kind. */
  nested<T>(read: () => T): T {
    if (++this.#depth > maxDepth) throw new Unreadable();
    const result = read();
    this.#depth--;
    return result;
  }
}
