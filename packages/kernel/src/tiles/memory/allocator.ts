// The kernel's shared memory. Rings take what the rest leaves, so their sizes are settled after all else is traced.

import { formatBytes } from '@cu/base';
import { statement } from '../../emit/instruction.ts';
import { traceError } from '../../emit/trace.ts';
import { when } from '../../language/control.ts';
import { threadIdx } from '../../language/threads.ts';
import { move } from '../../language/value.ts';
import { type Variable, variable } from '../../language/variable.ts';
import type { Plan } from '../plan/plan.ts';
import type { Count, TileProgram } from '../plan/program.ts';
import type { LoadSite } from '../plan/survey.ts';
import { at, barrierBytes } from './barriers.ts';

/** A swizzle goes by address, and repeats after this many bytes. */
const alignment = 1024;
const symbol = '$tiles';

const aligned = (byteCount: number): number => Math.ceil(byteCount / alignment) * alignment;

/** The buffers of one load. Each has two barriers: that it is full, and that it is empty. */
export interface RingMemory {
  readonly stages: Variable<'uint32'>;
  readonly buffers: Variable<'uint32'>;
  readonly stageBytes: number;
  readonly barriers: Variable<'uint32'>;
}

interface Request extends RingMemory {
  readonly depth: number;
  /** How many arrivals each of a stage's barriers expects. */
  readonly arrivals: readonly [full: number, empty: number];
}

/** Hands out the block's dynamic shared memory. */
export class SharedAllocator {
  readonly #program: TileProgram;
  readonly #base: Count;
  readonly #rings: Request[] = [];
  #usedBytes = 0;

  constructor(program: TileProgram) {
    this.#program = program;
    program.trace.prelude.set(symbol, `.extern .shared .align ${alignment} .b8 ${symbol}[];`);
    this.#base = move('uint32', symbol);
  }

  /** The address of memory that nothing else uses. */
  allocate(byteCount: number): Count {
    const address = this.#base.add(this.#usedBytes);
    this.#usedBytes += aligned(byteCount);
    return address;
  }

  /** Memory for a ring, whose variables are set by `finish`. */
  allocateRing({ byteLength, depth }: LoadSite, arrivals: Request['arrivals']): RingMemory {
    const unset = (): Variable<'uint32'> => variable('uint32', 0);
    const ring = {
      stages: unset(),
      buffers: unset(),
      barriers: unset(),
      stageBytes: aligned(byteLength),
      depth,
      arrivals,
    };
    this.#rings.push(ring);
    return ring;
  }

  /** Emits what sets up the rings, and returns the bytes of all the memory. */
  finish(): number {
    const stages = this.#stagesOfEach();
    for (const [index, ring] of this.#rings.entries()) {
      ring.stages.set(stages[index] as number);
      ring.buffers.set(this.allocate((stages[index] as number) * ring.stageBytes));
    }
    for (const [index, { barriers, stages: count, arrivals }] of this.#rings.entries()) {
      barriers.set(this.#base.add(this.#usedBytes));
      this.#usedBytes += 2 * barrierBytes * (stages[index] as number);
      const stage = threadIdx.x;
      when(stage.lt(count), () => {
        for (const [side, expected] of arrivals.entries())
          statement(
            'mbarrier.init.shared.b64',
            at(stage.mulAdd(2, side).mulAdd(barrierBytes, barriers)),
            `${expected}`,
          );
      });
    }
    return this.#usedBytes;
  }

  /** The innermost loads get all the stages that fit, and the others a second one if there is room after that. */
  #stagesOfEach(): number[] {
    const { maxSharedBytes, maxStages, arch } = this.#program.plan as Plan;
    const deepest = Math.max(...this.#rings.map(({ depth }) => depth));
    const choices = Array.from({ length: maxStages }, (_, fewer) => maxStages - fewer).flatMap((inner) =>
      [2, 1].map((outer) => this.#rings.map(({ depth }) => (depth === 0 ? 1 : depth === deepest ? inner : outer))),
    );
    const bytesFor = (stages: readonly number[]): number =>
      this.#rings.reduce(
        (sum, { stageBytes }, index) => sum + (stages[index] as number) * (stageBytes + 2 * barrierBytes),
        this.#usedBytes,
      );
    const fitting = choices.find((stages) => bytesFor(stages) <= maxSharedBytes);
    if (fitting) return fitting;
    throw traceError(
      `The tiles of ${this.#program.trace.name} need ${formatBytes(bytesFor(choices.at(-1) as number[]))} of shared memory, and on sm_${arch} a block has ${formatBytes(maxSharedBytes)}.`,
      'Use smaller tiles there: target().maxSharedBytes says what a device has.',
    );
  }
}

const make = (program: TileProgram): SharedAllocator => new SharedAllocator(program);

/** The allocator of a kernel's shared memory. */
export function allocatorOf(program: TileProgram): SharedAllocator {
  return program.part(make);
}
