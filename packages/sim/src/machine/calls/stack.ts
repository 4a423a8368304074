import { refuse } from '../common/refusal.ts';
import type { Context } from '../contexts/context.ts';
import type { Call } from '../state/call.ts';
import type { Handlers } from './handlers.ts';

/** Puts a context on the caller's stack. The driver takes a destroyed one too. */
export function push({ caller }: Call, context: Context): void {
  caller.stack.push(context.handle);
  context.stackCount++;
}

/** Takes the top off the caller's stack. */
export function pop(call: Call): Context {
  const context = call.top();
  call.caller.stack.pop();
  context.stackCount--;
  if (context.freed && call.state.settings.checks) {
    call.findings = call.state.backlog.findings.add(
      call.findings,
      'CU_SIM_USE_AFTER_FREE',
      `The stack held ${context}, which was pushed after it had been destroyed on ${context.destroyedBy}.\n` +
        'The driver may have freed such a context, and then corrupts its heap. Push only live contexts.',
    );
  }
  freeIfUnused(call, context);
  return context;
}

/** A destroyed context keeps its handle for as long as any stack holds it. */
export function freeIfUnused({ state }: Call, context: Context): void {
  if (!context.destroyedBy || context.stackCount > 0 || context.freed || context.isPrimary) return;
  context.freed = true;
  state.contexts.recycle(context.handle);
}

/** The caller's stack of contexts. */
export const stackCalls = {
  cuCtxPushCurrent(call, handle) {
    call.requireInit();
    if (handle === 0) refuse('INVALID_VALUE', 'The context is NULL.');
    push(call, call.anyContext(handle));
  },

  cuCtxPopCurrent: (call) => pop(call).handle,

  cuCtxSetCurrent(call, handle) {
    call.requireInit();
    const context = handle === 0 ? undefined : call.anyContext(handle);
    const top = call.caller.stack.at(-1);
    if (top === handle) return;
    if (top !== undefined) pop(call);
    if (context) push(call, context);
  },

  cuCtxGetCurrent(call) {
    call.requireInit();
    return call.caller.stack.at(-1) ?? null;
  },
} satisfies Partial<Handlers>;
