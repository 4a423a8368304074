import { getOrInsert } from '../../util/collections.ts';
import { Refusal } from '../common/refusal.ts';
import type { Steps } from '../common/steps.ts';
import type { Stream } from '../contexts/context.ts';
import type { Call } from '../state/call.ts';
import { collectiveWork } from './collective-work.ts';
import type { Background, Communicator } from './communicator.ts';
import type { Request } from './request.ts';

/** The calls between a thread's `ncclGroupStart` and `ncclGroupEnd`. A call outside one is a group by itself. */
export class CallGroup {
  depth = 0;
  /** The first of its calls that was refused, which drops the others. */
  refusal: Refusal | undefined;
  readonly joining = new Set<Communicator>();
  readonly #requests = new Map<Stream, Request[]>();

  add(stream: Stream, request: Request): void {
    getOrInsert(this.#requests, stream, () => []).push(request);
  }

  /**
   * Carries out its calls. NCCL does that on a thread of its own for a non-blocking communicator, so here it happens as
   * late as it may: at the poll that reports it.
   */
  *end(call: Call): Steps<void> {
    if (this.refusal) throw new Refusal(this.refusal.code, `A call in the group failed.\n${this.refusal.detail ?? ''}`);
    const comms = new Set([...this.#requests.values()].flat().map(({ comm }) => comm));
    if ([...comms].every(({ isBlocking }) => isBlocking)) {
      this.#launch(call);
    } else {
      const launch = afterOnePoll((poll) => {
        this.#launch(poll);
        // A poll never waits for room in the queues.
        poll.queued = undefined;
        return true;
      });
      for (const comm of comms) comm.background = launch;
    }
    for (const comm of this.joining) if (comm.isBlocking) yield* awaitJoin(call, comm);
  }

  #launch(call: Call): void {
    for (const [stream, requests] of this.#requests) {
      this.#requests.delete(stream);
      const live = requests.filter(({ comm }) => !comm.end);
      call.usable(stream.context, "The stream's context");
      if (live.length > 0) call.submit(stream, collectiveWork(call.state, live));
    }
  }
}

/** Background work that the first poll always finds in progress, so that a program which does not wait sees that. */
export function afterOnePoll(work: Background): Background {
  let pollCount = 0;
  return (poll) => pollCount++ > 0 && work(poll);
}

function* awaitJoin({ state }: Call, comm: Communicator): Steps<void> {
  const { clique } = comm;
  const advance = (holdsThread: boolean): boolean => {
    if (clique.isSettled()) return true;
    if (!holdsThread || !state.scheduler.hasOneThread) return false;
    throw new Refusal(
      'CU_SIM_COLLECTIVE_DEADLOCK',
      `${clique.members.size} of ${clique.size} ranks have joined, and the program's only thread waits for the rest.\n` +
        'Join them in one group, or from Workers. The simulator does not reach other processes.',
    );
  };
  yield { kind: 'wait', isIdle: true, advance };
  comm.background = undefined;
  if (clique.failure) throw clique.failure;
}
