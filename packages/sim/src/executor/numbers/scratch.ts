// One buffer seen three ways, to turn bits into floats and back. Like CUDA, this takes the host to be little-endian.

/** The buffer as two words, the low one first. */
export const asWords = new Int32Array(new ArrayBuffer(8));
/** The buffer as two floats. */
export const asFloat = new Float32Array(asWords.buffer);
/** The buffer as a double. */
export const asDouble = new Float64Array(asWords.buffer);

/** A function with a 64-bit result returns the low word and leaves the high word here, so nothing is allocated. */
export const high = new Int32Array(1);

/** The float with these bits. */
export function floatOf(bits: number): number {
  asWords[0] = bits;
  return asFloat[0] as number;
}

/** The double with these bits. */
export function doubleOf(lo: number, hi: number): number {
  asWords[0] = lo;
  asWords[1] = hi;
  return asDouble[0] as number;
}

/** Returns a 64-bit result. */
export function wide(lo: number, hi: number): number {
  high[0] = hi;
  return lo | 0;
}

/** V8 treats what a closure holds as constants, and not so a bundled module's variables. */
export function withScratch<T>(make: (words: Int32Array, floats: Float32Array, doubles: Float64Array) => T): T {
  return make(asWords, asFloat, asDouble);
}
