import { describeThread, hasEnded } from '@cu/base';
import type { CallName } from '../machine/calls/handlers.ts';
import { Refusal } from '../machine/common/refusal.ts';
import type { Steps } from '../machine/common/steps.ts';
import type { Caller } from '../machine/contexts/context.ts';
import { Machine } from '../machine/machine.ts';
import { getOrInsert } from '../util/collections.ts';
import type { Command, Handshake } from './wire.ts';

interface Hosted {
  readonly machine: Machine;
  /** By thread rather than by connection, so that two copies of the packages on one thread have one stack. */
  readonly callers: Map<number, Caller & { site?: string }>;
}

const disposed = new Refusal('CU_SIM_ENDED', 'The simulated machine was disposed of. Make a new one with simulator().');

function callerOn({ threadId, task }: Handshake): Caller {
  return { name: describeThread(threadId), stack: [], hasEnded: () => hasEnded(task) };
}

/** The machines of one service. */
export class Machines {
  readonly #open = new Map<number, Hosted>();
  readonly #disposed = new Set<number>();

  /** Carries out a command, and returns its result. */
  obey(command: Command): unknown {
    if (command.verb === 'control')
      return this.requireOpen(command.machine).machine.control(command.name, command.args);
    if (command.verb === 'finish') return [...this.#open.values()].flatMap(({ machine }) => machine.finish() ?? []);
    const hosted = this.#open.get(command.machine);
    if (command.verb === 'dispose') {
      this.#open.delete(command.machine);
      this.#disposed.add(command.machine);
      const untold = hosted?.machine.finish();
      return untold ? [untold] : [];
    }
    if (!hosted && !this.#disposed.has(command.machine)) {
      this.#open.set(command.machine, { machine: new Machine(command.settings), callers: new Map() });
    }
    return undefined;
  }

  requireOpen(number: number): Hosted {
    const hosted = this.#open.get(number);
    if (!hosted) throw disposed;
    return hosted;
  }

  /** A thread's call. Given a `context`, it comes from a caller of its own, that has only this on its stack. */
  *call(
    number: number,
    thread: Handshake,
    context: number | undefined,
    name: CallName,
    args: unknown[],
    site: string | undefined,
  ): Steps<unknown> {
    const { machine, callers } = this.requireOpen(number);
    machine.intercept(name);
    if (context !== undefined) {
      const caller = { ...callerOn(thread), site };
      yield* machine.call(caller, 'cuCtxSetCurrent', [context]);
      try {
        return yield* machine.call(caller, name, args);
      } finally {
        yield* machine.call(caller, 'cuCtxSetCurrent', [0]);
      }
    }
    const caller = getOrInsert(callers, thread.threadId, () => callerOn(thread));
    caller.site = site;
    return yield* machine.call(caller, name, args);
  }
}
