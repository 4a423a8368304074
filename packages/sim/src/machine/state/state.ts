import type { Settings } from '../../options/settings.ts';
import { HandleTable } from '../common/handle-table.ts';
import { Random } from '../common/random.ts';
import type { Context, Stream } from '../contexts/context.ts';
import type { Device } from '../contexts/device.ts';
import { visibleDevices } from '../contexts/visible-devices.ts';
import type { Capture, CapturedMark } from '../graphs/capture.ts';
import type { GraphExec } from '../graphs/exec.ts';
import type { Graph, GraphNode } from '../graphs/graph.ts';
import { AddressSpace } from '../memory/address-space.ts';
import type { Pool } from '../memory/pool.ts';
import { Registrations } from '../memory/registrations.ts';
import type { TexelStore, TexelView } from '../memory/texel-store.ts';
import type { Link } from '../modules/linker.ts';
import type { LoadedFunction, Module } from '../modules/module.ts';
import { Backlog } from '../scheduling/backlog.ts';
import type { Operation } from '../scheduling/operation.ts';
import { Scheduler } from '../scheduling/scheduler.ts';
import { Injections } from './injections.ts';
import { PendingOutput } from './printf-buffer.ts';

/** A `CUevent`. */
export interface Event {
  readonly handle: number;
  readonly context: Context;
  readonly timed: boolean;
  readonly isInterprocess: boolean;
  /** Its latest record. */
  mark?: Operation;
  /** Its latest record instead, if that was captured. */
  captured?: CapturedMark;
  destroyed?: true;
}

/** Everything that a machine remembers. */
export class State {
  /** Whether `cuInit` has been called. */
  started = false;
  /** Whether any call has failed with the backlog's fault. */
  faultTold = false;
  lastContextId = 0;

  #tableCount = 0;
  #devices: readonly Device[] | undefined;
  readonly backlog: Backlog;
  readonly scheduler: Scheduler;
  readonly launchSeeds: Random;
  readonly pendingOutput = new PendingOutput();
  readonly space = new AddressSpace();
  readonly registrations = new Registrations();
  readonly injections: Injections = new Injections(this);
  /** Those that are under way. */
  readonly captures = new Set<Capture>();

  readonly contexts = this.newTable<Context>('context');
  readonly streams = this.newTable<Stream>('stream');
  readonly events = this.newTable<Event>('event');
  readonly modules = this.newTable<Module>('module');
  readonly functions = this.newTable<LoadedFunction>('function');
  readonly pools = this.newTable<Pool>('pool');
  readonly links = this.newTable<Link>('link');
  readonly arrays = this.newTable<TexelStore>('array');
  readonly textures = this.newTable<TexelView>('texture');
  readonly surfaces = this.newTable<TexelView>('surface');
  readonly graphs = this.newTable<Graph>('graph');
  readonly graphNodes = this.newTable<GraphNode>('graph node');
  readonly graphExecs = this.newTable<GraphExec>('executable graph');

  constructor(readonly settings: Settings) {
    const isHostMemory = (address: number): boolean => this.space.nearest(address)?.origin.kind === 'host';
    this.backlog = new Backlog(settings);
    this.scheduler = new Scheduler(this.backlog, settings.seed, isHostMemory);
    this.launchSeeds = new Random(settings.seed);
  }

  /** The visible devices. The driver reads its variable when it starts, so a program may set that until then. */
  get devices(): readonly Device[] {
    this.#devices ??= visibleDevices(this.settings);
    return this.#devices;
  }

  /** A table with the next range of handles. */
  newTable<T>(kind: string): HandleTable<T> {
    return new HandleTable(kind, this.#tableCount++);
  }
}
