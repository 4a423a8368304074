import { ContextFlag } from '@cu/driver';
import { refuse } from '../common/refusal.ts';
import type { Steps } from '../common/steps.ts';
import { whereabouts } from '../common/whereabouts.ts';
import { Context } from '../contexts/context.ts';
import type { Device } from '../contexts/device.ts';
import type { Call } from '../state/call.ts';
import { requireNoCaptureIn } from '../state/capture-rules.ts';
import type { Handlers } from './handlers.ts';
import { synchronize } from './streams.ts';

/** Puts a context on the caller's stack. The driver takes a destroyed one too. */
function push({ caller }: Call, context: Context): void {
  caller.stack.push(context.handle);
  context.stackCount++;
}

/** Takes the top off the caller's stack. */
function pop(call: Call): Context {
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
function freeIfUnused({ state }: Call, context: Context): void {
  if (!context.destroyedBy || context.stackCount > 0 || context.freed || context.isPrimary) return;
  context.freed = true;
  state.contexts.recycle(context.handle);
}

const knownFlags = 0xff;

function checkFlags(flags: number, allowed: number): void {
  const schedule = flags & ContextFlag.SCHED_MASK;
  if (schedule & (schedule - 1)) refuse('INVALID_VALUE', 'The flags name more than one way to schedule.');
  if (flags & ~allowed) refuse('INVALID_VALUE', 'The flags have a bit that this call does not take.');
}

function create({ state, caller }: Call, handle: number, device: Device, flags: number): Context {
  return new Context(handle, ++state.lastContextId, device, flags, caller.name, state.backlog);
}

function* destroy(call: Call, context: Context): Steps<void> {
  // It is closed before the wait, or other callers could keep that going for ever.
  context.destroyedBy = call.caller.name;
  yield* call.outlast(context.allWork());
  context.endAll(whereabouts(call.caller));
}

function* resetPrimary(call: Call, { primary }: Device): Steps<void> {
  primary.flags = 0;
  if (isActive(primary.context)) yield* destroy(call, primary.context);
}

function isActive(context: Context | undefined): context is Context {
  return context !== undefined && !context.destroyedBy;
}

/** Creating and destroying contexts, each thread's stack of them, and access between them. */
export const contextCalls = {
  cuCtxCreate(call, flags, ordinal) {
    const device = call.device(ordinal);
    checkFlags(flags, knownFlags);
    call.requireHealth();
    const context = call.state.contexts.add((handle) => create(call, handle, device, flags));
    push(call, context);
    return context.handle;
  },

  *cuCtxDestroy(call, handle) {
    if (handle === 0) refuse('INVALID_VALUE', 'The context is NULL.');
    const context = call.anyContext(handle);
    if (context.isPrimary) refuse('INVALID_CONTEXT', 'A primary context is released or reset, never destroyed.');
    if (context.destroyedBy) call.usable(context, 'It');
    yield* destroy(call, context);
    if (call.caller.stack.at(-1) === handle) pop(call);
    else freeIfUnused(call, context);
  },

  cuDevicePrimaryCtxRetain(call, ordinal) {
    const device = call.device(ordinal);
    call.requireHealth();
    const { primary } = device;
    const { contexts } = call.state;
    const make = (handle: number): Context => create(call, handle, device, primary.flags | ContextFlag.MAP_HOST);
    if (!primary.context) {
      primary.context = contexts.add(make);
    } else if (primary.context.destroyedBy) {
      const { handle } = primary.context;
      primary.context = contexts.set(handle, make(handle));
    }
    primary.holders++;
    return primary.context.handle;
  },

  *cuDevicePrimaryCtxRelease(call, ordinal) {
    const device = call.device(ordinal);
    const { primary } = device;
    if (primary.holders === 0) refuse('INVALID_CONTEXT', `Nobody holds the primary context of ${device}.`);
    if (--primary.holders === 0) yield* resetPrimary(call, device);
  },

  cuDevicePrimaryCtxReset: (call, ordinal) => resetPrimary(call, call.device(ordinal)),

  cuDevicePrimaryCtxSetFlags(call, ordinal, flags) {
    const { primary } = call.device(ordinal);
    checkFlags(flags, knownFlags & ~ContextFlag.MAP_HOST);
    primary.flags = flags;
    if (isActive(primary.context)) primary.context.flags = flags | ContextFlag.MAP_HOST;
  },

  cuDevicePrimaryCtxGetState(call, ordinal) {
    const { primary } = call.device(ordinal);
    return [primary.flags, isActive(primary.context)];
  },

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

  cuCtxGetDevice: (call) => call.top().device.ordinal,

  cuCtxGetFlags(call) {
    const { destroyedBy, flags } = call.top();
    return destroyedBy ? 0 : flags;
  },

  cuCtxGetId(call, handle) {
    const context = handle === 0 ? call.current() : call.anyContext(handle);
    if (context.destroyedBy) call.usable(context, 'It');
    return context.id;
  },

  cuCtxSynchronize(call) {
    const context = call.current();
    requireNoCaptureIn(call, context);
    return synchronize(call, context.allWork());
  },

  cuCtxEnablePeerAccess(call, handle, flags) {
    const context = call.current();
    const peer = call.anyContext(handle);
    if (flags !== 0) refuse('INVALID_VALUE', 'The flags must be 0.');
    call.usable(peer, 'The peer');
    if (peer.device === context.device) refuse('PEER_ACCESS_UNSUPPORTED', `Both contexts are on ${peer.device}.`);
    if (!context.device.canAccess(peer.device)) {
      refuse('PEER_ACCESS_UNSUPPORTED', `There is no peer access between ${context.device} and ${peer.device}.`);
    }
    if (context.peers.has(peer)) refuse('PEER_ACCESS_ALREADY_ENABLED');
    context.peers.add(peer);
  },

  cuCtxDisablePeerAccess(call, handle) {
    const context = call.current();
    const peer = call.usable(call.anyContext(handle), 'The peer');
    if (!context.peers.delete(peer)) refuse('PEER_ACCESS_NOT_ENABLED');
  },
} satisfies Partial<Handlers>;
