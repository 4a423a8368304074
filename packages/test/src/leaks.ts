// What a test left behind. The library knows the objects that this thread holds; the memory of other threads is in its
// ledger, and that of raw driver calls is known to a simulated machine only.

import { callSite, cleanUp, cudaError } from '@cu/base';
import { allContexts, ContextState, type LedgerEntry, type shareOf, thread } from '@cu/context/internal';
import type { Backend } from '@cu/driver';
import type { Simulator } from '@cu/sim';

type Share = ReturnType<typeof shareOf>;

interface Leak {
  readonly what: string;
  readonly site?: string | undefined;
}

const maxShown = 10;

/** Whether an entry stands for memory of the program's. */
const isProgramMemory = ({ kind }: LedgerEntry): boolean => kind.memory !== undefined && kind.memory !== 'staging';

/** Watches what a test makes, from its construction until `stop`. */
export class LeakCheck {
  readonly #cu: Backend;
  readonly #simulator: Simulator | undefined;
  /** A GPU is not fresh: the identities of the entries that it had already. */
  readonly #older: ReadonlySet<number>;
  readonly #sites = new Map<Share, string | undefined>();
  /** These count too, or the verdict would depend on when the collector ran. */
  readonly #collected = new Set<Share>();

  constructor(cu: Backend, simulator: Simulator | undefined) {
    this.#cu = cu;
    this.#simulator = simulator;
    this.#older = new Set(allContexts(cu).flatMap((context) => context.entries().map(({ identity }) => identity)));
    thread.watcher = {
      held: (share) => {
        // A module belongs to no context, and is meant to outlive tests. Wrapped memory is somebody else's.
        if (share.context && share.entry.kind.name !== 'wrapped memory') this.#sites.set(share, callSite());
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
    for (const context of ContextState.live()) context.askParts('clearCache');
    const kept = [...this.#sites.keys()].filter(
      (share) => share.context?.isLive && (this.#collected.has(share) || !share.hold?.ended),
    );
    const leaks = kept.map((share): Leak => ({ what: describe(share), site: this.#sites.get(share) }));

    // With those gone, and deferred releases done, any memory that remains is another leak.
    const inContexts = kept.filter((share) => share.entry !== share.context?.entry);
    cleanUp(inContexts.toReversed().map((share) => () => share.giveUp()));
    const contexts = allContexts(this.#cu);
    for (const context of contexts) if (context.isLive) context.borrowed.synchronize();
    const remains = this.#simulator ? allocatedOn(this.#simulator, contexts) : this.#inLedger(contexts);

    const all = [...leaks, ...remains];
    if (all.length > 0) throw leakError(all);
  }

  #inLedger(contexts: readonly ContextState[]): Leak[] {
    return contexts
      .flatMap((context) => context.entries())
      .filter(
        (entry) =>
          isProgramMemory(entry) && entry.byteLength > 0 && !entry.isCached && !this.#older.has(entry.identity),
      )
      .map(({ kind, byteLength }) => ({
        what: `${byteLength} bytes of ${kind.memory} memory, held by a token or another thread`,
      }));
  }
}

function describe({ hold, entry }: Share): string {
  const type = hold?.type ?? entry.kind.name;
  return isProgramMemory(entry) ? `${type} of ${entry.byteLength} bytes` : type;
}

function allocatedOn(simulator: Simulator, contexts: readonly ContextState[]): Leak[] {
  const entries = contexts.flatMap((context) => context.entries());
  const staging = new Set(entries.flatMap(({ kind, handle }) => (kind.memory === 'staging' ? [handle] : [])));
  const cached = new Set(entries.flatMap(({ isCached, handle }) => (isCached ? [handle] : [])));
  return simulator
    .allocations()
    .filter(({ address }) => !cached.has(address))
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
    lines.length > maxShown && '- and more',
    'Dispose of each, as `using` does, or give the test the option `leakCheck: false`.',
    leaks.some(({ what }) => what.startsWith('NDArray')) && scopeRemedy,
  );
}
