import { type CudaError, cleanUp, cudaError, hasCode } from '@cu/base';
import { type Backend, type ContextHandle, type PoolHandle, StreamFlag, type StreamHandle } from '@cu/driver';
import { internals } from '@cu/driver/internal';
import type { Context } from './context.ts';
import type { Device } from './device.ts';
import type { CheckPool } from './device-checks.ts';
import { Gate } from './gate.ts';
import type { Ledger } from './ledger.ts';
import { MarkerEvents } from './marker.ts';
import { MemoryAccount } from './memory-limit.ts';
import { releaseInDriver } from './releases.ts';
import type { Row, RowFields, RowKind } from './row.ts';
import { Spares } from './spares.ts';
import type { Staging } from './staging.ts';
import { describeThread } from './thread.ts';
import { Timeline, type UnfinishedCopy } from './timeline.ts';

const drainKey = 1;
/** What a slow call adds to a thread's count of the calls that it is inside. */
export const slowCallWeight = 1 << 16;

/** The id of the context that has this handle now. After a kernel fault the driver may not say. */
export function idOf(cu: Backend, handle: ContextHandle): number | 'destroyed' | 'unknown' {
  try {
    return cu.cuCtxGetId(handle);
  } catch (error) {
    return hasCode(error, 'CUDA_ERROR_CONTEXT_IS_DESTROYED', 'CUDA_ERROR_INVALID_CONTEXT') ? 'destroyed' : 'unknown';
  }
}

/** One thread's view of a context. Public `Context` objects are holders of it. */
export class ContextState {
  readonly cu: Backend;
  readonly row: Row;
  readonly ledger: Ledger;
  readonly handle: ContextHandle;
  // The driver hands a destroyed context's handle to the next one, so identity is the id.
  readonly id: number;
  /** Equal for all contexts whose handles are good in one driver. */
  readonly machine: string;
  /** Whether timers and helper threads must be kept out of the order of its calls. */
  readonly ownsTime: boolean;
  /** Absent on a device without pools. */
  readonly pool: PoolHandle | undefined;
  readonly defaultTimeline: Timeline;
  /** Counts the driver calls that this thread is inside. */
  readonly presence: Row;
  readonly markerEvents = new MarkerEvents(this);
  /** Rows that this thread made for the library's own use, and gives back when it ends. */
  readonly fixtures = new Set<Row>();
  /** This thread's async copies that have not ended. */
  readonly unfinished = new Set<UnfinishedCopy>();
  /** Streams on which memory was freed, and may not be back in the pool yet. */
  readonly freedOn = new Set<Timeline>();
  readonly spares = new Spares();
  /** The grants of access that have been seen, by the ids of the contexts whose memory they are for. */
  readonly peers = new Map<number, Row>();
  /** Ids of contexts whose pinned or managed memory this thread has given to work here. */
  readonly visited = new Set<number>();
  /** How many of its holders are this thread's leases. */
  leaseCount = 0;
  /** Whether this thread has retired something that still waits to be given back. */
  hasRetired = false;
  /** Whether this thread has ended it, and saw all its work finish first. */
  isDrained = false;
  /** Its row's `counter`, of collectives that were aborted and cleared away, when this thread ended it. */
  finalCounter: number | undefined;
  staging: Staging | undefined;
  checks: CheckPool | undefined;
  borrowed: Context | undefined;
  device: Device | undefined;
  readonly #gate: Gate;
  readonly #isForeign: boolean;
  readonly #madeBy: number;
  #housekeeping: Timeline | undefined;
  #drain: Timeline | undefined;
  #account: MemoryAccount | undefined;

  constructor(cu: Backend, row: Row) {
    this.cu = cu;
    this.row = row;
    this.ledger = row.ledger;
    this.handle = row.handle as ContextHandle;
    this.id = row.key;
    this.machine = row.ledger.shared.machine;
    this.ownsTime = cu[internals].ownsTime === true;
    this.pool = (row.size || undefined) as PoolHandle | undefined;
    this.#isForeign = row.kind === 'foreignContext';
    this.#madeBy = row.link;
    this.presence = this.own('presence', 0);
    this.#gate = new Gate(row, this.presence);
    this.defaultTimeline = new Timeline(this, null, { blocking: true });
  }

  /** Whether both are the same driver context. Threads with no common ancestor have separate rows for a primary one. */
  is(other: ContextState): boolean {
    return this === other || (this.id === other.id && this.machine === other.machine);
  }

  describe(): string {
    const origin = this.row.kind === 'primaryContext' ? 'primary' : `made on ${describeThread(this.#madeBy)}`;
    return `context ${this.id} (device ${this.row.device}, ${this.#isForeign ? 'made by foreign code' : origin})`;
  }

  /** Whether the driver still has this context. Foreign code can destroy its own, or reset a primary one. */
  existsInDriver(): boolean {
    const id = idOf(this.cu, this.handle);
    return id === this.id || id === 'unknown';
  }

  get isLive(): boolean {
    return this.row.isLive && (!this.#isForeign || this.existsInDriver());
  }

  /** The error for an attempt to use it, or something of its, after its end. */
  ended(what?: string): CudaError {
    return cudaError(
      'CU_DISPOSED',
      what ? `${what} cannot be used: its ${this.describe()} has ended.` : `The ${this.describe()} has ended.`,
      'A context ends when its last holder is disposed, or by destroy(). Keep a holder for as long as it is needed.',
    );
  }

  /** Keeps another thread from ending the context until `close`. Enough for calls that name a stream or an event. */
  open(): void {
    if ((this.#isForeign && !this.existsInDriver()) || !this.#gate.open()) throw this.ended();
  }

  close(): void {
    this.#gate.count(-1);
  }

  /** Makes driver calls that name this context or something of its, which would crash the driver after its end. */
  whileOpen<T>(calls: (cu: Backend) => T): T {
    this.open();
    try {
      return calls(this.cu);
    } finally {
      this.close();
    }
  }

  /** Makes driver calls with this context current, and leaves the stack as it was. */
  within<T>(calls: (cu: Backend) => T): T {
    this.open();
    try {
      this.cu.cuCtxPushCurrent(this.handle);
    } catch (error) {
      this.close();
      throw error;
    }
    try {
      return calls(this.cu);
    } finally {
      this.close();
      this.cu.cuCtxPopCurrent();
    }
  }

  /** As `within`, for calls that can take seconds, which the context's end must then wait for that much longer. */
  withinSlow<T>(calls: (cu: Backend) => T): T {
    this.#gate.count(slowCallWeight);
    try {
      return this.within(calls);
    } finally {
      this.#gate.count(-slowCallWeight);
    }
  }

  /** Enters something that the driver has just made in the ledger. Call it while the context is open. */
  own(kind: RowKind, handle: number, more?: Partial<Pick<RowFields, 'size' | 'key'>>): Row {
    try {
      return this.ledger.add({ kind, owner: this.row.identity, handle, size: more?.size, key: more?.key });
    } catch (error) {
      cleanUp([() => releaseInDriver(this.cu, { kind, handle, ledger: this.ledger, key: more?.key ?? 0 })]);
      throw error;
    }
  }

  /** Stops holding a row, and has the driver release its thing if no holder is left. Call it within the context. */
  disown(row: Row): void {
    this.fixtures.delete(row);
    if (!row.release()) return;
    row.recycle();
    releaseInDriver(this.cu, row);
  }

  /** Gives back the streams and events that this thread made for the library's own use, as the thread ends. */
  dropFixtures(): void {
    const drop = (): void => {
      this.markerEvents.abandon();
      this.freedOn.clear();
      this.#housekeeping = this.staging = undefined;
      this.within(() => {
        for (const row of this.fixtures) this.disown(row);
      });
      this.disown(this.presence);
    };
    // Closing puts its pending frees behind the drain, where other threads can wait for them.
    cleanUp([() => this.#housekeeping?.close(), drop]);
  }

  /** What its device memory counts against. Use it while the context is open. */
  get account(): MemoryAccount {
    this.#account ??= new MemoryAccount(this);
    return this.#account;
  }

  /** The live rows of this context, of these kinds. */
  rows(...kinds: RowKind[]): Row[] {
    return this.ledger.rows(this.row.identity, ...kinds);
  }

  /**
   * A stream that does nothing but wait for work which the context's other streams do not show: that of disposed
   * streams, and other contexts' copies of its memory. It lasts as long as the context, so every thread sees that work.
   */
  get drain(): Timeline {
    this.#drain ??= this.within((cu) => {
      const found = this.ledger.find(this.row.identity, 'stream', drainKey);
      const { handle } = found ?? this.own('stream', cu.cuStreamCreate(StreamFlag.NON_BLOCKING), { key: drainKey });
      return new Timeline(this, handle as StreamHandle, { blocking: false });
    });
    return this.#drain;
  }

  /** A stream of the library's own, for work that must wait for several of the user's and delay none of them. */
  get housekeeping(): Timeline {
    this.#housekeeping ??= this.within(() => {
      const { row, timeline } = Timeline.create(this, { blocking: false });
      this.fixtures.add(row);
      return timeline;
    });
    return this.#housekeeping;
  }
}
