import type { Context } from '../context.ts';
import type { Origin } from '../ownership/holder.ts';
import type { ContextState } from './context-state.ts';

/**
 * Makes the public object for a context. `Context` imports every folder, and those folders return `Context` objects. So
 * context.ts sets `wrap` when it is loaded, which avoids an import cycle.
 */
export const facade = {} as { wrap(context: ContextState, origin: Origin): Context };
