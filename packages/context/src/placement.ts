// Which context and stream a call means.

import type { CudaError } from '@cu/base';
import { cudaError } from '@cu/base';
import type { Context } from './context.ts';
import type { ContextState } from './context-state.ts';
import { shareOfArgument } from './holder.ts';
import type { Resource } from './share.ts';
import { currentContext, currentTimelineIn, noContext } from './stack.ts';
import type { Stream } from './stream.ts';
import { thread } from './thread.ts';
import type { Timeline } from './timeline.ts';

/** Where to make something. */
export interface ContextOptions {
  /** The context to make it in, instead of the current one. */
  readonly context?: Context;
}

/** Where to enqueue work. */
export interface StreamOptions {
  /** The stream to use, instead of the current one. */
  readonly stream?: Stream;
}

/** The context that a call names, else the current one. */
export function chosenContext(call: string, options: ContextOptions | undefined): ContextState {
  if (options?.context !== undefined) return shareOfArgument(call, options.context, 'Context').context;
  const context = currentContext();
  if (!context) throw noContext(call);
  return context;
}

/** Where a stream's work goes: to its lane while it is part of a capture. */
export function inEffect(timeline: Timeline): Timeline {
  return thread.capture?.laneOf(timeline) ?? timeline;
}

/** The stream that a call names, or else the current one of the context that it names. */
export function namedTimeline(call: string, { context, stream }: ContextOptions & StreamOptions): Timeline | undefined {
  const named = context === undefined ? undefined : shareOfArgument(call, context, 'Context').context;
  if (stream === undefined) return named && currentTimelineIn(named);
  const timeline = inEffect(shareOfArgument(call, stream, 'Stream').timeline);
  if (named && !named.is(timeline.context))
    throw wrongStream(call, timeline, 'the context that it was given is', named);
  return timeline;
}

/** The stream on which to make something. */
export function chosenTimeline(call: string, options: (ContextOptions & StreamOptions) | undefined): Timeline {
  return (options && namedTimeline(call, options)) ?? currentTimelineIn(chosenContext(call, undefined));
}

/** The stream for work on something that exists, which must be in that thing's context. */
export function timelineFor(call: string, resource: Resource, stream: Stream | undefined): Timeline {
  if (stream === undefined) return currentTimelineIn(resource.context);
  const timeline = inEffect(shareOfArgument(call, stream, 'Stream').timeline);
  if (timeline.context.is(resource.context)) return timeline;
  throw wrongStream(call, timeline, `${resource.describe().replace('The', 'the')} belongs to`, resource.context);
}

/** The stream for a copy: one of either end's context if the call names it, and else the target's current one. */
export function timelineForCopy(call: string, to: Resource, from: Resource, stream: Stream | undefined): Timeline {
  checkSameBackend(call, from.context, to.context);
  const named = stream && shareOfArgument(call, stream, 'Stream');
  return timelineFor(call, named?.context.is(from.context) ? from : to, stream);
}

/** The error for a stream of the wrong context. */
export function wrongStream(call: string, timeline: Timeline, clause: string, context: ContextState): CudaError {
  return cudaError(
    'CU_WRONG_CONTEXT',
    `${call} cannot use this stream.`,
    `The stream belongs to ${timeline.context.describe()}; ${clause} ${context.describe()}.`,
    'Make a stream in that context: new Stream({ context }).',
  );
}

/** Throws unless both contexts are on one backend. */
export function checkSameBackend(call: string, one: ContextState, other: ContextState): void {
  if (one.machine === other.machine) return;
  throw cudaError(
    'CU_WRONG_BACKEND',
    `${call} cannot bring together ${one.describe()} and ${other.describe()}, which are on different backends.`,
    'Objects keep the backend that they were made with. Move data between backends through the host.',
  );
}
