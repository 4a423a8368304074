import { Allocation } from './allocation.ts';
import type { ContextState } from './context-state.ts';
import type { Origin } from './holder.ts';
import { withReclaim } from './out-of-memory.ts';
import { Owned } from './owned.ts';
import { retire, tidyBeforeGrowth } from './retirement.ts';
import type { Row } from './row.ts';
import { Span, spanKey } from './span.ts';
import type { Timeline, UnfinishedCopy } from './timeline.ts';
import { redeem } from './token.ts';
import type { Access } from './usage.ts';

/**
 * A holder's share of a texture or a surface object, whose `pointer` is its handle. Its work counts as work on the memory
 * that it shows. Each holder keeps a share of that memory, and the row holds it too, for a token that is on its way.
 */
export class ViewShare extends Allocation {
  readonly memory: Span;
  override readonly unfinished: UnfinishedCopy[];
  #memoryVersion = 0;

  private constructor(row: Row, memory: Span) {
    super(row, memory.allocation.context);
    this.memory = memory;
    this.unfinished = memory.allocation.unfinished;
  }

  /** Has the driver make an object over `memory`. */
  static over(kind: 'texture' | 'surface', memory: Span, make: (context: ContextState) => number): ViewShare {
    const { allocation } = memory;
    const { context } = allocation;
    tidyBeforeGrowth(context);
    const create = (): Row => context.own(kind, make(context), { key: allocation.row.identity });
    const row = withReclaim(context, () => context.within(create));
    allocation.row.acquire();
    allocation.retain();
    return new ViewShare(row, memory);
  }

  /** Takes a share through a token. */
  static adopt(type: string, token: unknown): ViewShare {
    const { row, context, details } = redeem<[start: number, end: number]>(type, token);
    const memoryRow = context.ledger.identified(row.key);
    memoryRow.acquire();
    const allocation = new Allocation(memoryRow, context).track();
    allocation.isShared = true;
    return new ViewShare(row, new Span(allocation, ...details));
  }

  override describe(): string {
    return `The ${this.row.kind}`;
  }

  override memoryBehind(): Span {
    return this.memory;
  }

  override isUnchangedSince(version: number): boolean {
    return this.version === version && this.memory.allocation.isUnchangedSince(this.#memoryVersion);
  }

  override beforeKernel(timeline: Timeline, access: Access): void {
    const { allocation, start, end } = this.memory;
    timeline.capture?.holdings.add(this);
    allocation.beforeKernel(timeline, access, start, end);
    this.#memoryVersion = allocation.version;
  }

  override handOver(): void {
    const { allocation } = this.memory;
    allocation.isShared = true;
    allocation.handOver();
  }

  protected override release(): void {
    const { context, row } = this;
    const { allocation } = this.memory;
    try {
      context.within(() => {
        if (this.isShared) allocation.handOver();
        if (!row.release()) return;
        row.recycle();
        // This holder's own share of the memory is still there, so the row's hold is never the last.
        allocation.row.release();
        retire(context, row);
      });
    } finally {
      allocation.end();
    }
  }
}

/** What `Texture` and `Surface` have in common. */
export abstract class TexelView extends Owned<ViewShare> {
  readonly [spanKey]: Span;

  protected constructor(type: string, share: ViewShare, origin: Origin) {
    super(type, share, origin);
    this[spanKey] = new Span(share, 0, 0);
  }

  /** @internal */
  protected override tokenDetails(): unknown {
    const { start, end } = (this[spanKey].allocation as ViewShare).memory;
    return [start, end];
  }
}
