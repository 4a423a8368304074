import { parentPort, threadId } from 'node:worker_threads';
import type { Context } from '@cu/context';
import { CudaError } from '@cu/driver';
import { Dice } from '../common/dice.ts';
import { fail } from '../common/fail.ts';
import { isInjected } from '../common/injection.ts';
import type { excuses, FromWorker, Orders } from '../common/protocol.ts';
import { Seat } from '../common/seat.ts';
import { Tally } from '../common/tally.ts';
import { nothingSuitable, Stock } from './stock.ts';

/** One of the things that a Worker does at random. */
export interface Move {
  /** How often it is chosen, beside the others. */
  readonly weight: number;
  play(player: Player): unknown;
}

/** A Worker's side of the game, which each move is given. */
export class Player {
  readonly orders: Orders;
  readonly dice: Dice;
  readonly stock: Stock;
  readonly seat: Seat;
  readonly tally: Tally;
  /** The checks that go on while later moves are made. */
  readonly background = new Set<Promise<void>>();
  #moveName = '';

  constructor(orders: Orders) {
    this.orders = orders;
    this.dice = new Dice(orders.seed);
    this.stock = new Stock(this.dice);
    this.seat = new Seat(orders.seat);
    this.tally = new Tally(orders.tally.names, orders.tally.counts);
  }

  /** Makes a move, and fails the run if it throws what it should not. */
  async attempt(name: string, play: Move['play']): Promise<void> {
    this.#moveName = name;
    this.seat.announce(`Worker ${threadId}: ${name}`);
    this.stock.involved = [];
    try {
      await play(this);
      this.tally.add(name);
    } catch (error) {
      if (error !== nothingSuitable) this.#judge(error, name, this.stock.involved);
    }
  }

  /** Lets the rest of the present move overlap the next ones. */
  meanwhile(rest: Promise<unknown>): void {
    const [name, involved] = [this.#moveName, this.stock.involved];
    const judged: Promise<void> = rest
      .catch((error) => this.#judge(error, name, involved))
      .then(() => void this.background.delete(judged));
    this.background.add(judged);
  }

  /** A number of elements. There are few, so that buffers often match. */
  length(): number {
    return this.dice.pick([1, 33, 33, 257, 257, this.orders.maxLength]);
  }

  tell(message: FromWorker): void {
    parentPort?.postMessage(message);
  }

  #judge(error: unknown, name: string, involved: readonly Context[]): void {
    const excuse = this.#excuseFor(error, involved);
    if (excuse) this.tally.add(excuse);
    else fail(`Worker ${threadId}, in "${name}"`, error);
  }

  #excuseFor(error: unknown, involved: readonly Context[]): (typeof excuses)[number] | undefined {
    if (!(error instanceof CudaError)) return undefined;
    if (error.code === 'CU_DISPOSED' && involved.some(({ disposed }) => disposed)) return 'context ended';
    return this.orders.hazards.failures && isInjected(error) ? 'failure injected' : undefined;
  }
}
