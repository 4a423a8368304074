// Graph capture, as streams see it. graph/ implements it. Other code asks its stream, and need not know of captures.

import { type CudaError, cudaError } from '@cu/base';
import type { DevicePointer } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import type { Scope } from '../context/stack.ts';
import type { Share } from '../ownership/share.ts';
import type { Access, DataFlow, TrackedMemory } from './access.ts';
import type { DescribeBadValue } from './device-check.ts';
import type { HazardTracker } from './hazard-tracker.ts';
import type { Marker } from './marker.ts';
import type { StreamState } from './stream-state.ts';

/** One call of `run`, with its stream. */
export interface StreamScope extends Scope {
  /** The stream that work goes to, unless that is the context's default one. A capture changes it. */
  stream: StreamState | undefined;
}

/** A capture that is under way. */
export interface Capture {
  readonly context: ContextState;
  /** A real stream, for what has to be done now rather than recorded. */
  readonly outside: StreamState;
  /** The order of the recorded work on memory, and the reuse of its temporaries. */
  readonly memory: {
    allocate(stream: StreamState, byteLength: number, isBlank: boolean): TrackedMemory;
    use(memory: TrackedMemory, access: Access, start: number, end: number): HazardTracker;
    hazardsOf(memory: TrackedMemory): HazardTracker;
    offer(memory: TrackedMemory): void;
  };
  /** What the graph keeps, and does at each launch. */
  readonly resources: {
    readonly names: Set<string>;
    add(share: Share): void;
    beforeEachLaunch(prepare: (stream: StreamState) => void): void;
    checkIndependent(memory: TrackedMemory, access: Access, start: number, end: number): void;
    readonly flows: { add(flow: DataFlow, slot: number | undefined): void };
  };
  /** Where a kernel that is about to be recorded reports a bad value. */
  takeSlot(describe: DescribeBadValue): { readonly slot: number; readonly pointer: DevicePointer };
  /** The stream that records for one that has joined. */
  standInFor(stream: StreamState): StreamState | undefined;
  /** Has a stream join, with its work after `point`. `onChange` is called now, and when the capture ends. */
  fork(stream: StreamState, point: Marker, onChange: () => void): void;
  /** Follows a `run` that begins inside the capture, since the tasks that it starts may outlast that. */
  enter(scope: StreamScope): void;
}

/** The error for a call that a graph cannot record. */
export function notCapturable(call: string, reason: string, remedy: string): CudaError {
  return cudaError('CU_NOT_CAPTURABLE', `${call} cannot be used inside Graph.capture: ${reason}.`, remedy);
}

/** The error for a call that would have the host wait for recorded work. */
export function cannotWait(call: string): CudaError {
  return notCapturable(
    call,
    'it waits for work, which a capture records and does not run',
    'Call it after graph.launch().',
  );
}
