// What a rank's thread and its watchdog share. Either may be blocked, so it is all in shared memory.

import type { Reference } from '@cu/context/internal';

/** The values of a rank's heartbeat. */
export enum HeartbeatState {
  Idle,
  Running,
  /** The watchdog has seen it running. While it stays so, that is still the same collective. */
  Seen,
}

/** How far a communicator is from its end. The rank's thread asks for one, and the watchdog brings it about. */
export enum Phase {
  Open,
  ToDestroy,
  ToAbort,
  Ended,
}

/** Why a communicator's work was cut short. Smaller values are NCCL's own statuses. */
export enum Cause {
  Aborted = 100,
  TimedOut,
}

/** What the watchdog is told of a rank. The reference is to its communicator. */
export interface WatchRequest extends Reference {
  readonly heartbeat: Int32Array;
  readonly phase: Int32Array;
  readonly timeoutMs: Float64Array;
}
