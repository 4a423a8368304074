// Work runs only on behalf of a wait or a query, so that a program which forgets to wait sees that it has not run.

import { isFatal } from '@cu/driver/internal';
import { Races } from '../races/races.ts';
import { Suspects } from '../races/suspects.ts';
import { Random } from '../random.ts';
import { asRefusal, type Refusal } from '../refusal.ts';
import type { Activity } from './activity.ts';
import { Findings } from './findings.ts';
import { Operation, type Path, type Report, runnable, type Task } from './operation.ts';
import { Order, type Point, precedes } from './order.ts';
import type { Queue } from './queue.ts';
import { giveUp, nextFor } from './rendezvous.ts';
import { Timeline } from './timeline.ts';

// Effort is counted in instructions and never by the clock, which keeps runs repeatable.
/** A few milliseconds. */
const sliceEffort = 150_000;
/** The least that one step counts for. */
const stepEffort = 200;
/** How long an operation runs before it is suspected of spinning on another stream's work. */
const patienceEffort = 64 * sliceEffort;
/** How far one stream gets ahead when streams are interleaved. */
const interleavedEffort = 12_800;
/** A second or two. */
const finishingEffort = 400 * sliceEffort;
/** A few seconds. */
const maxHopelessSlices = 256;

const queueCapacity = 16_384;
const enqueueNs = 1000;

/** A wait under way. */
export interface Wait {
  readonly kind: 'wait';
  /** Whether its last slice found nothing to do until some thread makes another call. */
  readonly isIdle?: boolean;
  /** Runs one slice of what it waits for, and says whether it is over. `holdsThread` is false for an async call. */
  advance(holdsThread: boolean): boolean;
}

/** Owns order and time. */
export class Scheduler {
  readonly order = new Order();
  readonly findings = new Findings(this.order);
  /** Present if the machine keeps a trace. */
  readonly timeline: Timeline | undefined;
  /** The kernel fault that ended all work. */
  fault: Refusal | undefined;
  /** The simulated time, as the host sees it. */
  #nowNs = 0;
  #weight = 0;
  readonly #busy: Queue[] = [];
  #wayToRoom: Path = [];
  readonly #random: Random;
  readonly #takesDetours: boolean;
  /** Absent when checks are off. */
  readonly #races: Races | undefined;
  readonly #suspects = new Suspects();
  /** The host thread that makes the calls, or `null` once there has been a second. */
  #onlyThread: string | null | undefined;
  /** How many slices have found all work stuck since any was queued. */
  #hopelessSlices = 0;
  readonly #isHostMemory: (address: number) => boolean;

  constructor(
    { seed, checks, trace }: { readonly seed: number; readonly checks: boolean; readonly trace?: boolean },
    isHostMemory: (address: number) => boolean,
  ) {
    this.#random = new Random(seed);
    this.#takesDetours = seed !== 0;
    this.#races = checks ? new Races(this.findings) : undefined;
    this.timeline = trace ? new Timeline() : undefined;
    this.#isHostMemory = isHostMemory;
  }

  /** Whether a caller that queued more would be made to wait, as by the driver. */
  get isFull(): boolean {
    return this.#weight > queueCapacity;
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

  /**
   * Queues an operation that comes after the rest of `queue`, after `after`, and after what the host has seen end.
   * Nothing else orders it, so the nodes of a graph need only a new `Queue` for each branch, which costs little.
   * `hostNs` is how long it takes the host.
   */
  enqueue(
    queue: Queue,
    task: Task | undefined,
    after: readonly (Operation | undefined)[],
    hostNs = enqueueNs,
  ): Operation {
    this.#nowNs += hostNs;
    if (task) this.#hopelessSlices = 0;
    const point = this.order.next(queue.last?.point, after);
    const operation = new Operation(queue, task, after, point, this.#nowNs);
    if (!queue.first) queue.busyIndex = this.#busy.push(queue) - 1;
    queue.push(operation);
    this.#weight += task?.weight ?? 1;
    if (this.#races && task?.activity) {
      operation.party = { activity: task.activity, point, stream: queue.stream, group: queue.stream?.group };
      this.#races.expect(operation.party);
      this.#suspects.add(operation, task.activity.allocations);
    }
    task?.onQueued?.(operation);
    return operation;
  }

  /** Notes the order that a collective has made between streams, which is not known when they are queued. */
  handOver(senders: readonly Point[], receivers: readonly Point[]): void {
    this.#races?.handOver(senders, receivers);
  }

  /** Notes a free that takes effect at once, in no stream's order. */
  freeNow(activity: Activity): void {
    this.#races?.expect({ activity, point: this.order.now() });
  }

  /** Completes an operation that has no work of its own, if it has nothing left to wait for. */
  pass(operation: Operation | undefined): boolean {
    if (!operation || operation.blocker()) return false;
    this.#noteEnd(operation);
    this.#complete(operation);
    return true;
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
    return this.#block(this.#wayToRoom, false, () => latest.done || !this.isFull);
  }

  /** One query of `target`. `asked` is what counts the queries: the operation of an event, or the queue of a stream. */
  query(target: Operation, asked: Operation | Queue): boolean {
    if (target.done) return true;
    asked.idleQueries ??= 3 + this.#random.below(4);
    if (asked.idleQueries === 0) return this.#advance([target], this.#takesDetours, () => target.done, false);
    asked.idleQueries--;
    return false;
  }

  /** Notes that the host has seen some work end: its clock moves past that, and all that it queues comes after. */
  observe({ timeNs, point }: Operation): void {
    this.#nowNs = Math.max(this.#nowNs, timeNs);
    this.order.observe(point);
    if (this.#races?.history.isWorthPruning(this.#busy.length)) this.#prune();
  }

  /**
   * Runs work early, so that a wait for one side of a race can tell of it. That is only work which the host cannot see
   * run, unless `isThorough`: a program that is known to be wrong has no more use for lateness.
   */
  lookAhead(isThorough: boolean): Wait | undefined {
    if (isThorough ? this.#busy.length === 0 : this.#suspects.isEmpty) return undefined;
    const targets = isThorough ? this.#busy.map(({ last }) => last as Operation) : this.#suspects.take();
    const steps = this.#runAhead(targets, isThorough);
    return { kind: 'wait', advance: () => steps.next().done === true };
  }

  /** Runs what is still queued, but only so much that an endless kernel cannot keep the program from ending. */
  finish(): void {
    for (let effort = 0; effort < finishingEffort && this.#busy.length > 0 && !this.fault; ) {
      effort += this.#giveTurn();
      if (this.#busy.length > 0 && this.#onlyThread !== null) this.#endIfStuck(runnable(this.#anyPath()), true);
    }
    for (const { first } of this.fault ? [] : [...this.#busy]) {
      const rendezvous = first?.execution?.rendezvous;
      if (!rendezvous || rendezvous.latecomer() || rendezvous.hasLostRank()) continue;
      giveUp([rendezvous], 'Every rank must make the same calls.');
      this.#step([first], stepEffort);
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
    for (let effort = 0; effort < sliceEffort && !this.fault && !isOver(); ) {
      if (detours && this.#random.below(4) > 0) {
        effort += this.#step(this.#anyPath(), interleavedEffort >> this.#random.below(7));
        continue;
      }
      effort += this.#step(path, detours ? interleavedEffort : sliceEffort - effort);
      const running = this.#nextOn(path);
      if (running && running.spent > patienceEffort && !this.fault) effort += this.#giveTurn(running);
    }
    const next = this.#nextOn(path);
    if (next?.execution?.stuck && !isOver()) this.#giveTurn(next);
    return this.fault !== undefined || isOver();
  }

  /** Lets some queue run for a while, unless it is stuck behind `running`. */
  #giveTurn(running?: Operation): number {
    const path = this.#anyPath();
    let effort = 0;
    while (effort < sliceEffort / 2 && !this.fault && (runnable(path) ?? running) !== running) {
      effort += this.#step(path, sliceEffort / 2);
    }
    return effort;
  }

  #anyPath(): Path {
    return [this.#busy[this.#random.below(this.#busy.length)]?.last as Operation];
  }

  /**
   * Ends a stuck launch if nothing could free it: all else that can run is stuck too, none of it on memory that the host
   * can write, and no more work comes. A program that only polls, or has a second thread, is given a while to queue some.
   */
  #endIfStuck(operation: Operation | undefined, blocks: boolean): void {
    const stuck = !operation?.hasRun && operation?.execution?.stuck;
    const isHopeless = ({ first }: Queue): boolean =>
      first?.blocker() !== undefined ||
      first?.execution?.rendezvous !== undefined ||
      (!first?.hasRun && first?.execution?.stuck?.addresses.some(this.#isHostMemory) === false);
    if (!stuck || !this.#busy.every(isHopeless)) return;
    if (!(blocks && this.#onlyThread !== null) && ++this.#hopelessSlices < maxHopelessSlices) return;
    operation.execution?.abandon?.();
    this.#reportFor(operation)(stuck.code, stuck.message);
    this.#noteEnd(operation);
  }

  *#runAhead(targets: readonly Operation[], isThorough: boolean): Generator<void> {
    const limit = isThorough ? finishingEffort : patienceEffort;
    const mayRun = (next: Operation): boolean =>
      next.spent <= limit && (isThorough || !next.showsToHost) && !next.execution?.stuck && !next.execution?.rendezvous;
    const heldUp = new Set<Operation>();
    let [effort, pauseAt] = [0, sliceEffort];
    for (const target of targets) {
      for (const path = [target]; !target.hasRun && !this.fault && effort < limit; ) {
        const next = runnable(path) as Operation;
        if (!mayRun(next)) {
          heldUp.add(next);
          break;
        }
        // The target is left incomplete, so that queries still find its stream busy.
        effort += next === target ? this.#run(target, sliceEffort) : this.#step(path, sliceEffort);
        if (effort < pauseAt) continue;
        pauseAt = effort + sliceEffort;
        yield;
      }
      if (!target.hasRun) heldUp.add(target);
    }
    // What a copy or a fill uses is known without running it.
    for (const { party } of heldUp) if (party) this.#races?.check(party);
  }

  /** Runs the next operation on `path` for at most about `budget`, and returns the effort that took. */
  #step(path: Path, budget: number): number {
    const operation = runnable(path);
    if (!operation) return stepEffort;
    const next = nextFor(operation);
    if (next.execution?.rendezvous) return Math.max(budget, stepEffort);
    if (next !== operation) return this.#step([next], budget);
    const effort = operation.hasRun ? stepEffort : this.#run(operation, budget);
    if (operation.hasRun) {
      this.#complete(operation);
      path.pop();
    }
    return effort;
  }

  #run(operation: Operation, budget: number): number {
    const before = operation.execution?.instructions ?? 0;
    if (this.#runTask(operation, Math.max(budget, stepEffort))) {
      this.#noteEnd(operation);
      return stepEffort + (operation.execution?.instructions ?? 0) - before;
    }
    if (operation.execution?.rendezvous) return stepEffort;
    operation.spent += budget;
    return budget;
  }

  #runTask(operation: Operation, budget: number): boolean {
    if (!operation.task) return true;
    try {
      operation.execution ??= operation.task.start(operation.timeNs, this.#reportFor(operation), operation.point);
      return operation.execution?.run(budget) ?? true;
    } catch (thrown) {
      const refusal = asRefusal(thrown);
      if (isFatal(refusal.code)) this.fault = refusal;
      else this.#reportFor(operation)(refusal.code, refusal.detail ?? '');
      return true;
    }
  }

  #reportFor(operation: Operation): Report {
    return (code, message) => {
      operation.findings = this.findings.add(operation.findings, code, message, operation.point);
    };
  }

  #noteEnd(operation: Operation): void {
    const { party } = operation;
    operation.hasRun = true;
    operation.party = undefined;
    if (!party || !this.#races) return;
    this.#suspects.delete(operation);
    this.#races.record(party);
    if (this.#races.history.isFull) this.#prune();
  }

  #prune(): void {
    let oldest: Operation | undefined;
    for (const { first } of this.#busy) if (first && first.point.id < (oldest?.point.id ?? Infinity)) oldest = first;
    this.#races?.history.prune(oldest?.point.host ?? this.order.host);
  }

  #complete(operation: Operation): void {
    const { queue, timeNs: startNs } = operation;
    this.#weight -= operation.task?.weight ?? 1;
    operation.timeNs += operation.execution?.elapsedNs ?? 0;
    this.timeline?.add(operation, startNs);
    operation.done = true;
    operation.task = operation.execution = undefined;
    queue.shift(operation);
    if (queue.first) return;
    const moved = this.#busy.pop() as Queue;
    if (moved === queue) return;
    moved.busyIndex = queue.busyIndex;
    this.#busy[moved.busyIndex] = moved;
  }
}
