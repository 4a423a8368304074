// Which counters of Philox a generator has used. The host keeps that count, also for the draws of graphs.

import { invalid } from '@cu/base';
import { Allocation, Span, type StreamState } from '@cu/context/internal';
import type { DevicePointer } from '@cu/driver';
import { libraryKernel } from '@cu/kernel/internal';
import { program } from '../../schedule/program.ts';

/** Where a draw begins: at `position`, plus what is at `origin` if it is part of a graph. */
export interface Start {
  readonly position: bigint;
  readonly origin?: DevicePointer;
}

/** The draws of one graph from one sequence. */
interface Replay {
  /** Memory that the graph owns, which holds the sequence's position at the start of a launch. */
  readonly origin: Span;
  length: bigint;
}

const originBytes = 8;

/** One of the streams of random words that a seed has. */
export class Sequence {
  readonly seed: bigint;
  readonly substream: number;
  position = 0n;
  readonly #replays = new WeakMap<object, Replay>();

  constructor(seed: bigint, substream: number) {
    this.seed = seed;
    this.substream = substream;
  }

  /** Has `launch` use the next `length` positions: now, or inside a capture at each launch of the graph. */
  take(stream: StreamState, length: number, launch: (start: Start) => void): void {
    const { capture } = stream;
    if (!capture) {
      launch({ position: this.position });
      this.#advance(BigInt(length));
      return;
    }
    const replay = this.#replays.get(capture) ?? this.#join(stream, capture);
    stream.declareAccess({ reads: [replay.origin], writes: [] });
    launch({ position: replay.length, origin: replay.origin.pointer });
    replay.length += BigInt(length);
  }

  #join(stream: StreamState, capture: object): Replay {
    const allocation = Allocation.create(stream.outside, originBytes).track();
    stream.attachToGraph(allocation);
    allocation.release();
    const origin = new Span(allocation, 0, originBytes);
    const replay = { origin, length: 0n };
    this.#replays.set(capture, replay);
    stream.beforeEachLaunch((stream) => {
      stream.declareAccess({ reads: [], writes: [origin] });
      program('random origin', traceSetter).launch(stream, { grid: 1, block: 1 }, origin.pointer, this.position);
      this.#advance(replay.length);
    });
    return replay;
  }

  #advance(length: bigint): void {
    this.position = BigInt.asUintN(64, this.position + length);
  }
}

/** Checks a seed, a substream or a position. */
export function unsigned(call: string, what: string, value: unknown, bits: number): bigint {
  const whole = typeof value === 'bigint' || Number.isSafeInteger(value) ? BigInt(value as number | bigint) : -1n;
  if (whole === BigInt.asUintN(bits, whole)) return whole;
  throw invalid(call, `a safe integer or a bigint from 0 to 2^${bits} - 1 for ${what}`, value);
}

function traceSetter() {
  return libraryKernel('random_origin', ['uint64*', 'uint64'], (origin, position) => origin.set(0, position));
}
