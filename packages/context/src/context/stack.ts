// The driver's stack of contexts is the truth, since foreign code works it too. This only remembers which of its items are
// ours. Async tasks have scopes instead, because a stack cannot follow an `await`.

import { AsyncLocalStorage } from 'node:async_hooks';
import { cleanUp, cudaError, describeThread, singleton, warn } from '@cu/base';
import type { ContextHandle } from '@cu/driver';
import { type ContextState, idOf } from './context-state.ts';

/** One call of `run`. */
export interface Scope {
  readonly context: ContextState;
}

/** One of our items on the driver's stack. */
export interface Push {
  readonly context: ContextState;
  /** The `run` that pushed it. */
  readonly scope: Scope | undefined;
  /** Whether it is meant to stay until the thread ends. */
  readonly isPermanent: boolean;
}

class ContextStack {
  /** The innermost `run` of each async task. */
  readonly scopes = new AsyncLocalStorage<Scope>();
  /** What this thread has pushed and not popped, on all backends, oldest first. */
  readonly pushes: Push[] = [];

  push(context: ContextState, { isPermanent = false } = {}): Push {
    this.dropEnded();
    context.whileOpen((cu) => cu.cuCtxPushCurrent(context.handle));
    const push: Push = { context, scope: this.scopes.getStore(), isPermanent };
    this.pushes.push(push);
    return push;
  }

  /** Takes a context off the top. */
  pop(context: ContextState): void {
    this.dropEnded();
    if (!context.isLive) throw context.ended();
    const top = context.cu.cuCtxGetCurrent();
    if (top !== context.handle) {
      const ours = this.pushes.findLast((push) => push.context.handle === top)?.context;
      const state = top === null ? 'is empty' : `has ${ours?.describe() ?? 'a context of foreign code'} on top`;
      throw cudaError(
        'CU_WRONG_CONTEXT',
        `Cannot pop ${context.describe()}: the stack of ${describeThread()} ${state}.`,
        'Pop contexts in the reverse order of their pushes, or use context.activate(fn), which pairs them.',
      );
    }
    context.cu.cuCtxPopCurrent();
    const index = this.pushes.findLastIndex((push) => push.context.is(context));
    if (index >= 0) this.pushes.splice(index, 1);
  }

  /** Takes one of our items off, wherever it is, and leaves the others in their order. */
  takeOff(push: Push): void {
    const index = this.pushes.indexOf(push);
    if (index < 0) return;
    this.pushes.splice(index, 1);
    const { cu, handle } = push.context;
    cleanUp([
      () => {
        const above: ContextHandle[] = [];
        while (cu.cuCtxGetCurrent() !== null) {
          const popped = cu.cuCtxPopCurrent();
          if (popped === handle) break;
          above.unshift(popped);
        }
        // The driver accepts a destroyed context's handle, and then corrupts its heap.
        for (const other of above) if (idOf(cu, other) !== 'destroyed') cu.cuCtxPushCurrent(other);
      },
    ]);
  }

  /** Takes off the contexts that have ended, on this thread or another, with a warning for each. */
  dropEnded(): void {
    for (let context = this.#findEnded(); context; context = this.#findEnded()) {
      for (const push of this.pushes.filter((other) => other.context === context)) this.takeOff(push);
      warn(
        'CU_DISPOSED_ON_STACK',
        `The ${context.describe()} ended while it was on the stack of ${describeThread()}, and has been taken off.`,
        'Pop a context before disposing of it, or use context.activate(fn) or context.run(fn) instead of push().',
      );
    }
  }

  /** Whether the last context that we pushed is this one. Foreign code may have changed the stack since. */
  isPushed(context: ContextState): boolean {
    const { pushes } = this;
    return pushes.length > 0 && pushes[pushes.length - 1]?.context === context;
  }

  /** The context of a `run`, or the last one that has been pushed inside it. */
  contextOf(scope: Scope): ContextState {
    if (this.pushes.length === 0) return scope.context;
    this.dropEnded();
    return this.pushes.findLast((push) => push.scope === scope)?.context ?? scope.context;
  }

  #findEnded(): ContextState | undefined {
    return this.pushes.find(({ context }) => !context.entry.isLive)?.context;
  }
}

/** This thread's stack of contexts. */
export const stack = singleton('stack', () => new ContextStack());
