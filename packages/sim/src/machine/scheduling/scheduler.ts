// Work runs only on behalf of a wait or a query, so that a program which forgets to wait sees that it has not run.

import { Random } from '../common/random.ts';
import type { Wait } from '../common/steps.ts';
import { precedes } from '../races/happens-before.ts';
import { type Backlog, stepEffort } from './backlog.ts';
import { type Operation, type Path, type Queue, runnable } from './operation.ts';
import { giveUp, nextFor } from './rendezvous.ts';

// Effort is counted in instructions and never by the clock, which keeps runs repeatable.
/** A few milliseconds. */
const sliceEffort = 150_000;
/** How long an operation runs before it is suspected of spinning on another stream's work. */
const patienceEffort = 64 * sliceEffort;
/** How far one stream gets ahead when streams are interleaved. */
const interleavedEffort = 12_800;
/** A second or two. */
const finishingEffort = 400 * sliceEffort;
/** A few seconds. */
const maxStalledSlices = 256;

/** Picks which of the queued work runs, as the seed has it, and sees when a wait could never end. */
export class Scheduler {
  readonly #backlog: Backlog;
  readonly #random: Random;
  readonly #takesDetours: boolean;
  readonly #isHostMemory: (address: number) => boolean;
  #wayToRoom: Path = [];
  /** The host thread that makes the calls, or `null` once there has been a second. */
  #onlyThread: string | null | undefined;

  constructor(backlog: Backlog, seed: number, isHostMemory: (address: number) => boolean) {
    this.#backlog = backlog;
    this.#random = new Random(seed);
    this.#takesDetours = seed !== 0;
    this.#isHostMemory = isHostMemory;
  }

  /** Whether no other host thread than the caller is known of. */
  get hasOneThread(): boolean {
    return this.#onlyThread !== null;
  }

  /** Notes which host thread is making a call. */
  noteThread(name: string): void {
    this.#onlyThread = this.#onlyThread === undefined || this.#onlyThread === name ? name : null;
  }

  /** Notes that a second host thread has been started, which may make calls. */
  expectThread(): void {
    this.#onlyThread = null;
  }

  /** A wait for `target`. With `detours`, and a seed other than 0, it may run unrelated work too. */
  wait(target: Operation, detours: boolean): Wait {
    return this.#block([target], detours && this.#takesDetours, () => target.done);
  }

  /** A wait for the queues to have room again, now that `latest` has been added. */
  waitForRoom(latest: Operation): Wait {
    // The way back to the oldest work can be as long as the queues, so a run of such waits goes on with the same one.
    const [previous] = this.#wayToRoom;
    if (previous && precedes(previous.point, latest.point)) this.#wayToRoom[0] = latest;
    else this.#wayToRoom = [latest];
    return this.#block(this.#wayToRoom, false, () => latest.done || !this.#backlog.isFull);
  }

  /** One query of `target`. `asked` is what counts the queries: the operation of an event, or the queue of a stream. */
  query(target: Operation, asked: Operation | Queue): boolean {
    if (target.done) return true;
    asked.idleQueries ??= 3 + this.#random.below(4);
    if (asked.idleQueries === 0) return this.#advance([target], this.#takesDetours, () => target.done, false);
    asked.idleQueries--;
    return false;
  }

  /**
   * Runs work early, so that a wait for one side of a race can tell of it. That is only work which the host cannot see
   * run, unless `isThorough`: once a program is known to be wrong, nothing is gained by delaying its work.
   */
  lookAhead(isThorough: boolean): Wait | undefined {
    const { busy, candidates } = this.#backlog;
    if (isThorough ? busy.length === 0 : candidates.isEmpty) return undefined;
    const targets = isThorough ? busy.map(({ last }) => last as Operation) : candidates.take();
    const steps = this.#runAhead(targets, isThorough);
    return { kind: 'wait', advance: () => steps.next().done === true };
  }

  /** Runs what is still queued, but only so much that an endless kernel cannot keep the program from ending. */
  finish(): void {
    const { busy } = this.#backlog;
    for (let effort = 0; effort < finishingEffort && busy.length > 0 && !this.#backlog.fault; ) {
      effort += this.#giveTurn();
      if (busy.length > 0 && this.hasOneThread) this.#endIfStuck(runnable(this.#anyPath()), true);
      // Another thread might have freed these, so they are no finding.
      else if (busy.every(({ first }) => !first?.hasRun && first?.execution?.stuck)) break;
    }
    for (const { first } of this.#backlog.fault ? [] : [...busy]) {
      const rendezvous = first?.execution?.rendezvous;
      if (!rendezvous || rendezvous.missingOperation() || rendezvous.hasLostRank()) continue;
      giveUp([rendezvous], 'Every rank must make the same calls.');
      this.#backlog.step([first], stepEffort);
    }
  }

  #block(path: Path, detours: boolean, isOver: () => boolean): Wait {
    const wait = {
      kind: 'wait' as const,
      isIdle: false,
      advance: (holdsThread: boolean): boolean => {
        if (this.#advance(path, detours, isOver, true)) return true;
        const rendezvous = this.#nextOn(path)?.execution?.rendezvous;
        wait.isIdle = rendezvous !== undefined;
        if (rendezvous && holdsThread && this.hasOneThread) {
          giveUp(
            [rendezvous],
            "The program's only thread waits for it. Make every rank's call before waiting for any.",
          );
        }
        return false;
      },
    };
    return wait;
  }

  /** What the last operation of `path` needs to have run. */
  #nextOn(path: Path): Operation | undefined {
    const last = path.at(-1);
    return last && nextFor(last);
  }

  #advance(path: Path, detours: boolean, isOver: () => boolean, blocks: boolean): boolean {
    if (this.#slice(path, detours, isOver)) return true;
    this.#endIfStuck(this.#nextOn(path), blocks);
    return false;
  }

  #slice(path: Path, detours: boolean, isOver: () => boolean): boolean {
    for (let effort = 0; effort < sliceEffort && !this.#backlog.fault && !isOver(); ) {
      if (detours && this.#random.below(4) > 0) {
        effort += this.#backlog.step(this.#anyPath(), interleavedEffort >> this.#random.below(7));
        continue;
      }
      effort += this.#backlog.step(path, detours ? interleavedEffort : sliceEffort - effort);
      const running = this.#nextOn(path);
      if (running && running.spent > patienceEffort && !this.#backlog.fault) effort += this.#giveTurn(running);
    }
    const next = this.#nextOn(path);
    if (next?.execution?.stuck && !isOver()) this.#giveTurn(next);
    return this.#backlog.fault !== undefined || isOver();
  }

  /** Lets some queue run for a while, unless it is stuck behind `running`. */
  #giveTurn(running?: Operation): number {
    const path = this.#anyPath();
    let effort = 0;
    while (effort < sliceEffort / 2 && !this.#backlog.fault && (runnable(path) ?? running) !== running) {
      effort += this.#backlog.step(path, sliceEffort / 2);
    }
    return effort;
  }

  #anyPath(): Path {
    const { busy } = this.#backlog;
    return [busy[this.#random.below(busy.length)]?.last as Operation];
  }

  /**
   * Ends a stuck launch if nothing could free it: all else that can run is stuck too, none of it on memory that the host
   * can write, and no more work comes. A program that only polls, or has a second thread, is given a while to queue some.
   */
  #endIfStuck(operation: Operation | undefined, blocks: boolean): void {
    const stuck = !operation?.hasRun && operation?.execution?.stuck;
    const cannotProgress = ({ first }: Queue): boolean =>
      first?.blocker() !== undefined ||
      first?.execution?.rendezvous !== undefined ||
      (!first?.hasRun && first?.execution?.stuck?.addresses.some(this.#isHostMemory) === false);
    if (!stuck || !this.#backlog.busy.every(cannotProgress)) return;
    if (!(blocks && this.hasOneThread) && ++this.#backlog.stalledSlices < maxStalledSlices) return;
    this.#backlog.abandon(operation, stuck);
  }

  *#runAhead(targets: readonly Operation[], isThorough: boolean): Generator<void> {
    const limit = isThorough ? finishingEffort : patienceEffort;
    const mayRun = (next: Operation): boolean =>
      next.spent <= limit && (isThorough || !next.showsToHost) && !next.execution?.stuck && !next.execution?.rendezvous;
    const heldUp = new Set<Operation>();
    let [effort, pauseAt] = [0, sliceEffort];
    for (const target of targets) {
      for (const path = [target]; !target.hasRun && !this.#backlog.fault && effort < limit; ) {
        const next = runnable(path) as Operation;
        if (!mayRun(next)) {
          heldUp.add(next);
          break;
        }
        // The target is left incomplete, so that queries still find its stream busy.
        effort += next === target ? this.#backlog.run(target, sliceEffort) : this.#backlog.step(path, sliceEffort);
        if (effort < pauseAt) continue;
        pauseAt = effort + sliceEffort;
        yield;
      }
      if (!target.hasRun) heldUp.add(target);
    }
    for (const operation of heldUp) this.#backlog.checkUnrun(operation);
  }
}
