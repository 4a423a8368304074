import type { Context } from '../contexts/context.ts';
import type { CapturedMark } from '../graphs/capture.ts';
import type { Operation } from '../scheduling/operation.ts';

/** A `CUevent`. */
export interface Event {
  readonly handle: number;
  readonly context: Context;
  readonly timed: boolean;
  readonly isInterprocess: boolean;
  /** Its latest record. */
  mark?: Operation;
  /** Its latest record instead, if that was captured. */
  captured?: CapturedMark;
  destroyed?: true;
}
