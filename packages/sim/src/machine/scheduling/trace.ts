import { getOrInsert } from '../../util/collections.ts';
import type { Activity, TrackedStream } from '../races/activity.ts';
import type { Operation } from './operation.ts';

/** One entry of a trace. Times are simulated, in microseconds. */
export interface TraceEvent {
  readonly name: string;
  /** `X` is an operation, `s` and `f` are the ends of an arrow, and `M` names a process or a track. */
  readonly ph: 'X' | 's' | 'f' | 'M';
  /** The context's id. */
  readonly pid: number;
  /** The stream's track. */
  readonly tid: number;
  readonly ts: number;
  readonly dur?: number;
  /** `launch`, `collective`, `copy`, `fill`, `allocation` or `free`; `wait` for an arrow. */
  readonly cat?: string;
  /** Pairs the ends of an arrow. */
  readonly id?: number;
  readonly bp?: 'e';
  readonly args?: Readonly<Record<string, unknown>>;
}

/** What has run on a machine's streams, in Chrome's trace format. Saved as JSON, it opens in Perfetto. */
export interface Trace {
  readonly traceEvents: TraceEvent[];
  readonly displayTimeUnit: 'ns';
  /** Only the latest 100,000 operations are kept. This counts the earlier ones. */
  readonly otherData: { readonly droppedOperations: number };
}

const maxSlices = 100_000;
/** A wait for thousands of streams needs no arrow from each. */
const maxArrows = 32;

/** Which slice an arrow starts at. It is a number, so that a slice does not keep all those before it. */
type SliceIndex = number;

interface Track {
  readonly pid: number;
  readonly tid: number;
  readonly process: string;
  readonly name: string;
  last?: SliceIndex;
  /** The work that it has waited for since its last slice. */
  awaited: readonly SliceIndex[];
}

interface Slice extends Pick<Activity, 'kind' | 'name' | 'details' | 'by' | 'node'> {
  readonly track: Track;
  readonly startNs: number;
  readonly endNs: number;
  readonly awaited: readonly SliceIndex[];
}

/** The latest operations that have run, with their simulated times. */
export class TraceRecorder {
  readonly #ring: Slice[] = [];
  #sliceCount = 0;
  /** For each stream: its own, and those of the further branches of its graphs. */
  readonly #tracks = new WeakMap<TrackedStream, Track[]>();
  #trackCount = 0;
  /** For each wait, the event's record; and for each record, the slices that it stands for. */
  readonly #marks = new WeakMap<Operation, Operation>();
  readonly #behind = new WeakMap<Operation, readonly SliceIndex[]>();

  /** Notes that `wait` holds its stream until `mark`, which is worth an arrow. */
  link(wait: Operation, mark: Operation): void {
    this.#marks.set(wait, mark);
  }

  /** Notes an operation that has just ended. */
  add(operation: Operation, startNs: number): void {
    const { stream, branch } = operation.queue;
    if (!stream) return;
    const track = this.#trackOf(stream, branch);
    const activity = operation.task?.activity;
    const mark = this.#marks.get(operation);
    if (activity) {
      const { kind, name, details, by, node } = activity;
      const { awaited } = track;
      track.last = this.#sliceCount++;
      track.awaited = [];
      const endNs = operation.timeNs;
      this.#ring[track.last % maxSlices] = { kind, name, details, by, node, track, startNs, endNs, awaited };
    } else if (mark) {
      track.awaited = [...new Set([...track.awaited, ...(this.#behind.get(mark) ?? [])])].slice(-maxArrows);
    } else {
      this.#behind.set(operation, track.last === undefined ? track.awaited : [...track.awaited, track.last]);
    }
  }

  toTrace(): Trace {
    const droppedOperations = Math.max(0, this.#sliceCount - maxSlices);
    const slices = this.#ring.toSorted((a, b) => a.startNs - b.startNs || a.endNs - b.endNs);
    const tracks = [...new Set(slices.map(({ track }) => track))];
    const processes = new Map(tracks.map(({ pid, process }) => [pid, process]));
    const traceEvents = [
      ...Array.from(processes, ([pid, name]) => title('process_name', pid, 0, name)),
      ...tracks.map(({ pid, tid, name }) => title('thread_name', pid, tid, name)),
      ...slices.map(eventOf),
    ];
    let id = 0;
    for (const slice of slices) {
      for (const index of slice.awaited) {
        const source = this.#ring[index % maxSlices] as Slice;
        if (index < droppedOperations || source.track === slice.track) continue;
        id++;
        traceEvents.push({ ...arrowEnd(source, id), ph: 's' }, { ...arrowEnd(slice, id), ph: 'f', bp: 'e' });
      }
    }
    return { traceEvents, displayTimeUnit: 'ns', otherData: { droppedOperations } };
  }

  #trackOf(stream: TrackedStream, branch: number): Track {
    const { id: pid, device } = stream.context;
    const process = `context ${pid} (${device})`;
    const name = branch === 0 ? stream.name : `${stream.name}, branch ${branch}`;
    const tracks = getOrInsert(this.#tracks, stream, () => []);
    tracks[branch] ??= { pid, tid: ++this.#trackCount, process, name, awaited: [] };
    return tracks[branch];
  }
}

function title(kind: string, pid: number, tid: number, name: string): TraceEvent {
  return { name: kind, ph: 'M', pid, tid, ts: 0, args: { name } };
}

function eventOf({ kind, name, details, by, node, track: { pid, tid }, startNs, endNs }: Slice): TraceEvent {
  const origin = node
    ? { graph: node.launch.name, node: node.index, recordedOn: by, queuedOn: node.launch.by }
    : { queuedOn: by };
  const args = { ...details, ...origin };
  return { name, cat: kind, ph: 'X', pid, tid, ts: startNs / 1000, dur: (endNs - startNs) / 1000, args };
}

/** A viewer ties the end of an arrow to the slice that it lies in. */
function arrowEnd({ track: { pid, tid }, startNs, endNs }: Slice, id: number): Omit<TraceEvent, 'ph'> {
  return { name: 'event', cat: 'wait', pid, tid, id, ts: (startNs + endNs) / 2000 };
}
