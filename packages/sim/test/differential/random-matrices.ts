/** A seeded source of random words. */
export function randomWords(seed: number): () => number {
  let state = Math.imul(seed + 1, 0x9e3779b9);
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return state;
  };
}

export const BITS = {
  e4m3: 8,
  e5m2: 8,
  f16: 16,
  bf16: 16,
  tf32: 32,
  f32: 32,
  f64: 64,
  s32: 32,
  s8: 8,
  u8: 8,
  s4: 4,
  u4: 4,
  b1: 1,
};
const FRACTION_BITS = { f16: 10, bf16: 7, tf32: 23, f32: 23, f64: 52 };
export type Type = keyof typeof BITS;

/** How many kinds of values `fill` has. */
export const ROUNDS = 6;

/** Floats are near 1; of mixed sizes; tiny; huge; nearly all zero; or any bits. Sums of integers may overflow. */
export function fill(words: Int32Array, type: Type, round: number, random: () => number): void {
  for (let index = 0; index < words.length; index++) words[index] = random();
  if (type === 's32' && round % 2) words.set(words.map((word) => (word >> 18) ^ (1 << 31)));
  if (BITS[type] === 8 && type.startsWith('e') && round < 5) fillBytes(words, type === 'e4m3' ? 3 : 2, round, random);
  if (!(type in FRACTION_BITS) || round === 5) return;
  // The sign and the exponent are in the top half word.
  const halves = new Uint16Array(words.buffer, words.byteOffset, 2 * words.length);
  const [step, shift] = [BITS[type] / 16, FRACTION_BITS[type] % 16];
  const bias = 2 ** (14 - shift) - 1;
  const [lowest, count] = [
    [bias - 1, 3],
    [bias - 10, 16],
    [(bias >> 1) - 7, 7],
    [bias + (bias >> 1) - 2, 4],
    [0, 2],
  ][round];
  for (let top = step - 1; top < halves.length; top += step) {
    const exponent = lowest + ((random() >>> 0) % count);
    halves[top] = (halves[top] & (0x8000 | ((1 << shift) - 1))) | (exponent << shift);
    if (round === 4 && random() & 7) halves.fill(0, top + 1 - step, top).fill(halves[top] & 0x8000, top, top + 1);
  }
}

function fillBytes(words: Int32Array, shift: number, round: number, random: () => number): void {
  const bytes = new Uint8Array(words.buffer, words.byteOffset, words.byteLength);
  const bias = 2 ** (6 - shift) - 1;
  const [lowest, count] = [
    [bias - 1, 3],
    [0, 2 * bias],
    [0, 3],
    [2 * bias - 2, 3],
    [0, 2],
  ][round];
  for (const [at, byte] of bytes.entries()) {
    bytes[at] = (byte & (0x80 | ((1 << shift) - 1))) | ((lowest + ((random() >>> 0) % count)) << shift);
    if (round === 4 && random() & 7) bytes[at] &= 0x80;
  }
}
