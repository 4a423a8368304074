// Which counters of Philox a generator has used. The host keeps that count, also for the draws of graphs.

import { Access, Allocation } from '@cu/context/internal';
import type { DevicePointer } from '@cu/driver';
import { libraryKernel } from '@cu/kernel/internal';
import type { Place } from '../../core/place.ts';
import { program } from '../../schedule/program.ts';

/** Where a draw begins: at `position`, plus what is at `origin` if it is part of a graph. */
export interface Start {
  readonly position: bigint;
  readonly origin?: DevicePointer;
}

/** The draws of one graph from one sequence. */
interface Replay {
  /** Memory that the graph owns, which holds the sequence's position at the start of a launch. */
  readonly origin: Allocation;
  length: bigint;
}

type Capture = NonNullable<Place['capture']>;

const originBytes = 8;

/** One of the streams of random words that a seed has. */
export class Sequence {
  readonly seed: bigint;
  readonly substream: number;
  position = 0n;
  readonly #replays = new WeakMap<Capture, Replay>();

  constructor(seed: bigint, substream: number) {
    this.seed = seed;
    this.substream = substream;
  }

  /** Has `launch` use the next `length` positions: now, or inside a capture at each launch of the graph. */
  take(place: Place, length: number, launch: (start: Start) => void): void {
    const { capture } = place;
    if (!capture) {
      launch({ position: this.position });
      this.#advance(BigInt(length));
      return;
    }
    const replay = this.#replays.get(capture) ?? this.#join(capture);
    replay.origin.beforeKernel(place, Access.Read, 0, originBytes);
    launch({ position: replay.length, origin: replay.origin.pointer });
    replay.length += BigInt(length);
  }

  #join(capture: Capture): Replay {
    const { outside, holdings } = capture;
    const origin = Allocation.create(outside, originBytes).track();
    holdings.add(origin);
    origin.end();
    const replay = { origin, length: 0n };
    this.#replays.set(capture, replay);
    holdings.beforeEachLaunch((place) => {
      origin.beforeKernel(place, Access.Write, 0, originBytes);
      program('random origin', traceSetter).launch(place, { grid: 1, block: 1 }, origin.pointer, this.position);
      this.#advance(replay.length);
    });
    return replay;
  }

  #advance(length: bigint): void {
    this.position = BigInt.asUintN(64, this.position + length);
  }
}

function traceSetter() {
  return libraryKernel('random_origin', ['uint64*', 'uint64'], (origin, position) => origin.set(0, position));
}
