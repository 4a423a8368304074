import { hex } from '../../executor/errors.ts';
import { getOrInsert } from '../../util/collections.ts';
import type { HandleTable } from '../common/handle-table.ts';
import { Refusal, refuse } from '../common/refusal.ts';
import type { Steps } from '../common/steps.ts';
import { type Caller, type Context, legacyStream, perThreadStream, Stream } from '../contexts/context.ts';
import type { Device } from '../contexts/device.ts';
import { captureOf } from '../graphs/capture.ts';
import type { GraphExec } from '../graphs/exec.ts';
import type { Graph, GraphNode, Work } from '../graphs/graph.ts';
import type { Allocation } from '../memory/allocation.ts';
import type { Pool } from '../memory/pool.ts';
import type { TexelStore } from '../memory/texel-store.ts';
import type { LoadedFunction, Module } from '../modules/module.ts';
import { type Finding, merged, noFindings, uninitialized } from '../races/findings.ts';
import type { Operation, Task } from '../scheduling/operation.ts';
import { requireUncaptured } from './capture-rules.ts';
import type { Event, State } from './state.ts';

/**
 * One call under way. Its methods turn arguments into objects by the driver's rules, so the order in which a handler
 * uses them is the order in which the driver finds fault. A NULL handle is 0.
 */
export class Call {
  /** Those of the work that it has waited for. They fail it, but only after it has had its effect. */
  findings: readonly Finding[] = noFindings;
  /** The operation that it queued last. */
  queued: Operation | undefined;

  constructor(
    readonly state: State,
    readonly caller: Caller,
  ) {
    state.scheduler.noteThread(caller.name);
  }

  requireInit(): void {
    if (!this.state.started) refuse('NOT_INITIALIZED');
  }

  /** Refuses if no work can be done: before `cuInit`, or after a kernel's fault. */
  requireHealth(): void {
    this.requireInit();
    const { fault } = this.state.backlog;
    if (!fault) return;
    this.state.faultTold = true;
    throw fault;
  }

  device(ordinal: number): Device {
    this.requireInit();
    const { devices } = this.state;
    return devices[ordinal] ?? refuse('INVALID_DEVICE', `The machine has devices 0 to ${devices.length - 1}.`);
  }

  /** The context of this handle, destroyed or not. */
  anyContext(handle: number): Context {
    this.requireInit();
    return this.state.contexts.get(handle) ?? refuse('INVALID_CONTEXT', unknown(this.state.contexts, handle));
  }

  /** The top of the caller's stack, destroyed or not. */
  top(): Context {
    this.requireInit();
    const handle = this.caller.stack.at(-1);
    if (handle === undefined) refuse('INVALID_CONTEXT', `The context stack of ${this.caller.name} is empty.`);
    return this.anyContext(handle);
  }

  /** The current context, fit for work. */
  current(): Context {
    return this.usable(this.top(), 'The current context');
  }

  /** For calls that need no context, and yet refuse a destroyed one. */
  requireNoDeadContext(): void {
    if (this.caller.stack.length > 0) this.current();
    else this.requireHealth();
  }

  /** Refuses unless `context` is fit for work. `role` starts the message. */
  usable(context: Context, role: string): Context {
    if (context.destroyedBy) {
      refuse('CONTEXT_IS_DESTROYED', `${role} is ${context}, which was destroyed on ${context.destroyedBy}.`);
    }
    this.requireHealth();
    return context;
  }

  /** A stream that has a handle carries its own context. The NULL stream is the current context's. */
  stream(handle: number): Stream {
    if (handle <= legacyStream) return this.current().nullStream;
    if (handle > perThreadStream) return this.#owned(this.state.streams, handle);
    const context = this.current();
    return getOrInsert(context.perThreadStreams, this.caller, () => new Stream(handle, context, true));
  }

  /** The stream of a call that a capture allows. */
  streamForWork(handle: number): Stream {
    const stream = this.stream(handle);
    const capture = captureOf(stream);
    if (capture) capture.requireValid();
    else requireUncaptured(this, stream);
    return stream;
  }

  /** The stream of a call that no capture allows. */
  uncapturedStream(handle: number): Stream {
    const stream = this.stream(handle);
    requireUncaptured(this, stream);
    return stream;
  }

  event(handle: number): Event {
    return this.#owned(this.state.events, handle);
  }

  module(handle: number): Module {
    this.requireHealth();
    const module = this.state.modules.get(handle) ?? refuse('INVALID_HANDLE', unknown(this.state.modules, handle));
    if (!module.program) refuse('INVALID_HANDLE', `The module ended with ${module.context}.`);
    return module;
  }

  function(handle: number): LoadedFunction {
    if (handle !== 0) this.requireHealth();
    return this.state.functions.get(handle) ?? refuse('INVALID_HANDLE', unknown(this.state.functions, handle));
  }

  pool(handle: number): Pool {
    return this.#found(this.state.pools, handle);
  }

  graph(handle: number): Graph {
    return this.#found(this.state.graphs, handle);
  }

  graphNode(handle: number): GraphNode {
    return this.#found(this.state.graphNodes, handle);
  }

  graphExec(handle: number): GraphExec {
    const exec = this.#found(this.state.graphExecs, handle);
    if (!exec.context.destroyedBy) return exec;
    throw new Refusal(
      'CU_SIM_USE_AFTER_FREE',
      `The executable graph ended with ${exec.context}.\nAny use of it now, even to destroy it, hangs or crashes the driver.`,
    );
  }

  /** The driver has one code for a bad array that is an argument, and another for one in a struct. */
  array(handle: number, code: 'INVALID_HANDLE' | 'INVALID_VALUE' = 'INVALID_VALUE'): TexelStore {
    return this.state.arrays.get(handle) ?? refuse(code, unknown(this.state.arrays, handle));
  }

  /** The live allocation that holds all of these bytes. */
  allocation(address: number, byteCount: number): Allocation {
    const allocation = this.state.space.liveAt(address);
    if (!allocation) {
      const near = this.state.space.latestAt(address);
      refuse('INVALID_VALUE', `${hex(address)} is in no live allocation${near ? `; the nearest is ${near}` : ''}.`);
    }
    const excess = address + byteCount - allocation.end;
    if (excess > 0) refuse('INVALID_VALUE', `The range ends ${excess} bytes past the end of ${allocation}.`);
    return allocation;
  }

  /** Queues `work`, or adds it to the stream's capture. */
  submit(stream: Stream, work: Work): void {
    const capture = captureOf(stream);
    if (capture) capture.add(stream, work);
    else for (const task of work.tasks(this.caller)) this.enqueue(stream, task);
  }

  enqueue(stream: Stream, task?: Task, after?: (Operation | undefined)[]): Operation {
    this.queued = stream.context.enqueue(stream, task, after);
    return this.queued;
  }

  /** Waits for `work`, or for a fault. Only with `detours` may the seed run unrelated work meanwhile. */
  *outlast(work: Operation | undefined, { detours = false } = {}): Steps<void> {
    if (work && !work.done) yield this.state.scheduler.wait(work, detours);
    this.state.pendingOutput.flush();
    if (work) yield* this.observe(work);
  }

  /** Like `outlast`, but a fault fails the call. */
  *wait(work: Operation | undefined, options?: { detours: boolean }): Steps<void> {
    yield* this.outlast(work, options);
    this.requireHealth();
  }

  /** Notes that the caller has seen `work` end. */
  *observe(work: Operation): Steps<void> {
    const { backlog, scheduler } = this.state;
    backlog.observe(work);
    this.findings = merged(this.findings, work.findings);
    // Memory is often unwritten only because its writer is still queued, and then the bug to tell of is the race.
    const ahead = scheduler.lookAhead(this.findings.some(({ code, told }) => code === uninitialized && !told));
    if (ahead) yield ahead;
    this.findings = merged(this.findings, backlog.findings.racesSeen());
  }

  #found<T>(table: HandleTable<T>, handle: number): T {
    this.requireInit();
    return table.get(handle) ?? refuse('INVALID_VALUE', unknown(table, handle));
  }

  #owned<T extends Stream | Event>(table: HandleTable<T>, handle: number): T {
    if (handle !== 0) this.requireInit();
    const object = table.get(handle) ?? refuse('INVALID_HANDLE', unknown(table, handle));
    this.usable(object.context, table.kind === 'stream' ? "The stream's context" : "The event's context");
    if (object.destroyed) refuse('INVALID_HANDLE', `The ${table.kind} has been destroyed.`);
    return object;
  }
}

function unknown({ kind }: HandleTable<unknown>, handle: number): string {
  if (handle === 0) return `The ${kind} is NULL.`;
  return `${hex(handle)} is no ${kind} of this simulated machine: it has ended, or comes from another backend.`;
}
