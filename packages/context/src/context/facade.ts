import type { Context } from '../context.ts';
import type { Origin } from '../ownership/holder.ts';
import type { ContextState } from './context-state.ts';

/**
 * Makes the public object for a context. That class uses every folder, and every folder hands out its objects. So it is
 * above them all, and puts its constructor here when it is loaded.
 */
export const facade = {} as { wrap(context: ContextState, origin: Origin): Context };
