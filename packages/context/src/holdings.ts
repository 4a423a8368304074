import { cleanUp, cudaError } from '@cu/base';
import type { Allocation } from './allocation.ts';
import type { ContextState } from './context-state.ts';
import { notCapturable } from './lane.ts';
import { canAccess } from './peers.ts';
import { RecordedFlows } from './recorded-flows.ts';
import type { Share } from './share.ts';
import { Span } from './span.ts';
import type { Timeline } from './timeline.ts';
import { Access, areOrdered } from './usage.ts';

/** The variables of a module that the program has asked for. The list may grow after the capture. */
type Variables = readonly { readonly span: Span }[];

/** What a graph's work uses: it is kept alive, and each launch of the graph is ordered with it. */
export class Holdings {
  readonly flows = new RecordedFlows();
  readonly #shares = new Set<Share>();
  /** For each kind of access, the hull of the bytes that are used of each allocation. */
  readonly #spans = {
    [Access.Launch]: new Map<Allocation, Span>(),
    [Access.Read]: new Map<Allocation, Span>(),
    [Access.Write]: new Map<Allocation, Span>(),
  };
  readonly #variables = new Set<Variables>();
  readonly #preparations: ((timeline: Timeline) => void)[] = [];

  /** Keeps something alive. */
  add(share: Share): void {
    if (this.#shares.has(share)) return;
    this.#shares.add(share);
    share.retainForGraph();
  }

  /** Keeps memory alive, and orders launches with these bytes of it. */
  addBytes(allocation: Allocation, access: Access, start: number, end: number): void {
    const hull = this.#spans[access].get(allocation);
    if (hull && hull.start <= start && end <= hull.end) return;
    this.add(allocation);
    this.#spans[access].set(
      allocation,
      new Span(allocation, Math.min(start, hull?.start ?? start), Math.max(end, hull?.end ?? end)),
    );
  }

  /** Refuses work that would run now, if the program means it to come after work that has only been recorded. */
  checkIndependent(allocation: Allocation, access: Access, start: number, end: number): void {
    for (const recorded of [Access.Launch, Access.Read, Access.Write]) {
      const hull = this.#spans[recorded].get(allocation);
      if (!hull || hull.start >= end || start >= hull.end || !areOrdered(recorded, access)) continue;
      throw notCapturable(
        'A stream that has not joined',
        `its work would run now, before the recorded work that ${recorded === Access.Read ? 'reads' : 'may write'} the same memory`,
        'Have the stream join first, with stream.waitFor(event.record()), or give it this work after graph.launch().',
      );
    }
  }

  /** Keeps a module's code alive, and orders launches with its variables. */
  addCode(code: Share, variables: Variables): void {
    this.add(code);
    this.#variables.add(variables);
  }

  /** Has `prepare` called before each launch of the graph, with the stream that is launching it. */
  beforeEachLaunch(prepare: (timeline: Timeline) => void): void {
    this.#preparations.push(prepare);
  }

  /** Orders a launch of the graph on `timeline`, as each piece of its work would be ordered by itself. */
  makeReadyOn(timeline: Timeline): void {
    for (const prepare of this.#preparations) prepare(timeline);
    this.#order(timeline, Access.Read);
    this.#order(timeline, Access.Write);
    for (const span of this.#spans[Access.Launch].values()) {
      if (span.isReadyOn(timeline)) continue;
      checkReachable(span.allocation, timeline.context);
      span.makeReadyOn(timeline);
    }
    for (const variables of this.#variables) {
      for (const { span } of variables) if (!span.isReadyOn(timeline)) span.makeReadyOn(timeline);
    }
  }

  /** Lets go of everything. Each thing that has no other use is freed, after the launches so far. */
  release(): void {
    const steps = Array.from(this.#shares, (share) => () => share.endForGraph());
    this.#shares.clear();
    for (const spans of Object.values(this.#spans)) spans.clear();
    this.#variables.clear();
    this.flows.clear();
    this.#preparations.length = 0;
    cleanUp(steps);
  }

  #order(timeline: Timeline, access: Access): void {
    for (const { allocation, start, end } of this.#spans[access].values()) {
      if (allocation.context !== timeline.context) checkReachable(allocation, timeline.context);
      allocation.beforeKernel(timeline, access, start, end);
    }
  }
}

/** Holding memory of another context does not keep that context from ending, nor access to it from being withdrawn. */
function checkReachable(allocation: Allocation, context: ContextState): void {
  const owner = allocation.context;
  if (!owner.isLive) throw owner.ended(`${allocation.describe()} that the graph uses`);
  if (allocation.isPortable || canAccess(context, owner)) return;
  throw cudaError(
    'CU_WRONG_CONTEXT',
    `graph.launch cannot run in ${context.describe()}, which no longer has access to a buffer of ${owner.describe()}.`,
    'Call context.enablePeerAccess() again.',
  );
}
