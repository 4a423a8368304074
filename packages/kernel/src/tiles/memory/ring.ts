// The pipeline of one load: a ring of buffers that the producers fill and the consumers empty.

import { when } from '../../language/control.ts';
import { select, type Variable, variable } from '../../language/variable.ts';
import { warp } from '../../language/warp.ts';
import { distributionOf } from '../plan/distribution.ts';
import type { Plan } from '../plan/plan.ts';
import type { Count, TileProgram } from '../plan/program.ts';
import type { LoadSite } from '../plan/survey.ts';
import { allocatorOf, type RingMemory } from './allocator.ts';
import { arrive, arriveIn, barrierBytes, waitForPhase } from './barriers.ts';

/** One use of a buffer. */
export interface Stage {
  readonly buffer: Count;
  readonly full: Count;
  readonly empty: Count;
  /** Of the phase of `full` that this use ends. */
  readonly parity: Count;
}

/** A thread's position in the ring of one load, and the waits and arrivals that move it on. */
export class Ring {
  readonly #program: TileProgram;
  readonly #memory: RingMemory;
  readonly #isMulticast: boolean;
  readonly #slot: Variable<'uint32'> = variable('uint32', 0);
  readonly #parity: Variable<'uint32'> = variable('uint32', 0);
  /** Whether the consumers have a buffer that they have not given back, and its `empty`. */
  readonly #isHeld: Variable<'bool'> = variable('bool', false);
  readonly #held: Variable<'uint32'> = variable('uint32', 0);

  /** To be made as the kernel starts. A buffer is full after `fillers` arrivals. */
  constructor(program: TileProgram, site: LoadSite, fillers: number, isMulticast: boolean) {
    const { consumerWarps } = program.plan as Plan;
    this.#program = program;
    this.#isMulticast = isMulticast;
    this.#memory = allocatorOf(program).allocateRing(site, [fillers, consumerWarps * (isMulticast ? 2 : 1)]);
  }

  /** Moves on to the next buffer. Both roles do so. */
  advance(): Stage {
    const { stages, buffers, stageBytes, barriers } = this.#memory;
    const full = this.#slot.mulAdd(2 * barrierBytes, barriers);
    const buffer = this.#slot.mulAdd(stageBytes, buffers);
    const stage = { buffer, full, empty: full.add(barrierBytes), parity: this.#parity.get() };
    const next = this.#slot.add(1);
    const wraps = next.eq(stages);
    this.#slot.set(select(wraps, 0, next));
    this.#parity.set(this.#parity.xor(wraps.to('uint32')));
    return stage;
  }

  /** For a producer. In the first round it waits for the phase before a barrier's first, which counts as over. */
  waitUntilEmpty({ empty, parity }: Stage): void {
    waitForPhase(empty, parity.xor(1), true);
  }

  /** For a consumer. If a branch went past the release of the last buffer, that is made up for here. */
  acquire({ full, empty, parity }: Stage): void {
    when(this.#isHeld, () => this.release());
    waitForPhase(full, parity);
    this.#held.set(empty);
    this.#isHeld.set(true);
  }

  /** For a consumer whose reads of its buffer have ended. */
  release(): void {
    const { lane } = distributionOf(this.#program);
    warp.sync();
    if (this.#isMulticast) when(lane.lt(2), () => arriveIn(lane, this.#held));
    else when(lane.eq(0), () => arrive(this.#held));
    this.#isHeld.set(false);
  }
}
