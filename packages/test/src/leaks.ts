// What a test left behind. The library knows the objects that this thread holds; the memory of other threads is in its
// ledger, and that of raw driver calls is known to a simulated machine only.

import { cleanUp, cudaError } from '@cu/base';
import { allContexts, borrow, type ContextState, type Row, type Share, thread } from '@cu/context/internal';
import type { Backend } from '@cu/driver';
import type { LiveAllocation, Simulator } from '@cu/sim';
import { callSite } from '@cu/sim/internal';

interface Leak {
  readonly what: string;
  readonly site?: string | undefined;
}

const maxShown = 10;

/** The rows that stand for the program's memory, and what the simulator calls it. */
const memoryKinds = {
  poolMemory: 'device',
  plainMemory: 'device',
  pinnedMemory: 'pinned',
  managedMemory: 'managed',
  array: 'array',
} as const satisfies Partial<Record<Row['kind'], LiveAllocation['kind']>>;

/** Watches what a test makes, from its construction until `stop`. */
export class LeakCheck {
  readonly #cu: Backend;
  readonly #simulator: Simulator | undefined;
  /** A GPU is not fresh: the identities of the rows that it had already. */
  readonly #older: ReadonlySet<number>;
  readonly #sites = new Map<Share, string | undefined>();
  /** These count too, or the verdict would depend on when the collector ran. */
  readonly #collected = new Set<Share>();

  constructor(cu: Backend, simulator: Simulator | undefined) {
    this.#cu = cu;
    this.#simulator = simulator;
    this.#older = new Set(allContexts(cu).flatMap((context) => context.rows().map(({ identity }) => identity)));
    thread.watcher = {
      held: (share) => {
        // A module belongs to no context, and is meant to outlive tests. Wrapped memory is somebody else's.
        if (share.context && share.row.kind !== 'wrappedMemory') this.#sites.set(share, callSite());
      },
      reclaimed: (share) => void this.#collected.add(share),
    };
  }

  /** Leaves out something that is the fixture's own. */
  excuse(share: Share): void {
    this.#sites.delete(share);
  }

  stop(): void {
    thread.watcher = undefined;
  }

  /** Throws `CU_TEST_LEAK` if anything is left. */
  verify(): void {
    for (const context of thread.contexts) context.spares.clear();
    const kept = [...this.#sites.keys()].filter(
      (share) => share.context?.isLive && (this.#collected.has(share) || !share.hold?.ended),
    );
    const leaks = kept.map((share): Leak => ({ what: describe(share), site: this.#sites.get(share) }));

    // With those gone, and what is retired given back, any memory that remains is another leak.
    const inContexts = kept.filter((share) => share.row !== share.context?.row);
    cleanUp(inContexts.toReversed().map((share) => () => share.giveUp()));
    const contexts = allContexts(this.#cu);
    for (const context of contexts) if (context.isLive) borrow(context).synchronize();
    const remains = this.#simulator ? allocatedOn(this.#simulator, contexts) : this.#inLedger(contexts);

    const all = [...leaks, ...remains];
    if (all.length > 0) throw leakError(all);
  }

  #inLedger(contexts: readonly ContextState[]): Leak[] {
    const kinds = Object.keys(memoryKinds) as (keyof typeof memoryKinds)[];
    return kinds.flatMap((kind) =>
      contexts
        .flatMap((context) => context.rows(kind))
        .filter(({ identity, size, isSpare }) => size > 0 && !isSpare && !this.#older.has(identity))
        .map(({ size }) => ({
          what: `${size} bytes of ${memoryKinds[kind]} memory, held by a token or another thread`,
        })),
    );
  }
}

function describe({ hold, row }: Share): string {
  const type = hold?.type ?? row.kind;
  return row.kind in memoryKinds ? `${type} of ${row.size} bytes` : type;
}

function allocatedOn(simulator: Simulator, contexts: readonly ContextState[]): Leak[] {
  const staging = new Set(contexts.flatMap((context) => context.rows('stagingMemory').map(({ handle }) => handle)));
  const spares = new Set(
    contexts.flatMap((context) => context.rows().flatMap(({ handle, isSpare }) => (isSpare ? [handle] : []))),
  );
  return simulator
    .allocations()
    .filter(({ address }) => !spares.has(address))
    .filter(({ kind, address }) => kind !== 'variable' && !(kind === 'pinned' && staging.has(address)))
    .map(({ kind, byteLength, site }) => ({ what: `${byteLength} bytes of ${kind} memory`, site }));
}

const scopeRemedy =
  'Each operation makes an array. `cu.scope(fn)` disposes of all that `fn` makes, and it may be async.';

function leakError(leaks: readonly Leak[]): Error {
  const counts = new Map<string, number>();
  for (const { what, site } of leaks) {
    const line = site ? `${what}, made at ${site}` : what;
    counts.set(line, (counts.get(line) ?? 0) + 1);
  }
  const lines = Array.from(counts, ([line, count]) => `- ${line}${count > 1 ? ` (${count} times)` : ''}`);
  return cudaError(
    'CU_TEST_LEAK',
    `The test left ${leaks.length === 1 ? '1 thing' : `${leaks.length} things`} behind:`,
    ...lines.slice(0, maxShown),
    ...(lines.length > maxShown ? ['- and more'] : []),
    'Dispose of each, as `using` does, or give the test the option `leakCheck: false`.',
    ...(leaks.some(({ what }) => what.startsWith('NDArray')) ? [scopeRemedy] : []),
  );
}
