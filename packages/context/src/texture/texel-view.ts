import type { ContextState } from '../context/context-state.ts';
import { withReclaim } from '../context/out-of-memory.ts';
import { redeem } from '../context/redeem.ts';
import { Owned } from '../context/resource.ts';
import { Allocation } from '../memory/allocation.ts';
import { defineMemoryKind } from '../memory/kinds.ts';
import { Span, spanKey } from '../memory/span.ts';
import type { Kind } from '../ownership/kind.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import type { Access } from '../stream/access.ts';
import type { PendingWork, StreamState } from '../stream/stream-state.ts';

/** Defines a kind of object over memory. Its field `memory` is the `identity` of that memory's entry, which it holds. */
export function defineViewKind(
  name: string,
  destroy: 'cuTexObjectDestroy' | 'cuSurfObjectDestroy',
): Kind<'memory' | 'byteLength'> {
  return defineMemoryKind({ name, fields: ['memory'], isDestroyedWhenIdle: true, destroy });
}

/** Whether `defineViewKind` defined its kind. */
export function isView({ kind }: LedgerEntry): boolean {
  return kind.fields.includes('memory');
}

/**
 * A holder's share of a texture or a surface object, whose `pointer` is its handle. Its work counts as work on the memory
 * that it shows. Each holder keeps a share of that memory, and the entry holds it too, for a token that is on its way.
 */
export class ViewShare extends Allocation {
  readonly memory: Span;
  override readonly pending: PendingWork[];
  #memoryVersion = 0;

  private constructor(entry: LedgerEntry, memory: Span) {
    super(entry, memory.allocation.context);
    this.memory = memory;
    this.pending = memory.allocation.pending;
  }

  /** Has the driver make an object over `memory`. */
  static over(kind: Kind<'memory' | 'byteLength'>, memory: Span, make: (context: ContextState) => number): ViewShare {
    const { allocation } = memory;
    const { context } = allocation;
    context.deferred.releaseBeforeGrowth();
    const create = (): LedgerEntry => context.own(kind, make(context), { memory: allocation.entry.identity });
    const entry = withReclaim(context, () => context.within(create));
    allocation.entry.acquire();
    allocation.retain();
    return new ViewShare(entry, memory);
  }

  /** Takes a share through a token. */
  static adopt(type: string, token: unknown): ViewShare {
    const { entry, context, details } = redeem<[start: number, end: number]>(type, token);
    return ViewShare.of(entry, context, ...details);
  }

  /** The share for a hold of the entry that another thread has made or had. It shows its memory from `start` to `end`. */
  static of(entry: LedgerEntry, context: ContextState, start: number, end: number): ViewShare {
    const memoryEntry = context.ledger.identified((entry as LedgerEntry<'memory'>).get('memory'));
    memoryEntry.acquire();
    const allocation = new Allocation(memoryEntry, context).track();
    allocation.isShared = true;
    return Object.assign(new ViewShare(entry, new Span(allocation, start, end)), { isShared: true });
  }

  override describe(): string {
    return `The ${this.entry.kind.name}`;
  }

  override memoryBehind(): Span {
    return this.memory;
  }

  override isUnchangedSince(version: number): boolean {
    return this.version === version && this.memory.allocation.isUnchangedSince(this.#memoryVersion);
  }

  override beforeKernel(stream: StreamState, access: Access): void {
    const { allocation, start, end } = this.memory;
    stream.attachToGraph(this);
    allocation.beforeKernel(stream, access, start, end);
    this.#memoryVersion = allocation.version;
  }

  override flushDeferred(): void {
    this.memory.allocation.flushDeferred();
  }

  override handOver(): void {
    const { allocation } = this.memory;
    allocation.isShared = true;
    allocation.handOver();
  }

  protected override free(): void {
    const { context, entry } = this;
    const { allocation } = this.memory;
    try {
      context.within(() => {
        if (this.isShared) allocation.handOver();
        if (!entry.release()) return;
        entry.recycle();
        // This holder's own share of the memory is still there, so the entry's hold is never the last.
        allocation.entry.release();
        context.deferred.add(entry);
      });
    } finally {
      allocation.release();
    }
  }
}

/** What `Texture` and `Surface` have in common. */
export abstract class TexelView extends Owned<ViewShare> {
  readonly [spanKey]: Span;

  protected constructor(type: string, share: ViewShare) {
    super(type, share, share.isShared ? 'adopted' : 'made');
    this[spanKey] = new Span(share, 0, 0);
  }

  /** @internal */
  protected override tokenDetails(): unknown {
    const { start, end } = (this[spanKey].allocation as ViewShare).memory;
    return [start, end];
  }
}
