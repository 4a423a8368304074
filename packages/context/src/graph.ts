import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { checkOptions, cleanUp, cudaError, hasCode } from '@cu/base';
import type { Backend, GraphExecHandle, GraphHandle } from '@cu/driver';
import type { ContextState } from './context-state.ts';
import { type Origin, shareOf } from './holder.ts';
import { checkNotCapturing } from './lane.ts';
import { withReclaim } from './out-of-memory.ts';
import { Owned } from './owned.ts';
import { type ContextOptions, chosenContext, type StreamOptions, timelineFor } from './placement.ts';
import { discard, type Recording, record } from './recording.ts';
import type { Row } from './row.ts';
import { Resource } from './share.ts';
import type { Stream } from './stream.ts';

/** The holder's share of a graph. Its row is the executable, which an update may replace. */
class GraphShare extends Resource {
  declare row: Row;
  recording: Recording;

  constructor(context: ContextState, recording: Recording) {
    super(instantiate(context, recording), context);
    this.recording = recording;
  }

  describe(): string {
    return 'The graph';
  }

  /** Makes later launches run `recording`. */
  update(recording: Recording): void {
    const { context } = this;
    const replaced = this.#updateInPlace(recording) ? undefined : this.row;
    if (replaced) this.row = instantiate(context, recording);
    const old = this.recording;
    this.recording = recording;
    cleanUp([() => replaced && context.within(() => context.disown(replaced)), () => discard(context, old)]);
  }

  /** Modules, and memory of other contexts, are still there. */
  override afterContextEnd(): void {
    this.recording.holdings.release();
  }

  protected override release(): void {
    cleanUp([() => super.release(), () => discard(this.context, this.recording)]);
  }

  #updateInPlace({ row }: Recording): boolean {
    try {
      this.context.within((cu) => cu.cuGraphExecUpdate(this.row.handle as GraphExecHandle, row.handle as GraphHandle));
      return true;
    } catch (error) {
      if (hasCode(error, 'CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE')) return false;
      throw error;
    }
  }
}

function instantiate(context: ContextState, { row }: Recording): Row {
  const make = (cu: Backend): Row =>
    context.own('graphExec', cu.cuGraphInstantiateWithFlags(row.handle as GraphHandle, 0));
  return withReclaim(context, () => context.withinSlow(make));
}

/**
 * GPU work that is recorded once and launched as a whole, any number of times. It keeps alive the memory, textures and
 * modules that its work uses. `T` is what the captured function returned.
 */
export class Graph<T = unknown> extends Owned<GraphShare> {
  #result: T;

  private constructor(share: GraphShare, result: T, origin: Origin) {
    super('Graph', share, origin);
    this.#result = result;
  }

  /**
   * Records the work that a synchronous `fn` gives the current stream, and runs none of it. That stream is a private one,
   * which `fn` is given. Another stream joins the capture by waiting for an event that was recorded in it.
   */
  static capture<T>(fn: (stream: Stream) => T, options?: ContextOptions): Graph<T> {
    const call = 'Graph.capture';
    checkOptions(call, options, ['context']);
    const context = chosenContext(call, options);
    const [recording, result] = record(call, context, fn);
    try {
      return new Graph(new GraphShare(context, recording), result, 'made');
    } catch (error) {
      discard(context, recording);
      throw error;
    }
  }

  /** What the function of `capture`, or of the last `update`, returned. Buffers in it are the caller's to dispose of. */
  get result(): T {
    return this.#result;
  }

  /** Enqueues all its work, which is ordered with the memory that it uses as that work would be by itself. */
  launch(options?: StreamOptions): void {
    const call = 'graph.launch';
    checkOptions(call, options, ['stream']);
    const graph = shareOf(this);
    const timeline = timelineFor(call, graph, options?.stream);
    checkNotCapturing(call, timeline, 'graphs do not nest', 'Call the function that it was captured from instead.');
    graph.recording.holdings.makeReadyOn(timeline);
    const exec = graph.row.handle as GraphExecHandle;
    withReclaim(graph.context, () => timeline.enqueue((cu, stream) => cu.cuGraphLaunch(exec, stream)));
    graph.recording.holdings.flows.afterLaunch(timeline);
  }

  /**
   * Captures `fn`, and makes that the work of later launches. If only arguments and sizes differ, the driver changes the
   * graph in place; otherwise it is built anew. Earlier launches are not affected, and if it throws nothing has changed.
   */
  update(fn: (stream: Stream) => T): void {
    const graph = shareOf(this);
    const [recording, result] = record('graph.update', graph.context, fn);
    try {
      // `fn` may have disposed of it.
      shareOf(this).update(recording);
    } finally {
      if (graph.recording === recording) this.#result = result;
      else discard(graph.context, recording);
    }
  }

  /** A picture of its nodes and edges, in Graphviz's DOT language. The driver words the labels. */
  toDot(): string {
    const { context, recording } = shareOf(this);
    // The driver writes only to a file.
    const folder = mkdtempSync(join(tmpdir(), 'cu-graph-'));
    try {
      const path = join(folder, 'graph.dot');
      context.within((cu) => cu.cuGraphDebugDotPrint(recording.row.handle as GraphHandle, path, 0));
      return readFileSync(path, 'utf8');
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }

  /** @internal */
  protected override tokenDetails(): never {
    throw cudaError(
      'CU_INVALID_ARGUMENT',
      'A Graph cannot be shared or transferred: the driver lets only one thread at a time use it.',
      'Share its buffers and modules, and capture it on the other thread.',
    );
  }
}
