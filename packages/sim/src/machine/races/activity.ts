import type { Footprint, Site } from '../../executor/interface.ts';
import type { Point } from './happens-before.ts';
import type { Party } from './party.ts';

/** What the race detector needs of an allocation. `toString` names it in a message. */
export interface TrackedMemory {
  /** Where its slot of the address space starts. Offsets count from here. */
  readonly base: number;
  readonly address: number;
  readonly origin: { readonly kind: string };
  /** Whether its free has taken effect in stream order. */
  readonly released: boolean;
  /** With checks on: its allocation, if that was in stream order, and its free, from when that is queued. */
  readonly lifetime: { allocation?: Party; free?: Party };
  /** The latest operations whose calls named it, none of which precedes another. */
  readonly recentUsers: QueuedUser[];
}

/** An operation whose call named an allocation. */
export interface QueuedUser {
  readonly point: Point;
  readonly hasRun: boolean;
}

/** The bytes of one allocation that an operation uses. Offsets count from the allocation's `base`. */
export interface Touch {
  readonly allocation: TrackedMemory;
  /** Set for the texels of a texture or a surface, of which all that is known is that some were used. */
  readonly isVague?: boolean | undefined;
  readonly footprint: Omit<Footprint, 'siteAt'> & { siteAt?(offset: number, kind: 'read' | 'write'): Site };
}

/** One launch of a graph. */
export interface GraphLaunch {
  readonly name: string;
  /** Who launched it. */
  readonly by: string;
}

/** What an operation is, to the checks and to the trace. */
export interface Activity {
  readonly kind: 'launch' | 'collective' | 'copy' | 'fill' | 'allocation' | 'free';
  /** What the trace calls it. For a launch, the kernel's demangled name. */
  readonly name: string;
  /** Who queued it: "the main thread at app.js:3:7". */
  readonly by: string;
  /** Its sizes, for the trace. */
  readonly details: Readonly<Record<string, number | readonly number[]>>;
  /** The memory that its call names. A kernel may use less than its arguments point to, or more. */
  readonly allocations: readonly TrackedMemory[];
  /** Known from the start for a copy or a fill. A launch adds to them as it runs. */
  readonly touches: Touch[];
  /** Set if it is a node of a graph. `by` is then who recorded it. */
  node?: { readonly launch: GraphLaunch; readonly index: number };
  /** Whether a launch has run a fence. */
  hasFenced?: boolean;
}
