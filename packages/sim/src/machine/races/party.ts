import type { Activity, Touch } from './activity.ts';
import type { Point } from './happens-before.ts';
import type { Batch } from './independence.ts';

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
