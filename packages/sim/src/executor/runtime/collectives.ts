// What the lanes of a warp can do together. Each lane's operands are `a`, `b` and `c` of its thread.
// PTX promises no order of memory for shuffles and votes, but GPUs give it and working code leans on it.

import { lowestBit } from '../numbers/bit-fields.ts';
import type { Thread } from './thread.ts';
import type { Collective, Warp } from './warp.ts';

/** Those of these lanes whose thread passes a test. */
function lanesWhere(warp: Warp, lanes: number, test: (thread: Thread) => boolean): number {
  let passed = 0;
  for (const thread of warp.threads) if ((lanes >> thread.lane) & 1 && test(thread)) passed |= 1 << thread.lane;
  return passed;
}

/** Those of these lanes whose predicate, `a`, holds. */
export function ballot(warp: Warp, lanes: number): number {
  return lanesWhere(warp, lanes, (thread) => thread.a !== 0);
}

/** Gives all of these lanes the same result, and wakes them. */
export function answer(warp: Warp, lanes: number, result: number): void {
  for (let rest = lanes; rest !== 0; rest &= rest - 1) warp.first(rest).result = result;
  warp.wake(lanes);
}

function uniform(name: string, result: (warp: Warp, lanes: number) => number): Collective {
  return { name, waitsForAll: true, orders: true, complete: (warp, lanes) => answer(warp, lanes, result(warp, lanes)) };
}

function perLane(name: string, settle: (thread: Thread, lanes: number) => void): Collective {
  const complete = (warp: Warp, lanes: number) => {
    for (let rest = lanes; rest !== 0; rest &= rest - 1) settle(warp.first(rest), lanes);
    warp.wake(lanes);
  };
  return { name, waitsForAll: true, orders: true, complete };
}

function shuffle(mode: string, sourceOf: (lane: number, b: number, segment: number) => number): Collective {
  return perLane(`shfl.sync.${mode}`, (thread, lanes) => {
    const { lane, b, c } = thread;
    const segment = (c >> 8) & 31;
    const bound = (lane & segment) | (c & 31 & ~segment);
    const source = sourceOf(lane, b & 31, segment);
    const inRange = mode === 'up' ? source >= bound : source <= bound;
    thread.predicate = inRange ? 1 : 0;
    const isAbsent = inRange && ((lanes >> source) & 1) === 0;
    const giver = inRange && !isAbsent ? thread.warp.first(1 << source) : thread;
    thread.result = giver.a;
    thread.resultTaint = isAbsent ? (thread.block.grid.sanitizer?.taints.ofShuffle(thread, source) ?? 0) : giver.taint;
  });
}

/** `shfl.sync`, by mode. */
export const SHUFFLES = {
  up: shuffle('up', (lane, b) => lane - b),
  down: shuffle('down', (lane, b) => lane + b),
  bfly: shuffle('bfly', (lane, b) => lane ^ b),
  idx: shuffle('idx', (lane, b, segment) => (lane & segment) | (b & ~segment)),
};

/** `vote.sync`, by mode. */
export const VOTES = {
  ballot: uniform('vote.sync.ballot', ballot),
  all: uniform('vote.sync.all', (warp, lanes) => Number(ballot(warp, lanes) === lanes)),
  any: uniform('vote.sync.any', (warp, lanes) => Number(ballot(warp, lanes) !== 0)),
  uni: uniform('vote.sync.uni', (warp, lanes) => Number([0, lanes].includes(ballot(warp, lanes)))),
};

const peersOf = ({ warp, a, b }: Thread, lanes: number) =>
  lanesWhere(warp, lanes, (other) => other.a === a && other.b === b);

/** `match.sync`, by mode. `a` and `b` are the two words of the value. */
export const MATCHES = {
  any: perLane('match.any.sync', (thread, lanes) => {
    thread.result = peersOf(thread, lanes);
  }),
  all: perLane('match.all.sync', (thread, lanes) => {
    thread.predicate = Number(peersOf(thread, lanes) === lanes);
    thread.result = thread.predicate ? lanes : 0;
  }),
};

function reduction(mode: string, combine: (a: number, b: number) => number): Collective {
  return uniform(`redux.sync.${mode}`, (warp, lanes) => {
    const values = warp.threadsOf(lanes).map(({ a }) => a);
    return values.reduce((a, b) => combine(a, b) | 0);
  });
}

const ANY_SIGN = {
  add: reduction('add', (a, b) => a + b),
  and: reduction('and', (a, b) => a & b),
  or: reduction('or', (a, b) => a | b),
  xor: reduction('xor', (a, b) => a ^ b),
};

/** `redux.sync`, by the sign of its type and by mode. */
export const REDUCTIONS = {
  signed: { ...ANY_SIGN, min: reduction('min', Math.min), max: reduction('max', Math.max) },
  unsigned: {
    ...ANY_SIGN,
    min: reduction('min', (a, b) => Math.min(a >>> 0, b >>> 0)),
    max: reduction('max', (a, b) => Math.max(a >>> 0, b >>> 0)),
  },
};

/** `elect.sync`, which picks the lowest lane. */
export const ELECTION = perLane('elect.sync', (thread, lanes) => {
  thread.result = lowestBit(lanes);
  thread.predicate = Number(thread.result === thread.lane);
});

/** `bar.warp.sync` */
export const WARP_SYNC = uniform('bar.warp.sync', () => 0);

/** One `activemask` instruction. The active lanes are those that reach it in the same step of their warp. */
export function activeMask(): Collective {
  return { ...uniform('activemask', (_, lanes) => lanes), waitsForAll: false, orders: false };
}
