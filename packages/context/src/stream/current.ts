// Which context and stream a call means.

import { isMainThread } from 'node:worker_threads';
import { type CudaError, cudaError, describeThread, singleton } from '@cu/base';
import { backend } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import type { Resource } from '../context/resource.ts';
import { stack } from '../context/stack.ts';
import { topContext } from '../context/start.ts';
import type { Context } from '../context.ts';
import { shareOfArgument } from '../ownership/holder.ts';
import { type Capture, notCapturable, type StreamScope } from './capture.ts';
import { streamsOf } from './context-streams.ts';
import type { Stream } from './stream.ts';
import type { StreamState } from './stream-state.ts';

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

class Current {
  /** The thread's stack of contexts, and its tasks' scopes. */
  readonly stack = stack;
  /** Until a `run` has had a stream, no scope has one, and a launch need not look. */
  hasRunAStream = false;
  /** The capture whose function is running. */
  capture: Capture | undefined = undefined;

  /** The context in which new things are made, if there is one. */
  get context(): ContextState | undefined {
    const scope = stack.scopes.getStore();
    return scope ? stack.contextOf(scope) : topContext(backend());
  }

  /** The stream of the innermost `stream.run`, whatever has been pushed since. It may have been disposed. */
  get streamOfRun(): StreamState | undefined {
    return this.hasRunAStream ? (stack.scopes.getStore() as StreamScope | undefined)?.stream : undefined;
  }

  /** As `streamOfRun`, unless another context has been made current since. */
  get streamOfScope(): StreamState | undefined {
    const scope = this.hasRunAStream ? (stack.scopes.getStore() as StreamScope | undefined) : undefined;
    return scope?.stream && stack.contextOf(scope).is(scope.context) ? scope.stream : undefined;
  }

  /** The stream that `stream.run` has made the default, if it has. Throws if that has been disposed. */
  scopedStream(): StreamState | undefined {
    const stream = this.streamOfScope;
    return stream && checkOpen(stream);
  }

  /** The stream that work in `context` goes to when the call names none. */
  streamIn(context: ContextState): StreamState {
    const stream = this.streamOfScope;
    return stream?.context.is(context) ? checkOpen(stream) : streamsOf(context).default;
  }

  /** Where a stream's work goes: to its stand-in while it is part of a capture. */
  inEffect(stream: StreamState): StreamState {
    return this.capture?.standInFor(stream) ?? stream;
  }

  /** The context that a call names, else the current one. */
  chooseContext(call: string, options: ContextOptions | undefined): ContextState {
    const context =
      options?.context === undefined ? this.context : shareOfArgument(call, options.context, 'Context').context;
    if (!context) throw noContext(call);
    return context;
  }

  /** The stream that a call names, or else the current one of the context that it names. */
  namedStream(call: string, options: ContextOptions & StreamOptions): StreamState | undefined {
    const context = options.context === undefined ? undefined : this.chooseContext(call, options);
    if (options.stream === undefined) return context && this.streamIn(context);
    const stream = this.#stateOf(call, options.stream);
    if (context && !context.is(stream.context))
      throw wrongStream(call, stream, 'the context that it was given is', context);
    return stream;
  }

  /** The stream on which to make something. */
  chooseStream(call: string, options: (ContextOptions & StreamOptions) | undefined): StreamState {
    return (options && this.namedStream(call, options)) ?? this.streamIn(this.chooseContext(call, undefined));
  }

  /** The stream for work on something that exists, which must be in that thing's context. */
  streamFor(call: string, resource: Pick<Resource, 'context' | 'describe'>, named: Stream | undefined): StreamState {
    if (named === undefined) return this.streamIn(resource.context);
    const stream = this.#stateOf(call, named);
    if (stream.context.is(resource.context)) return stream;
    throw wrongStream(call, stream, `${resource.describe().replace('The', 'the')} belongs to`, resource.context);
  }

  /** The stream for a copy: one of either end's context if the call names it, and else the target's current one. */
  streamForCopy(call: string, to: Resource, from: Resource, named: Stream | undefined): StreamState {
    from.context.checkSameBackend(call, to.context);
    const isSources = named && shareOfArgument(call, named, 'Stream').context.is(from.context);
    return this.streamFor(call, isSources ? from : to, named);
  }

  /** Throws if this thread is capturing, on whichever stream. */
  checkNotCapturing(call: string, reason: string, remedy: string): void {
    if (this.capture) throw notCapturable(call, reason, remedy);
  }

  #stateOf(call: string, stream: Stream): StreamState {
    return this.inEffect(shareOfArgument(call, stream, 'Stream').stream);
  }
}

/** What is current on this thread. */
export const current = singleton('current', () => new Current());

/** The error for a stream of the wrong context. */
export function wrongStream(call: string, stream: StreamState, clause: string, context: ContextState): CudaError {
  return cudaError(
    'CU_WRONG_CONTEXT',
    `${call} cannot use this stream.`,
    `The stream belongs to ${stream.context.describe()}; ${clause} ${context.describe()}.`,
    'Make a stream in that context: new Stream({ context }).',
  );
}

function checkOpen(stream: StreamState): StreamState {
  if (stream.isOpen) return stream;
  throw cudaError(
    'CU_DISPOSED',
    'The current stream has been disposed: this task has outlived the stream.run(fn) that started it.',
    'Have fn await all that it starts, or give the work a stream of its own.',
  );
}

function noContext(call: string): CudaError {
  return cudaError(
    'CU_NO_CONTEXT',
    `${call} needs a context, and none is current on ${describeThread()}.`,
    "Call it inside context.run(fn), pass { context }, or import '@cu/context/autoinit'.",
    !isMainThread &&
      "A Worker does not inherit its parent's context: send it context.share(), and call Context.adopt(token) here.",
  );
}
