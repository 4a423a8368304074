// The factors of a transform's length.

import { sizeOf } from '@cu/array/internal';

/** In ascending order. */
export function primeFactors(length: number): number[] {
  const primes: number[] = [];
  let rest = length;
  for (let prime = 2; prime * prime <= rest; prime++) for (; rest % prime === 0; rest /= prime) primes.push(prime);
  return rest > 1 ? [...primes, rest] : primes;
}

/** Whether `length` has no prime factor above `limit`. */
export function isSmooth(length: number, limit: number): boolean {
  let rest = length;
  for (let factor = 2; factor <= limit; factor++) while (rest % factor === 0) rest /= factor;
  return rest === 1;
}

/** `length` as a product of few factors of about one size, in descending order. Each of them is prime, or `fits`. */
export function balancedFactors(length: number, fits: (factor: number) => boolean): number[] {
  const primes = primeFactors(length).reverse();
  for (let count = 1; ; count++) {
    const groups = Array.from({ length: count }, (): number[] => []);
    for (const prime of primes) groups.reduce((a, b) => (sizeOf(b) < sizeOf(a) ? b : a)).push(prime);
    if (groups.every((group) => group.length <= 1 || fits(sizeOf(group))))
      return groups.map((group) => sizeOf(group)).sort((a, b) => b - a);
  }
}
