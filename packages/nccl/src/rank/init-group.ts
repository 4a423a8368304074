// NCCL allows a thread to initialise several ranks of a communicator only between one ncclGroupStart and its ncclGroupEnd.

import { cleanUp } from '@cu/base';
import type { ContextState } from '@cu/context/internal';
import type { Nccl } from './library.ts';

/** One join's calls of `ncclCommInitRankConfig`. */
export interface Init {
  readonly nccl: Nccl;
  /** The context of any of its ranks. */
  readonly context: ContextState;
  run(): void;
}

interface InitGroup {
  readonly members: Promise<Init | undefined>[];
  readonly done: Promise<void>;
}

/** This thread's groups that have not yet called NCCL, by the ids of their communicators. */
const forming = new Map<string, InitGroup>();

/** Runs `init` once it is ready, in one group with the other joins of `id` that begin meanwhile on this thread. */
export async function initInGroup(id: string | undefined, init: Promise<Init>): Promise<void> {
  if (id === undefined) return runTogether([await init]);
  // A join that fails to get ready has its own error, and the others go on without it.
  const member = init.catch(() => undefined);
  let group = forming.get(id);
  if (group) {
    group.members.push(member);
  } else {
    const members = [member];
    group = { members, done: gather(id, members) };
    group.done.catch(() => {});
    forming.set(id, group);
  }
  await init;
  await group.done;
}

async function gather(id: string, members: readonly Promise<Init | undefined>[]): Promise<void> {
  const inits: Init[] = [];
  // The list may grow during the loop.
  for (const member of members) {
    const init = await member;
    if (init) inits.push(init);
  }
  forming.delete(id);
  runTogether(inits);
}

function runTogether(inits: readonly Init[]): void {
  const [first] = inits;
  first?.context.withinSlow(() => {
    first.nccl.ncclGroupStart();
    cleanUp([
      () => {
        for (const init of inits) init.run();
      },
      () => first.nccl.ncclGroupEnd(),
    ]);
  });
}
