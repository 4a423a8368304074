import { isPromise } from 'node:util/types';
import { cleanUp, invalid } from '@cu/base';
import type { ContextState } from './context-state.ts';
import { endLease, lease } from './lease.ts';
import { timelineOfScope } from './stack.ts';
import { thread } from './thread.ts';
import type { Timeline } from './timeline.ts';

/** Calls `fn` with a context, and perhaps a stream, current for it and all that it awaits. Holds both until it settles. */
export function runIn<T>(call: string, context: ContextState, stream: Timeline | undefined, fn: () => T): T {
  if (typeof fn !== 'function') throw invalid(call, 'a function', fn);
  const outer = timelineOfScope();
  const timeline = stream ?? (outer?.isOpen && outer.context.is(context) ? outer : undefined);
  if (!lease(context)) throw context.ended();
  if (timeline) thread.hasRunAStream = true;
  timeline?.share?.retain();
  const letGo = (): void => cleanUp([() => timeline?.share?.end(), () => endLease(context)]);

  const scope = { context, timeline };
  thread.capture?.enter(scope);
  let result: T;
  try {
    result = thread.scopes.run(scope, fn);
  } catch (error) {
    letGo();
    throw error;
  }
  if (isPromise(result)) return result.finally(letGo) as T;
  letGo();
  return result;
}
