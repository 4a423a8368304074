// A round starts with no contexts, and must end with none. Meanwhile the main thread keeps Workers coming, passes their
// parcels on, and makes the trouble that the round is meant to have.

import { Worker } from 'node:worker_threads';
import { CudaError } from '@cu/driver';
import type { Simulator } from '@cu/sim';
import type { Dice } from '../common/dice.ts';
import { fail } from '../common/fail.ts';
import { inject, isInjected } from '../common/injection.ts';
import {
  type FromWorker,
  type Hazards,
  type Orders,
  type Parcel,
  partingWords,
  type ToWorker,
  unpack,
} from '../common/protocol.ts';
import type { Seat } from '../common/seat.ts';
import type { Tally } from '../common/tally.ts';
import { Custody } from './custody.ts';

/** What stays the same from round to round. */
export interface Table {
  readonly dice: Dice;
  readonly tally: Tally;
  readonly ownSeat: Seat;
  readonly seats: readonly Seat[];
  readonly size: { readonly workersPerSeat: number; readonly maxMoveCount: number; readonly maxLength: number };
  /** Absent on a GPU. */
  readonly machine: Simulator | undefined;
}

/** Each takes a GPU a good part of a second to make, and hundreds of megabytes. */
const createdContextCount = 2;

/** One round. */
export class Round {
  /** How many of its Workers have been terminated. */
  terminatedCount = 0;
  readonly #table: Table;
  readonly #hazards: Hazards;
  readonly #custody: Custody;
  readonly #contextsLeft = new Int32Array(new SharedArrayBuffer(4)).fill(createdContextCount);
  /** The Workers that take parcels. */
  readonly #listeners = new Set<Worker>();
  #isClosing = false;

  constructor(table: Table, hazards: Hazards) {
    this.#table = table;
    this.#hazards = hazards;
    this.#custody = new Custody(hazards);
  }

  /** Plays until each seat has had its Workers, or else until `hurry`, and then ends every context. */
  async play(): Promise<void> {
    const { machine, ownSeat, seats, size } = this.#table;
    const fill = async (seat: Seat): Promise<void> => {
      for (let i = 0; i < size.workersPerSeat && !this.#isClosing; i++) await this.#employ(seat);
    };
    await Promise.all(seats.map(fill));
    machine?.restore();
    ownSeat.announce('The main thread: ending the contexts');
    this.#custody.close();
    ownSeat.announce('');
  }

  /** Has the Workers leave now. */
  hurry(): void {
    this.#isClosing = true;
    for (const worker of this.#listeners) worker.postMessage('hurry' satisfies ToWorker);
  }

  /** Starts a Worker, and resolves when it has ended. */
  async #employ(seat: Seat): Promise<void> {
    const { dice, tally, size } = this.#table;
    const orders: Orders = {
      seed: dice.word(),
      hazards: this.#hazards,
      moveCount: 20 + dice.below(size.maxMoveCount),
      maxLength: size.maxLength,
      seat: seat.memory,
      tally,
      contextsLeft: this.#contextsLeft,
    };
    seat.unshield();
    const worker = new Worker(new URL('worker.js', import.meta.url), { workerData: orders });
    const name = `Worker ${worker.threadId}`;
    seat.announce(`${name}: starting`);
    this.#listeners.add(worker);
    worker.on('message', (message) => this.#hear(worker, message));
    worker.on('error', (error) => error.message === partingWords || fail(name, error));

    const isDoomed = this.#hazards.terminations && !dice.oneIn(3);
    const isDue = isDoomed && chooseMoment(dice, seat, orders.moveCount);
    const reaper = isDue ? setInterval(() => isDue() && this.#terminate(worker, seat), 1) : undefined;
    await new Promise((resolve) => worker.on('exit', resolve));
    clearInterval(reaper);
    this.#listeners.delete(worker);
    seat.announce('');
  }

  #terminate(worker: Worker, seat: Seat): void {
    if (!seat.doom()) return;
    this.terminatedCount++;
    this.#table.tally.add('terminated');
    void worker.terminate();
  }

  #hear(worker: Worker, message: FromWorker): void {
    if (message === 'leaving') {
      this.#listeners.delete(worker);
      worker.postMessage('farewell' satisfies ToWorker);
    } else if ('context' in message) {
      this.#attempt('adopting a context', () => this.#custody.take(message.context), this.#hazards.destructions);
    } else {
      this.#forward(message.parcel);
      this.#makeTrouble();
    }
  }

  /** It comes with the parcels, and so keeps pace with the Workers on any machine. */
  #makeTrouble(): void {
    const { dice, machine } = this.#table;
    if (machine && this.#hazards.failures) inject(machine, dice);
    if (dice.oneIn(12)) this.#attempt('letting go of a context', () => this.#custody.letGoOfOne(dice));
  }

  #forward(parcel: Parcel): void {
    if (this.#listeners.size > 0) {
      this.#table.dice.pick([...this.#listeners]).postMessage(parcel satisfies ToWorker);
    } else if (parcel.isTransfer) {
      this.#attempt(`disposing of a ${parcel.kind}`, () => unpack(parcel).dispose(), this.#hazards.destructions);
    }
  }

  #attempt(activity: string, action: () => void, mayBeGone?: boolean): void {
    this.#table.ownSeat.announce(`The main thread: ${activity}`);
    try {
      action();
    } catch (error) {
      const isGone = mayBeGone && error instanceof CudaError && error.code === 'CU_DISPOSED';
      if (!isGone && !(this.#hazards.failures && isInjected(error))) fail(`The main thread, ${activity}`, error);
    }
    this.#table.ownSeat.announce('');
  }
}

/** The steps in which a thread binds native code, which chance alone would seldom hit, and about how long each takes. */
const bindingSteps = [
  { activity: 'starting', ms: 100 },
  { activity: 'first use of CUDA', ms: 20 },
  { activity: 'load library', ms: 5 },
  { activity: 'large round trip', ms: 60 },
];

/** Chooses when to terminate the Worker at `seat`, and returns a function that says whether that moment has come. */
function chooseMoment(dice: Dice, seat: Seat, moveCount: number): () => boolean {
  if (dice.oneIn(2)) {
    // It goes by the Worker's progress, so that a busy machine does not terminate them all at their start.
    const fatalBeats = seat.beats + dice.below(moveCount);
    return () => seat.beats > fatalBeats;
  }
  const { activity, ms } = dice.pick(bindingSteps);
  const delayMs = dice.below(ms);
  let dueAt: number | undefined;
  return () => {
    if (seat.activity.endsWith(activity)) dueAt ??= performance.now() + delayMs;
    return dueAt !== undefined && performance.now() >= dueAt;
  };
}
