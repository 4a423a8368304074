import type { Footprint, Site, Span } from '../../executor/interface.ts';
import type { Batch } from './batch.ts';
import type { Point } from './happens-before.ts';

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

/** A plain read or write of `byteCount` bytes from `address` on. */
export function touchAt(allocation: TrackedMemory, address: number, byteCount: number, kind: Span['kind']): Touch {
  const start = address - allocation.base;
  const span: Span = { start, end: start + byteCount, kind, isStrong: false };
  return { allocation, footprint: { start, end: span.end, writes: kind === 'write', spans: () => [span] } };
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

/** The findings about operations that nothing orders. */
export type RaceCode = 'CU_SIM_STREAM_RACE' | 'CU_SIM_COPY_RACE' | 'CU_SIM_FREE_RACE';

/** What the race detector and the trace need of a stream. `toString` names it in a message. */
export interface TrackedStream {
  readonly name: string;
  readonly context: { readonly id: number; readonly device: object };
  /** The batch that its next launches belong to, if any. */
  readonly batch: Batch | undefined;
}

/** One side of a possible race. */
export interface Party {
  readonly activity: Activity;
  readonly point: Point;
  /** Absent for a free that the host does at once. */
  readonly stream?: TrackedStream;
  /** The launches that it must not depend on, whatever their order. */
  readonly batch?: Batch | undefined;
  /** It is reported once for each kind of race: the others would mostly repeat the first. */
  reported?: RaceCode[];
}

/** What one party did to one allocation. */
export interface Use extends Touch {
  readonly party: Party;
  /** How many later uses have reached across all of it. */
  coverings: number;
  /** Its spans, sorted. They are worked out only once it is found to overlap a use that it is not in order with. */
  bytes?: Bytes;
}

/** Runs of bytes that neither overlap nor adjoin, in order: start, end, start, end. */
export type Runs = readonly number[];

/** The bytes of a use, by how they were used. */
export type Bytes = Readonly<Record<'plainReads' | 'plainWrites' | 'strongReads' | 'strongWrites', Runs>>;
