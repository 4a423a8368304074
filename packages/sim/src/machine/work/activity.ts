import type { Footprint, Site } from '../../executor/interface.ts';
import type { Allocation } from '../memory/allocation.ts';

/** The bytes of one allocation that an operation uses. Offsets count from the allocation's `base`. */
export interface Touch {
  readonly allocation: Allocation;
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

/** What an operation is, to the checks and to the timeline. */
export interface Activity {
  readonly kind: 'launch' | 'collective' | 'copy' | 'fill' | 'allocation' | 'free';
  /** What the timeline calls it. For a launch, the kernel's demangled name. */
  readonly name: string;
  /** Who queued it: "the main thread at app.js:3:7". */
  readonly by: string;
  /** Its sizes, for the timeline. */
  readonly details: Readonly<Record<string, number | readonly number[]>>;
  /** The memory that its call names. A kernel may use less than its arguments point to, or more. */
  readonly allocations: readonly Allocation[];
  /** Known from the start for a copy or a fill. A launch adds to them as it runs. */
  readonly touches: Touch[];
  /** Set if it is a node of a graph. `by` is then who recorded it. */
  node?: { readonly launch: GraphLaunch; readonly index: number };
  /** Whether a launch has run a fence. */
  hasFenced?: boolean;
}
