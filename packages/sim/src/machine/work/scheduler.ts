// Work runs only on behalf of a wait or a query, so that a program which forgets to wait sees that it has not run.

import { isFatal } from '@cu/driver/internal';
import { Random } from '../random.ts';
import { asRefusal, type Refusal } from '../refusal.ts';
import { Findings } from './findings.ts';
import { Operation, type Task } from './operation.ts';
import type { Queue } from './queue.ts';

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

const queueCapacity = 16_384;
const enqueueNs = 1000;

/** A way to an operation: each entry waits for the one after it. */
type Path = Operation[];

/** A wait under way. */
export interface Wait {
  readonly kind: 'wait';
  /** Runs one slice of what it waits for, and says whether it is over. */
  advance(): boolean;
}

/** Owns order and time. */
export class Scheduler {
  readonly findings = new Findings();
  /** The kernel fault that ended all work. */
  fault: Refusal | undefined;
  /** The simulated time, as the host sees it. */
  #nowNs = 0;
  #weight = 0;
  readonly #busy: Queue[] = [];
  readonly #random: Random;
  readonly #takesDetours: boolean;

  constructor(seed: number) {
    this.#random = new Random(seed);
    this.#takesDetours = seed !== 0;
  }

  /** Whether a caller that queued more would be made to wait, as by the driver. */
  get isFull(): boolean {
    return this.#weight > queueCapacity;
  }

  enqueue(queue: Queue, task: Task | undefined, after: (Operation | undefined)[]): Operation {
    this.#nowNs += enqueueNs;
    const operation = new Operation(queue, task, after, this.#nowNs);
    if (!queue.first) queue.busyIndex = this.#busy.push(queue) - 1;
    queue.push(operation);
    this.#weight += task?.weight ?? 1;
    return operation;
  }

  /** In a queue whose operations have no task, completes those that have nothing left to wait for. */
  passMarks(queue: Queue): void {
    while (queue.first && !queue.first.blocker()) this.#complete(queue.first);
  }

  /** A wait for `target`. With `detours`, and a seed other than 0, it may run unrelated work too. */
  wait(target: Operation, detours: boolean): Wait {
    const path = [target];
    return { kind: 'wait', advance: () => this.#slice(path, detours && this.#takesDetours, () => target.done) };
  }

  /** A wait for the queues to have room again, now that `latest` has been added. */
  waitForRoom(latest: Operation): Wait {
    const path = [latest];
    return { kind: 'wait', advance: () => this.#slice(path, false, () => latest.done || !this.isFull) };
  }

  /** One query of `target`. `asked` is what counts the queries: the operation of an event, or the queue of a stream. */
  query(target: Operation, asked: Operation | Queue): boolean {
    if (target.done) return true;
    asked.idleQueries ??= 3 + this.#random.below(4);
    if (asked.idleQueries === 0) return this.wait(target, true).advance();
    asked.idleQueries--;
    return false;
  }

  /** Moves the host's clock past work that it has seen end. */
  observe({ timeNs }: Operation): void {
    this.#nowNs = Math.max(this.#nowNs, timeNs);
  }

  /** Runs what is still queued, but only so much that an endless kernel cannot keep the program from ending. */
  finish(): void {
    for (let effort = 0; effort < finishingEffort && this.#busy.length > 0 && !this.fault; ) {
      effort += this.#giveTurn();
    }
  }

  #slice(path: Path, detours: boolean, isOver: () => boolean): boolean {
    for (let effort = 0; effort < sliceEffort && !this.fault && !isOver(); ) {
      if (detours && this.#random.below(4) > 0) {
        effort += this.#step(this.#anyPath(), interleavedEffort >> this.#random.below(7));
        continue;
      }
      effort += this.#step(path, detours ? interleavedEffort : sliceEffort - effort);
      const running = path.at(-1);
      if (running && running.spent > patienceEffort && !this.fault) effort += this.#giveTurn(running);
    }
    return this.fault !== undefined || isOver();
  }

  /** Lets some queue run for a while, unless it is stuck behind `running`. */
  #giveTurn(running?: Operation): number {
    const path = this.#anyPath();
    let effort = 0;
    while (effort < sliceEffort / 2 && !this.fault && (this.#runnable(path) ?? running) !== running) {
      effort += this.#step(path, sliceEffort / 2);
    }
    return effort;
  }

  #anyPath(): Path {
    return [this.#busy[this.#random.below(this.#busy.length)]?.last as Operation];
  }

  /** Extends `path` to an operation that can run now. There always is one, since work only waits for earlier work. */
  #runnable(path: Path): Operation | undefined {
    for (let operation = path.at(-1); operation; operation = path.at(-1)) {
      if (operation.done) {
        path.pop();
        continue;
      }
      const blocker = operation.blocker();
      if (!blocker) return operation;
      path.push(blocker);
    }
    return undefined;
  }

  /** Runs the next operation on `path` for at most about `budget`, and returns the effort that took. */
  #step(path: Path, budget: number): number {
    const operation = this.#runnable(path);
    if (!operation) return stepEffort;
    const before = operation.execution?.instructions ?? 0;
    if (!this.#run(operation, Math.max(budget, stepEffort))) {
      operation.spent += budget;
      return budget;
    }
    const effort = stepEffort + (operation.execution?.instructions ?? 0) - before;
    this.#complete(operation);
    path.pop();
    return effort;
  }

  #run(operation: Operation, budget: number): boolean {
    if (!operation.task) return true;
    try {
      operation.execution ??= operation.task.start(operation.timeNs, (code, message) => {
        operation.findings = this.findings.add(operation.findings, code, message);
      });
      return operation.execution?.run(budget) ?? true;
    } catch (thrown) {
      const refusal = asRefusal(thrown);
      if (isFatal(refusal.code)) this.fault = refusal;
      else operation.findings = this.findings.add(operation.findings, refusal.code, refusal.detail ?? '');
      return true;
    }
  }

  #complete(operation: Operation): void {
    const { queue } = operation;
    this.#weight -= operation.task?.weight ?? 1;
    operation.timeNs += operation.execution?.elapsedNs ?? 0;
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
