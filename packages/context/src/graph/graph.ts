import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { checkOptions, cleanUp, cudaError, hasCode } from '@cu/base';
import type { Backend, GraphExecHandle, GraphHandle } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import { withReclaim } from '../context/out-of-memory.ts';
import { Owned, Resource } from '../context/resource.ts';
import { type Origin, shareOf } from '../ownership/holder.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import { type ContextOptions, current, type StreamOptions } from '../stream/current.ts';
import { nameByContents, profiling } from '../stream/profiling.ts';
import type { Stream } from '../stream/stream.ts';
import { graphKinds } from './kinds.ts';
import { discard, type Recording, record } from './recording.ts';

/** The holder's share of a graph. Its entry is the executable, which an update may replace. */
class GraphShare extends Resource {
  declare entry: LedgerEntry;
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
    const replaced = this.#updateInPlace(recording) ? undefined : this.entry;
    if (replaced) {
      const entry = instantiate(context, recording);
      this.count(-1);
      this.entry = entry;
      this.count(1);
    }
    const old = this.recording;
    this.recording = recording;
    cleanUp([() => replaced && context.enterAndDisown(replaced), () => discard(context, old)]);
  }

  /** Modules, and memory of other contexts, are still there. */
  override afterContextEnd(): void {
    this.recording.resources.release();
  }

  protected override free(): void {
    cleanUp([() => super.free(), () => discard(this.context, this.recording)]);
  }

  #updateInPlace({ entry }: Recording): boolean {
    try {
      this.context.within((cu) =>
        cu.cuGraphExecUpdate(this.entry.handle as GraphExecHandle, entry.handle as GraphHandle),
      );
      return true;
    } catch (error) {
      if (hasCode(error, 'CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE')) return false;
      throw error;
    }
  }
}

function instantiate(context: ContextState, { entry }: Recording): LedgerEntry {
  const make = (cu: Backend): LedgerEntry =>
    context.own(graphKinds.executable, cu.cuGraphInstantiateWithFlags(entry.handle as GraphHandle, 0));
  return withReclaim(context, () => context.withinSlow(make));
}

/**
 * GPU work that is recorded once and launched as a whole, any number of times. It keeps alive the memory, textures and
 * modules that its work uses. `T` is what the captured function returned.
 *
 * **Forks and joins**
 *
 * A stream joins a capture by waiting for an event that was recorded in it, and its work then forms a branch. Branches
 * can run side by side. Those that are still open at the end of `fn` are joined there.
 *
 * - Branches are ordered as non-blocking streams are: by events, and around fills and copies. A stream's priority is
 *   not recorded.
 * - A stream that has not joined, or one of another context, runs its work at once, as usual. So does work that names
 *   no stream while `run` or a push has made another context current. If such work depends on recorded work, for
 *   example by reading what the capture writes, it throws `CU_NOT_CAPTURABLE`.
 * - An event that is recorded in a capture only orders branches. Until it is recorded again, waiting for it or timing
 *   it throws `CUDA_ERROR_CAPTURED_EVENT`.
 *
 * **Memory**
 *
 * A graph keeps alive the buffers, pinned memory, textures and modules that its work uses, even if they are disposed of
 * or dropped. It does not know of memory that is reached through `.pointer`. Its launch is ordered with other streams
 * as each piece of its work would be by itself.
 *
 * | inside a capture | what each launch does |
 * |---|---|
 * | `launch`, `fill`, `copyTo` | The same work. A cooperative launch needs a driver for CUDA 12.4. |
 * | `write(pinned)`, `data({ into: pinned })` | Copies from or to the pinned memory as it is then. Do not await or return these: their promises only say that the copy was recorded. |
 * | `from(array)`, `write(array)` of an ordinary array | Copies what the array held at the capture. The graph keeps that snapshot on the device. |
 * | `alloc`, `cu.empty` | Nothing. The memory is taken from the pool at the capture, and keeps what was last written to it. |
 * | `zeros`, an operation's result | Writes the same memory anew. |
 * | `dispose()` | Nothing. A later result or `zeros` of the same size may reuse the memory, if its branch already comes after the work on that memory. |
 *
 * A buffer that is made inside and not disposed of is an ordinary buffer, and outlives the graph until you dispose of
 * it. It can be the graph's input as well as its output.
 *
 * `alloc` and `cu.empty` normally get memory of their own, so in a long loop allocate temporaries once. They reuse a
 * disposed temporary only when a sixteenth of the device lies unused in the capture, or the device is full. A buffer
 * that has done so cannot outlive the capture, which then throws `CU_NOT_CAPTURABLE`.
 *
 * **What cannot be captured**
 *
 * These throw `CU_NOT_CAPTURABLE`, or reject with it, and leave the capture as it was:
 *
 * | call | instead |
 * |---|---|
 * | `synchronize`, `done`, `isDone` and `elapsedMs` of the capture's context, streams and events; `context.destroy` | Call them after `graph.launch()` |
 * | `dataSync`, `writeSync`, `data` into ordinary memory, `kernel.call`, `kernel.callSync` | Record a pinned copy, or read afterwards |
 * | Waiting for an event that was recorded outside | Have the stream that launches the graph wait |
 * | A copy between contexts, `managed.prefetch` | Do it before or after the launch |
 * | `Graph.capture`, `graph.update`, `graph.launch` | Call the other graph's function |
 *
 * An `fn` that is async, or returns a promise, is refused with `CU_INVALID_ARGUMENT`. If `fn` throws, the error comes
 * out of `capture` or `update`, nothing is recorded, and every stream is usable. A launch whose size the driver refuses
 * invalidates the capture even if `fn` catches its error.
 *
 * **Tasks and threads**
 *
 * The driver captures private streams only: a stream that joins is given a stand-in, which is also its `handle`
 * meanwhile. So other threads go on using the context, the default stream and even that stream, and may wait for all of
 * them. A promise or a timer that `fn` starts gives its work to the stream that it would have had without the capture.
 *
 * Foreign code that calls `cuCtxSynchronize` or `cudaDeviceSynchronize` in the same context, on any thread, does
 * invalidate a capture, which then throws `CUDA_ERROR_STREAM_CAPTURE_INVALIDATED`.
 *
 * A graph belongs to the thread that captured it, and `share()` and `transfer()` throw. Share its buffers and modules,
 * and capture on each thread.
 */
export class Graph<T = unknown> extends Owned<GraphShare> {
  /** @internal */
  static override readonly factories = 'Graph.capture(fn)';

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
    const context = current.chooseContext(call, options);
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
    const stream = current.streamFor(call, graph, options?.stream);
    stream.checkNotCapturing(call, 'graphs do not nest', 'Call the function that it was captured from instead.');
    const { resources } = graph.recording;
    resources.makeReadyOn(stream);
    stream.beforeLaunch(resources.name);
    const exec = graph.entry.handle as GraphExecHandle;
    const work = profiling.profiler && ({ kind: 'graph', name: nameByContents('graph', resources.names) } as const);
    withReclaim(graph.context, () => stream.enqueue((cu, handle) => cu.cuGraphLaunch(exec, handle), work));
    resources.flows.afterLaunch(stream);
    stream.afterLaunch(resources.name);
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
      context.within((cu) => cu.cuGraphDebugDotPrint(recording.entry.handle as GraphHandle, path, 0));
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
