// A vector clock that is never changed, in pages. Clocks share the pages in which they agree, so that work on one
// of thousands of branches pays for a page and not for all of them.

const pageShift = 6;
const slotMask = (1 << pageShift) - 1;

type Page = readonly number[];

/** For each chain, the latest id on it that is known to have ended. */
export type VectorClock = readonly (Page | undefined)[];

/** The clock that knows of nothing. */
export const emptyClock: VectorClock = [];

/** The latest id that `clock` has for `chain`, or 0. */
export function idOn(clock: VectorClock, chain: number): number {
  return clock[chain >> pageShift]?.[chain & slotMask] ?? 0;
}

/** A clock that also knows of `id` on `chain`. */
export function advanced(clock: VectorClock, chain: number, id: number): VectorClock {
  if (idOn(clock, chain) >= id) return clock;
  const page = clock[chain >> pageShift]?.slice() ?? [];
  while (page.length < (chain & slotMask)) page.push(0);
  page[chain & slotMask] = id;
  const pages = clock.slice();
  pages[chain >> pageShift] = page;
  return pages;
}

/** A clock that knows what either does. */
export function joined(first: VectorClock, second: VectorClock): VectorClock {
  if (first === second || first === emptyClock) return second;
  let pages: (Page | undefined)[] | undefined;
  for (let index = 0; index < second.length; index++) {
    const page = joinedPage(first[index], second[index]);
    if (page === first[index]) continue;
    pages ??= first.slice();
    pages[index] = page;
  }
  return pages ?? first;
}

function joinedPage(first: Page | undefined, second: Page | undefined): Page | undefined {
  if (!first || !second || first === second) return first ?? second;
  if (covers(first, second)) return first;
  if (covers(second, first)) return second;
  const [longer, shorter] = first.length > second.length ? [first, second] : [second, first];
  return longer.map((id, slot) => Math.max(id, shorter[slot] ?? 0));
}

function covers(page: Page, other: Page): boolean {
  return page.length >= other.length && other.every((id, slot) => id <= (page[slot] as number));
}
