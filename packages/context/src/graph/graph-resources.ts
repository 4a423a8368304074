import { cleanUp, cudaError } from '@cu/base';
import type { ContextState } from '../context/context-state.ts';
import type { Allocation } from '../memory/allocation.ts';
import { Span } from '../memory/span.ts';
import type { Share } from '../ownership/share.ts';
import { Access, areOrdered } from '../stream/access.ts';
import { notCapturable } from '../stream/capture.ts';
import type { StreamState } from '../stream/stream-state.ts';
import { RecordedFlows } from './recorded-flows.ts';

/** What a graph's work uses: it is kept alive, and each launch of the graph is ordered with it. */
export class GraphResources {
  readonly flows = new RecordedFlows();
  /** The names of its kernels, copies and library calls. */
  readonly names = new Set<string>();
  readonly #shares = new Set<Share>();
  /** For each kind of access, the hull of the bytes that are used of each allocation. */
  readonly #spans = {
    [Access.Launch]: new Map<Allocation, Span>(),
    [Access.Read]: new Map<Allocation, Span>(),
    [Access.Write]: new Map<Allocation, Span>(),
  };
  readonly #preparations = new Set<(stream: StreamState) => void>();
  #name: string | undefined;

  /** What the error of a kernel fault calls the graph. */
  get name(): string {
    this.#name ??= `a graph of [${[...this.names].join(', ')}]`;
    return this.#name;
  }

  /** Keeps something alive. */
  add(share: Share): void {
    if (this.#shares.has(share)) return;
    this.#shares.add(share);
    share.retain('graph');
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

  /** Has `prepare` called before each launch of the graph, with the stream that is launching it. */
  beforeEachLaunch(prepare: (stream: StreamState) => void): void {
    this.#preparations.add(prepare);
  }

  /** Orders a launch of the graph on `stream`, as each piece of its work would be ordered by itself. */
  makeReadyOn(stream: StreamState): void {
    for (const prepare of this.#preparations) prepare(stream);
    this.#order(stream, Access.Read);
    this.#order(stream, Access.Write);
    for (const span of this.#spans[Access.Launch].values()) {
      if (span.isReadyOn(stream)) continue;
      checkReachable(span.allocation, stream.context);
      span.makeReadyOn(stream);
    }
  }

  /** Lets go of everything. Each thing that has no other use is freed, after the launches so far. */
  release(): void {
    const steps = Array.from(this.#shares, (share) => () => share.release('graph'));
    this.#shares.clear();
    for (const spans of Object.values(this.#spans)) spans.clear();
    this.flows.clear();
    this.#preparations.clear();
    cleanUp(steps);
  }

  #order(stream: StreamState, access: Access): void {
    for (const { allocation, start, end } of this.#spans[access].values()) {
      if (allocation.context !== stream.context) checkReachable(allocation, stream.context);
      allocation.beforeKernel(stream, access, start, end);
    }
  }
}

/** Holding memory of another context does not keep that context from ending, nor access to it from being withdrawn. */
function checkReachable(allocation: Allocation, context: ContextState): void {
  const owner = allocation.context;
  if (!owner.isLive) throw owner.ended(`${allocation.describe()} that the graph uses`);
  if (allocation.isReachableFrom(context)) return;
  throw cudaError(
    'CU_WRONG_CONTEXT',
    `graph.launch cannot run in ${context.describe()}, which no longer has access to a buffer of ${owner.describe()}.`,
    'Call context.enablePeerAccess() again.',
  );
}
