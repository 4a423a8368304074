// The life of one rank: its communicator in NCCL, its failure and its end.

import { blockUntil, type CudaError, cleanUp, cudaError } from '@cu/base';
import { Abortable, type ContextState, type LedgerEntry, Resource } from '@cu/context/internal';
import { type CommHandle, codeOfStatus, descriptorOf, NcclState, ncclConfig } from '@cu/driver/internal';
import { communicatorKind, endAtExit } from './exit.ts';
import { Heartbeat } from './heartbeat.ts';
import type { Nccl } from './library.ts';
import type { Watchdog } from './watchdog.ts';
import { Cause, Phase } from './watchdog-protocol.ts';

/** A rank's place in its communicator. */
export interface RankSpec {
  readonly context: ContextState;
  readonly rank: number;
  readonly size: number;
}

/** How long this thread waits for NCCL to end a communicator. After that the watchdog waits alone. */
export const endingMs = 5000;

/** This thread's ranks, by the ids of their communicators. One that has ended stays while any of the others lives. */
const localRanksById = new Map<string, Rank[]>();

/** Whether a rank of this thread has begun to join the communicator of this id, and has not finished. */
export function isJoining(id: string): boolean {
  return localRanksById.get(id)?.some((rank) => rank.isJoining) ?? false;
}

/** The holder's share of a communicator. */
export class Rank extends Resource {
  readonly nccl: Nccl;
  readonly handle: CommHandle;
  readonly rank: number;
  readonly size: number;
  /** The ranks of its communicator that this thread drives, itself included. */
  readonly localRanks: Rank[];
  readonly timeoutMs = new Float64Array(new SharedArrayBuffer(8));
  readonly heartbeat: Heartbeat;
  readonly #abortable: Abortable;
  readonly #id: string;
  readonly #phase = new Int32Array(new SharedArrayBuffer(4));
  readonly #watchdog: Watchdog;
  #failure: CudaError | undefined;
  /** Whether the program has been given its failure, or asked for it. */
  #isReported = false;
  #hasJoined = false;
  #isOver = false;

  /** Begins to join, inside a group of NCCL's. After the group's end NCCL goes on in the background, until `isSettled`. */
  constructor(nccl: Nccl, id: string, { context, rank, size }: RankSpec, watchdog: Watchdog, timeoutMs: number) {
    // The heartbeat comes first, because a communicator cannot be aborted while its group is open.
    const heartbeat = new Heartbeat(context);
    let entry: LedgerEntry;
    try {
      entry = context.withinSlow(() =>
        context.own(communicatorKind, nccl.ncclCommInitRankConfig(size, id, rank, ncclConfig({ blocking: false }))),
      );
    } catch (error) {
      cleanUp([() => heartbeat.dispose()]);
      throw error;
    }
    super(entry, context);
    this.#abortable = new Abortable(context, entry);
    this.heartbeat = heartbeat;
    this.nccl = nccl;
    this.handle = this.entry.handle as CommHandle;
    this.rank = rank;
    this.size = size;
    this.timeoutMs[0] = timeoutMs;
    this.#id = id;
    this.#watchdog = watchdog;
    this.localRanks = localRanksById.get(id) ?? [];
    this.localRanks.push(this);
    localRanksById.set(id, this.localRanks);
    watchdog.watch(
      {
        shared: context.ledger.shared,
        context: context.entry.identity,
        entry: this.entry.identity,
        heartbeat: this.heartbeat.word,
        phase: this.#phase,
        timeoutMs: this.timeoutMs,
      },
      (error) => this.#onWatchdogDeath(error),
    );
    this.track();
    endAtExit();
  }

  describe(): string {
    return `The communicator (rank ${this.rank} of ${this.size})`;
  }

  get isJoining(): boolean {
    return !this.#hasJoined && this.#isOpen;
  }

  /** Whether NCCL has let go of it. */
  get hasEnded(): boolean {
    return Atomics.load(this.#phase, 0) === Phase.Ended || !this.entry.isLive || !this.#watchdog.isAlive;
  }

  /** Throws if it has failed or been aborted. */
  checkOpen(): void {
    if (!this.#isOpen) throw this.failure();
  }

  /** Makes calls that name it, which no other thread may end it under. */
  use<T>(calls: () => T): T {
    return this.context.withinSlow(() => {
      this.checkOpen();
      if (!this.#abortable.enter()) throw this.failure();
      try {
        return calls();
      } finally {
        this.#abortable.leave();
      }
    });
  }

  /** Whether NCCL has done its part of the last call. Throws if that failed. */
  isSettled(): boolean {
    const state = this.use(() => this.nccl.ncclCommGetAsyncError(this.handle));
    if (state === NcclState.Success) this.#hasJoined = true;
    if (state === NcclState.Success || state === NcclState.InProgress) return state === NcclState.Success;
    this.abort(state);
    throw this.failure();
  }

  /** Has the watchdog abort it. If that cuts work short, waits in its context fail until it is disposed. */
  abort(cause: number): void {
    if (!this.#isOpen) return;
    this.#failure ??= this.#explain(cause);
    this.#isReported = true;
    cleanUp([() => this.#isIdle() || this.#abortable.markAborted(cause), () => this.#ask(Phase.ToAbort)]);
  }

  /** Why it has stopped working. */
  failure(): CudaError {
    this.#isReported = true;
    this.#failure ??= this.#explain(this.#abortable.cause || Cause.Aborted);
    return this.#failure;
  }

  /** Waits up to `limitMs` for its collectives, and then aborts them. */
  finishOrAbort(limitMs: number): void {
    if (this.#finishWork(limitMs)) return;
    this.abort(Cause.Aborted);
    this.#isReported = false;
  }

  override afterContextEnd(): void {
    this.#unregister();
  }

  protected override free(): void {
    const { context, entry } = this;
    let wasAborted = false;
    cleanUp([
      () => this.#unregister(),
      () => this.#finishWork(Infinity),
      () => {
        this.#ask(Phase.ToDestroy);
        blockUntil(() => this.hasEnded, endingMs);
        context.withinSlow(() => this.#abortable.end());
      },
      () => {
        wasAborted = entry.isLive && this.#abortable.cause !== 0;
        if (wasAborted && !this.#isReported) throw this.failure();
      },
      // Raising the context's count fails its pending waits, which could not see the abort once this entry has gone.
      () => wasAborted && context.entry.add('aborts', 1),
      () => super.free(),
      () => this.heartbeat.dispose(),
    ]);
  }

  get #isOpen(): boolean {
    return Atomics.load(this.#phase, 0) === Phase.Open;
  }

  #isIdle(): boolean {
    return this.heartbeat.end?.query() ?? true;
  }

  /** Blocks until its work has ended, well or not, and says whether it has. */
  #finishWork(limitMs: number): boolean {
    return blockUntil(() => !this.#isOpen || this.#isIdle(), limitMs);
  }

  #ask(phase: Phase): void {
    Atomics.compareExchange(this.#phase, 0, Phase.Open, phase);
    this.#watchdog.wake();
  }

  /** Nothing would end a stuck collective any more. */
  #onWatchdogDeath(error: Error): void {
    if (!this.entry.isLive) return;
    this.#failure ??= cudaError('CU_NCCL_FAILED', `${this.describe()} has lost its watchdog thread.`, error.message);
    Atomics.store(this.#phase, 0, Phase.Ended);
    this.#abortable.markAborted(Cause.Aborted);
  }

  #unregister(): void {
    this.#isOver = true;
    if (this.localRanks.every((rank) => rank.#isOver)) localRanksById.delete(this.#id);
  }

  #explain(cause: number): CudaError {
    const aftermath = this.#hasJoined
      ? 'The results of its unfinished work are arbitrary. Dispose of it; to go on, join a new one.'
      : 'Every rank must join with the same id and size, and with a rank and a device of its own. An id is good once.';
    if (cause === Cause.Aborted) return cudaError('CU_NCCL_ABORTED', `${this.describe()} was aborted.`, aftermath);
    if (cause === Cause.TimedOut) {
      return cudaError(
        'CU_NCCL_TIMEOUT',
        `${this.describe()} was aborted after waiting ${this.timeoutMs[0]} ms for other ranks.`,
        'One has ended, has stalled, or has made a different call. If it is only slow, raise timeoutMs.',
        aftermath,
      );
    }
    const code = codeOfStatus('nccl', cause);
    const [, meaning] = descriptorOf('nccl').statuses[code] ?? [];
    const what = `${this.#hasJoined ? 'has failed' : 'could not join, and failed'} with ${code}${meaning ? `: ${meaning}` : ''}`;
    const detail = this.nccl.ncclGetLastError(null) || 'NCCL_DEBUG=WARN shows more.';
    return cudaError('CU_NCCL_FAILED', `${this.describe()} ${what}.`, detail, aftermath);
  }
}
