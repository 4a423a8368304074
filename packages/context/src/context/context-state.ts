import { type CudaError, cleanUp, cudaError, describeThread, hasCode, singleton } from '@cu/base';
import { type Backend, type ContextHandle, DeviceAttribute, type DeviceHandle, type PoolHandle } from '@cu/driver';
import { internals } from '@cu/driver/internal';
import type { Context } from '../context.ts';
import { Gate } from '../ownership/gate.ts';
import { destroyResource, type Kind } from '../ownership/kind.ts';
import type { Fields, Ledger } from '../ownership/ledger.ts';
import { EntryState, type LedgerEntry } from '../ownership/ledger-entry.ts';
import type { Owner } from '../ownership/share.ts';
import { checkNotAborted } from './abortable.ts';
import { DeferredReleases } from './deferred-release.ts';
import { facade } from './facade.ts';
import { HoldLog } from './hold-log.ts';
import { InFlight } from './in-flight.ts';
import { type ContextEntry, type ContextOrigin, contextKinds, presenceKind } from './kinds.ts';
import type { ContextPart } from './parts.ts';

/** The contexts that this thread has a view of. Some may have been ended by other threads. */
export const knownContexts = singleton('contexts', () => new Set<ContextState>());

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
export class ContextState implements Owner {
  readonly cu: Backend;
  readonly entry: ContextEntry;
  readonly ledger: Ledger;
  readonly handle: ContextHandle;
  /** The driver hands a destroyed context's handle to the next one, so this is what identifies it. */
  readonly id: number;
  readonly origin: ContextOrigin;
  /** Its device. */
  readonly ordinal: DeviceHandle;
  /** Equal for all contexts whose handles are good in one driver. */
  readonly machine: string;
  /** Whether timers and helper threads must be kept out of the order of its calls. */
  readonly ownsTime: boolean;
  /** Absent on a device without pools. */
  readonly pool: PoolHandle | undefined;
  readonly presence: LedgerEntry<never, 'calls' | 'memoryRequest'>;
  /** The state that other folders keep for it. See parts.ts. */
  readonly parts: (ContextPart | undefined)[] = [];
  /** Absent on a thread that no other would clean up after. */
  readonly holdLog: HoldLog | undefined;
  /** Resources that this thread made for the library's own use, and gives back when it ends, each with its entry in `holdLog`. */
  readonly internalEntries = new Map<LedgerEntry, LedgerEntry | undefined>();
  readonly deferred = new DeferredReleases(this);
  /** Set once this thread has ended it. `isDrained` says that all its work was seen to finish first. */
  outcome: { isDrained: boolean; aborts: number } | undefined = undefined;
  readonly inFlight: InFlight;
  /** Goes up at each marker and each blocking wait, which therefore come after the launches of all earlier times. */
  clock = 0;
  readonly #gate: Gate;
  readonly #isForeign: boolean;
  readonly #madeBy: number;
  readonly #end: (context: ContextState) => void;
  #retainCount = 0;
  #borrowed: Context | undefined;

  /** `end` is called when its entry has ended. */
  constructor(cu: Backend, entry: ContextEntry, end: (context: ContextState) => void) {
    this.cu = cu;
    this.entry = entry;
    this.ledger = entry.ledger;
    this.handle = entry.handle as ContextHandle;
    this.id = entry.get('id');
    this.#isForeign = entry.is(contextKinds.foreign);
    this.origin = this.#isForeign ? 'foreign' : entry.is(contextKinds.primary) ? 'primary' : 'created';
    this.ordinal = entry.get('ordinal') as DeviceHandle;
    this.machine = entry.ledger.shared.machine;
    this.ownsTime = cu[internals].ownsTime === true;
    this.pool = (entry.get('pool') || undefined) as PoolHandle | undefined;
    this.#madeBy = entry.load('madeBy');
    this.#end = end;
    this.inFlight = new InFlight(cu);
    this.presence = this.own(presenceKind, 0);
    this.#gate = new Gate(entry, this.presence);
    this.holdLog = HoldLog.of(this);
  }

  /** Those of `knownContexts` that have not ended. */
  static live(): ContextState[] {
    for (const context of knownContexts) if (!context.entry.isLive) knownContexts.delete(context);
    return [...knownContexts];
  }

  /** The public object that stands for it without holding it. */
  get borrowed(): Context {
    this.#borrowed ??= facade.wrap(this, 'borrowed');
    return this.#borrowed;
  }

  /** An attribute of its device. */
  attribute(name: keyof typeof DeviceAttribute): number {
    return this.cu.cuDeviceGetAttribute(DeviceAttribute[name], this.ordinal);
  }

  /** That of its device: 90 for sm_90. */
  get architecture(): number {
    return 10 * this.attribute('COMPUTE_CAPABILITY_MAJOR') + this.attribute('COMPUTE_CAPABILITY_MINOR');
  }

  /** Whether both are the same driver context. Threads with no common ancestor have separate entries for a primary one. */
  is(other: ContextState): boolean {
    return this === other || (this.id === other.id && this.machine === other.machine);
  }

  /** Throws unless `other` is on the same backend. */
  checkSameBackend(call: string, other: ContextState): void {
    if (this.machine === other.machine) return;
    throw cudaError(
      'CU_WRONG_BACKEND',
      `${call} cannot bring together ${this.describe()} and ${other.describe()}, which are on different backends.`,
      'Objects keep the backend that they were made with. Move data between backends through the host.',
    );
  }

  describe(): string {
    const origin = this.origin === 'primary' ? 'primary' : `made on ${describeThread(this.#madeBy)}`;
    return `context ${this.id} (device ${this.ordinal}, ${this.#isForeign ? 'made by foreign code' : origin})`;
  }

  /** Whether the driver still has this context. Foreign code can destroy its own, or reset a primary one. */
  existsInDriver(): boolean {
    const id = idOf(this.cu, this.handle);
    return id === this.id || id === 'unknown';
  }

  get isLive(): boolean {
    return this.entry.isLive && (!this.#isForeign || this.existsInDriver());
  }

  /** The error for an attempt to use it, or something of its, after its end. */
  ended(what?: string): CudaError {
    return cudaError(
      'CU_DISPOSED',
      what ? `${what} cannot be used: its ${this.describe()} has ended.` : `The ${this.describe()} has ended.`,
      'A context ends when its last holder is disposed, or by destroy(). Keep a holder for as long as it is needed.',
    );
  }

  /** Throws if work that a wait has just seen the end of may have been aborted. `since` is its count of aborts at the start. */
  checkNotAborted(since?: number): void {
    const aborts = this.entry.isLive ? this.entry.load('aborts') : this.outcome?.aborts;
    if (aborts) checkNotAborted(this, since !== undefined && since !== aborts);
  }

  /** Holds it for the length of an operation, until `release`. False if it has ended. */
  retain(): boolean {
    if (!this.addHolder()) return false;
    this.#retainCount++;
    return true;
  }

  /** Undoes `retain`. A Worker can exit in the middle of an operation, and its exit then calls this until it returns false. */
  release(): boolean {
    if (this.#retainCount === 0) return false;
    this.#retainCount--;
    this.dropHolder();
    return true;
  }

  /** Makes this thread one more of its holders. False if it has ended. */
  addHolder(): boolean {
    if (!this.entry.acquire()) return false;
    this.holdLog?.count(1);
    return true;
  }

  dropHolder(): void {
    this.holdLog?.count(-1);
    if (this.entry.release()) this.#end(this);
  }

  /** Ends it, whoever holds it. */
  destroy(): void {
    if (this.entry.seize()) this.#end(this);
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
    return this.slowly(() => this.within(calls));
  }

  /** Has the context's end wait for `fn` as it does for a slow call. */
  slowly<T>(fn: () => T): T {
    this.#gate.count(slowCallWeight);
    try {
      return fn();
    } finally {
      this.#gate.count(-slowCallWeight);
    }
  }

  /** Enters something that has just been made in the ledger, or else destroys it. Call it while the context is open. */
  own<F extends string, C extends string>(
    kind: Kind<F, C>,
    handle: number,
    fields?: Fields<NoInfer<F>>,
    state = EntryState.InUse,
  ): LedgerEntry<F, C> {
    const { cu, ledger } = this;
    try {
      return ledger.add(kind, this.entry.identity, handle, fields, state);
    } catch (error) {
      cleanUp([() => destroyResource(cu, { kind, handle, ledger, get: (field) => fields?.[field as F] ?? 0 })]);
      throw error;
    }
  }

  /** Has this thread's hold of an entry given up when the thread ends, unless `disown` is given the same object first. */
  keepInternal<E extends LedgerEntry>(entry: E): E {
    this.internalEntries.set(entry, this.holdLog?.add(entry));
    return entry;
  }

  /** `own` and `keepInternal` in one, for something that the library has just made for itself. */
  ownInternal(kind: Kind, handle: number): LedgerEntry {
    return this.keepInternal(this.own(kind, handle));
  }

  /** Stops holding a resource. If no holder is left it is destroyed, now or when the context is idle. Call it within the context. */
  disown(entry: LedgerEntry, isDeferred = entry.kind.isDestroyedWhenIdle): void {
    this.internalEntries.get(entry)?.remove();
    this.internalEntries.delete(entry);
    if (!entry.release()) return;
    entry.recycle();
    if (isDeferred) this.deferred.add(entry);
    else destroyResource(this.cu, entry);
  }

  /** As `disown`, for a caller that is not within the context. */
  enterAndDisown(entry: LedgerEntry, isDeferred?: boolean): void {
    this.within(() => this.disown(entry, isDeferred));
  }

  /** Its live entries, of all kinds or of these. */
  entries<F extends string = never, C extends string = never>(...kinds: Kind<F, C>[]): LedgerEntry<F, C>[] {
    return this.ledger.entries(this.entry.identity, ...kinds);
  }

  /** The context's entry with these field values. See `Ledger.find`. */
  find<F extends string, C extends string>(
    kind: Kind<F, C>,
    fields?: Fields<NoInfer<F>>,
  ): LedgerEntry<F, C> | undefined {
    return this.ledger.find(this.entry.identity, kind, fields);
  }

  /** The entries by which other threads use it. */
  otherPresences(): ContextState['presence'][] {
    return this.entries(presenceKind).filter(({ index }) => index !== this.presence.index);
  }

  /** Calls this method on every part that has it. */
  askParts(request: keyof ContextPart): void {
    for (const part of this.parts) part?.[request]?.();
  }
}
