import type { CudaErrorCode } from '@cu/base';
import { Refusal, refuse, type ShortName } from '../common/refusal.ts';
import type { Caller, Stream } from '../contexts/context.ts';
import type { Work } from './graph.ts';
import { Graph, type GraphNode, leavesOf } from './graph.ts';

/** What an event stands for when its latest record was captured. */
export interface CapturedMark {
  readonly capture: Capture;
  readonly nodes: readonly GraphNode[];
}

const captures = new WeakMap<Stream, Capture>();

/** The capture that takes a stream's work, while one does. */
export function captureOf(stream: Stream): Capture | undefined {
  return captures.get(stream);
}

/** A capture under way: the graph so far, and the streams that add to it. */
export class Capture {
  readonly graph = new Graph();
  /** What invalidated it, once something has. */
  invalidatedBy: string | undefined;
  isOver = false;
  #ownsGraph = true;
  /** For each of its streams, the nodes that the next will depend on. */
  readonly #ends = new Map<Stream, readonly GraphNode[]>();

  constructor(
    readonly origin: Stream,
    /** One of `CaptureMode`. */
    readonly mode: number,
    readonly caller: Caller,
  ) {
    this.join(origin, []);
  }

  get streams(): Stream[] {
    return [...this.#ends.keys()];
  }

  /** Refuses if it has been invalidated. */
  requireValid(): void {
    if (this.invalidatedBy) refuse('STREAM_CAPTURE_INVALIDATED', `It was invalidated by ${this.invalidatedBy}.`);
  }

  add(stream: Stream, work: Work): void {
    this.#ends.set(stream, [this.graph.add(work, this.#ends.get(stream) ?? [])]);
  }

  mark(stream: Stream): CapturedMark {
    return { capture: this, nodes: this.#ends.get(stream) ?? [] };
  }

  /** Makes what `stream` is given next depend on `nodes`, and takes the stream in if it is new. */
  join(stream: Stream, nodes: readonly GraphNode[]): void {
    captures.set(stream, this);
    this.#ends.set(stream, [...new Set([...(this.#ends.get(stream) ?? []), ...nodes])]);
  }

  /** A node that the first stream does not wait for, if there is one. */
  unjoined(): GraphNode | undefined {
    const ends = new Set(this.#ends.get(this.origin));
    return leavesOf(this.graph.nodes).find((leaf) => !ends.has(leaf));
  }

  /** Makes the graph outlive the capture. */
  takeGraph(): Graph {
    this.#ownsGraph = false;
    return this.graph;
  }

  /** Lets its streams go. */
  end(by: string): void {
    if (this.#ownsGraph) this.graph.end(by);
    this.isOver = true;
    for (const stream of this.#ends.keys()) captures.delete(stream);
  }

  toString(): string {
    return `the capture that ${this.caller.name} began on ${this.origin}`;
  }
}

/** A refusal that also invalidates captures. Most do not. */
export class Conflict extends Refusal {
  constructor(
    code: CudaErrorCode,
    detail: string | undefined,
    readonly captures: readonly Capture[],
  ) {
    super(code, detail);
  }
}

/** Fails the call with one of the driver's codes, and invalidates `captures`. */
export function refuseAndInvalidate(
  code: ShortName<CudaErrorCode>,
  detail: string,
  captures: readonly Capture[],
): never {
  throw new Conflict(`CUDA_ERROR_${code}`, detail, captures);
}

/** Runs a check whose refusal invalidates `capture`, if there is one. */
export function invalidating(capture: Capture | undefined, check: () => void): void {
  try {
    check();
  } catch (thrown) {
    throw capture && thrown instanceof Refusal ? new Conflict(thrown.code, thrown.detail, [capture]) : thrown;
  }
}
