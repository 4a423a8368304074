import type { Settings } from '../options/settings.ts';
import { arrayCalls } from './calls/arrays.ts';
import { boxCopyCalls } from './calls/box-copies.ts';
import { captureCalls } from './calls/captures.ts';
import { contextCalls } from './calls/contexts.ts';
import { copyCalls } from './calls/copies.ts';
import { deviceCalls } from './calls/devices.ts';
import { eventCalls } from './calls/events.ts';
import { fillCalls } from './calls/fills.ts';
import { graphCalls } from './calls/graphs.ts';
import type { CallName, Handlers, NcclHandlers } from './calls/handlers.ts';
import { hostMemoryCalls } from './calls/host-memory.ts';
import { ipcCalls } from './calls/ipc.ts';
import { launchCalls } from './calls/launch.ts';
import { memoryCalls } from './calls/memory.ts';
import { moduleCalls } from './calls/modules.ts';
import { ncclCalls } from './calls/nccl.ts';
import { poolCalls } from './calls/pools.ts';
import { settingCalls } from './calls/settings.ts';
import { streamCalls } from './calls/streams.ts';
import { tensorMapCalls } from './calls/tensor-maps.ts';
import { textureCalls } from './calls/textures.ts';
import type { Refusal } from './common/refusal.ts';
import type { Steps } from './common/steps.ts';
import { whereabouts } from './common/whereabouts.ts';
import type { Caller } from './contexts/context.ts';
import { type ControlName, controls } from './controls.ts';
import { Conflict } from './graphs/capture.ts';
import { Call } from './state/call.ts';
import { requireUnsafeAllowed, unsafeCalls } from './state/capture-rules.ts';
import { State } from './state/state.ts';

const handlers: Handlers & NcclHandlers = {
  ...deviceCalls,
  ...contextCalls,
  ...memoryCalls,
  ...poolCalls,
  ...hostMemoryCalls,
  ...ipcCalls,
  ...settingCalls,
  ...copyCalls,
  ...fillCalls,
  ...boxCopyCalls,
  ...arrayCalls,
  ...textureCalls,
  ...tensorMapCalls,
  ...streamCalls,
  ...eventCalls,
  ...moduleCalls,
  ...launchCalls,
  ...captureCalls,
  ...graphCalls,
  ...ncclCalls,
};

/** A simulated computer with its driver. It knows nothing of threads, clocks or how calls reach it. */
export class Machine {
  readonly #state: State;

  constructor(settings: Settings) {
    this.#state = new State(settings);
  }

  /** Throws if a test has asked for this call of the program's to fail. */
  intercept(name: CallName): void {
    this.#state.injections.intercept(name);
  }

  control(name: ControlName, args: readonly unknown[]): unknown {
    return Reflect.apply(controls[name], undefined, [this.#state, ...args]);
  }

  /** Makes one call of the driver or of NCCL. */
  *call(caller: Caller, name: CallName, args: readonly unknown[]): Steps<unknown> {
    const { backlog, scheduler } = this.#state;
    const call = new Call(this.#state, caller);
    let result: unknown;
    try {
      if (unsafeCalls.has(name)) requireUnsafeAllowed(call);
      const outcome = (handlers[name] as (call: Call, ...args: readonly unknown[]) => unknown)(call, ...args);
      result = isSteps(outcome) ? yield* outcome : outcome;
    } catch (thrown) {
      // What a kernel printed before it went wrong is how it is debugged.
      this.#state.pendingOutput.flush();
      for (const capture of thrown instanceof Conflict ? thrown.captures : []) {
        capture.invalidatedBy ??= `${name}, which failed on ${whereabouts(caller)}`;
      }
      throw thrown;
    }
    if (call.queued && backlog.isFull) yield scheduler.waitForRoom(call.queued);
    const refusal = call.findings.length > 0 && backlog.findings.tell(call.findings);
    if (!refusal) return result;
    this.#state.pendingOutput.flush();
    throw refusal;
  }

  /** Runs what is still queued, within a bound, and returns what went wrong without anybody being told. */
  finish(): Refusal | undefined {
    const { backlog, scheduler, settings, faultTold } = this.#state;
    scheduler.finish();
    this.#state.pendingOutput.flush();
    this.#state.faultTold = backlog.fault !== undefined;
    const findings = backlog.findings.tellRest();
    // A program that has seen a fault has no way left to learn of findings.
    if (faultTold) return undefined;
    return findings ?? (settings.checks ? backlog.fault : undefined);
  }
}

function isSteps(outcome: unknown): outcome is Steps<unknown> {
  return typeof outcome === 'object' && outcome !== null && 'next' in outcome;
}
