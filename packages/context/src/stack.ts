// Which context is current. The driver's stack is the truth, since foreign code works it too; `thread.pushes` only
// remembers which entries are ours. Async tasks have scopes instead, because a stack cannot follow an `await`.

import { type CudaError, cleanUp, cudaError, hasCode, warn } from '@cu/base';
import { type Backend, backend, type ContextHandle } from '@cu/driver';
import { internals } from '@cu/driver/internal';
import { contextOnTop } from './context-start.ts';
import { type ContextState, idOf } from './context-state.ts';
import { describeThread, inWorker, thread } from './thread.ts';
import type { Timeline } from './timeline.ts';

/** One call of `run`. */
export interface Scope {
  readonly context: ContextState;
  /** The stream that work goes to, unless that is the context's default one. A capture changes it. */
  timeline: Timeline | undefined;
}

/** One of our entries on the driver's stack. */
export interface Push {
  readonly context: ContextState;
  /** The `run` that pushed it. */
  readonly scope: Scope | undefined;
  /** Whether it is meant to stay until the thread ends. */
  readonly isPermanent: boolean;
}

/** Puts a context on top of this thread's stack. */
export function push(context: ContextState, { isPermanent = false } = {}): Push {
  dropEnded();
  context.whileOpen((cu) => cu.cuCtxPushCurrent(context.handle));
  const entry: Push = { context, scope: thread.scopes.getStore(), isPermanent };
  thread.pushes.push(entry);
  return entry;
}

/** Takes a context off the top of this thread's stack. */
export function pop(context: ContextState): void {
  dropEnded();
  if (!context.isLive) throw context.ended();
  const top = context.cu.cuCtxGetCurrent();
  if (top !== context.handle) {
    const ours = thread.pushes.findLast((entry) => entry.context.handle === top)?.context;
    const state = top === null ? 'is empty' : `has ${ours?.describe() ?? 'a context of foreign code'} on top`;
    throw cudaError(
      'CU_WRONG_CONTEXT',
      `Cannot pop ${context.describe()}: the stack of ${describeThread()} ${state}.`,
      'Pop contexts in the reverse order of their pushes, or use context.activate(fn), which pairs them.',
    );
  }
  context.cu.cuCtxPopCurrent();
  const index = thread.pushes.findLastIndex((entry) => entry.context.is(context));
  if (index >= 0) thread.pushes.splice(index, 1);
}

/** Takes one of our entries off the stack, wherever it is, and leaves the others in their order. */
export function takeOff(entry: Push): void {
  const index = thread.pushes.indexOf(entry);
  if (index < 0) return;
  thread.pushes.splice(index, 1);
  const { cu, handle } = entry.context;
  cleanUp([
    () => {
      const above: ContextHandle[] = [];
      while (cu.cuCtxGetCurrent() !== null) {
        const popped = cu.cuCtxPopCurrent();
        if (popped === handle) break;
        above.unshift(popped);
      }
      // The driver takes a destroyed context's handle, and then corrupts its heap.
      for (const other of above) if (idOf(cu, other) !== 'destroyed') cu.cuCtxPushCurrent(other);
    },
  ]);
}

/** Takes contexts that have ended, on this thread or another, off this thread's stack, with a warning for each. */
export function dropEnded(): void {
  for (let ended = findEnded(); ended; ended = findEnded()) {
    const { context } = ended;
    for (const entry of thread.pushes.filter((other) => other.context === context)) takeOff(entry);
    warn(
      'CU_DISPOSED_ON_STACK',
      `The ${context.describe()} ended while it was on the stack of ${describeThread()}, and has been taken off.`,
      'Pop a context before disposing of it, or use context.activate(fn) or context.run(fn) instead of push().',
    );
  }
}

function findEnded(): Push | undefined {
  return thread.pushes.find(({ context }) => !context.row.isLive);
}

/** The context on top of the driver's stack, whoever pushed it. */
export function topContext(cu: Backend): ContextState | undefined {
  dropEnded();
  try {
    const handle = cu.cuCtxGetCurrent();
    if (handle === null) return undefined;
    const ours = thread.pushes.at(-1)?.context;
    const isOurs = ours?.handle === handle && ours.machine === cu[internals].shared.machine && ours.isLive;
    return isOurs ? ours : contextOnTop(cu, handle);
  } catch (error) {
    if (hasCode(error, 'CUDA_ERROR_NOT_INITIALIZED', 'CUDA_ERROR_CONTEXT_IS_DESTROYED')) return undefined;
    throw error;
  }
}

/** Whether the last context that we pushed is this one. Foreign code may have changed the stack since. */
export function isPushed(context: ContextState): boolean {
  const { pushes } = thread;
  return pushes.length > 0 && pushes[pushes.length - 1]?.context === context;
}

function contextOfScope(scope: Scope): ContextState {
  if (thread.pushes.length === 0) return scope.context;
  dropEnded();
  return thread.pushes.findLast((entry) => entry.scope === scope)?.context ?? scope.context;
}

/** The context in which new things are made, if there is one. */
export function currentContext(): ContextState | undefined {
  const scope = thread.scopes.getStore();
  return scope ? contextOfScope(scope) : topContext(backend());
}

/** The stream of the innermost `stream.run`, unless another context has been made current since. It may have ended. */
export function timelineOfScope(): Timeline | undefined {
  const scope = thread.scopes.getStore();
  return scope?.timeline && contextOfScope(scope).is(scope.context) ? scope.timeline : undefined;
}

/** The stream that `stream.run` has made the default, if it has. */
export function scopedTimeline(): Timeline | undefined {
  const timeline = timelineOfScope();
  return timeline && checkOpen(timeline);
}

function checkOpen(timeline: Timeline): Timeline {
  if (timeline.isOpen) return timeline;
  throw cudaError(
    'CU_DISPOSED',
    'The current stream has been disposed: this task has outlived the stream.run(fn) that started it.',
    'Have fn await all that it starts, or give the work a stream of its own.',
  );
}

/** The stream that work in `context` goes to when the call names none. */
export function currentTimelineIn(context: ContextState): Timeline {
  const timeline = timelineOfScope();
  return timeline?.context.is(context) ? checkOpen(timeline) : context.defaultTimeline;
}

/** The error for a call that needs a context when there is none. */
export function noContext(call: string): CudaError {
  return cudaError(
    'CU_NO_CONTEXT',
    `${call} needs a context, and none is current on ${describeThread()}.`,
    "Call it inside context.run(fn), pass { context }, or import '@cu/context/autoinit'.",
    ...(inWorker
      ? ["A Worker does not inherit its parent's context: send it context.share(), and call Context.adopt(token) here."]
      : []),
  );
}
