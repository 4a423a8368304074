import type { Caller } from '../contexts/context.ts';
import type { GraphMemory } from '../memory/graph-memory.ts';
import type { LoadedFunction } from '../modules/module.ts';
import type { Activity } from '../races/activity.ts';
import type { Task } from '../scheduling/operation.ts';

/** The ends of the names of `CU_GRAPH_EXEC_UPDATE_ERROR_*`. */
export type UpdateError =
  `${'TOPOLOGY' | 'NODE_TYPE' | 'PARAMETERS' | 'ATTRIBUTES'}_CHANGED` | 'UNSUPPORTED_FUNCTION_CHANGE';

/** What a call asks of a stream, checked and ready. It is queued at once, or at each launch of a graph that keeps it. */
export interface Work {
  readonly kind: Activity['kind'];
  /** Who asked for it. */
  readonly by: string;
  /** The kernel of a launch. */
  readonly fn?: LoadedFunction;
  /** What an allocation or a free is of. */
  readonly memory?: GraphMemory;
  /** What an update of a graph must leave as it is, in words, by the error that a change gives. */
  fixed?(): Partial<Record<UpdateError, string>>;
  /** For a picture of a graph. */
  describeSize(): string;
  /** What to queue, in order, to do it once. */
  tasks(caller: Caller): Task[];
}
