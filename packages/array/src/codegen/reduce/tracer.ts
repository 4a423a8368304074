// The code of a reduction. In each pass a thread folds its share of the elements, and the lanes of a block combine what
// they have. Blocks never communicate, so there is no state between launches.

import {
  blockDim,
  blockIdx,
  constant,
  loopWhile,
  range,
  select,
  threadIdx,
  type Value,
  variable,
  when,
} from '@cu/kernel';
import { type AnyValue, waitForEarlierWork } from '@cu/kernel/internal';
import type { Axis } from '../ir/affine.ts';
import { Frame } from '../ir/evaluate.ts';
import { dependsOn, ofKind } from '../ir/expr.ts';
import type { LoopParams, Signature, Slot } from '../ir/signature.ts';
import { type LaneCombiner, laneCombiner } from './lanes.ts';
import { accumulatorBytesOf, type ReduceLoopNest } from './loop-nest.ts';
import { RowCache, rowLoadsOf } from './row-cache.ts';
import type { Stage } from './stages.ts';
import { largeBlockBits, usualBlockBits } from './tiling.ts';
import { fold, newTotals, type Totals } from './totals.ts';

/** What a kernel's code depends on, besides its signature. */
export interface Variant {
  /** If the row is kept in registers, how many vectors of it each thread has. */
  readonly rowShare: number | undefined;
  readonly batchLength: number;
  readonly isLarge: boolean;
  /** Whether the row is kept in shared memory. */
  readonly isCached: boolean;
}

type Sizes = Record<
  'width' | 'depth' | 'splitLength' | 'bandCount' | 'tailLength' | 'leadOffset' | 'innerBits' | 'laneBits',
  Slot
>;

/** The result that a thread works on. If it has none, the coordinates are those of the last. */
interface Row {
  readonly hasWork: Value<'bool'>;
  readonly coordinates: readonly [Axis, AnyValue][];
}

/** Adds a thread's share of the elements of a pass to the totals, and makes its stores. */
type Pass = (stage: Stage, totals: Totals) => void;

/** Traces one kernel. */
export class Tracer {
  readonly #root: Frame;
  readonly #signature: Signature;
  readonly #nest: ReduceLoopNest;
  readonly #variant: Variant;
  readonly #sizes: Record<keyof Sizes, AnyValue>;
  readonly #kept: LoopParams;
  readonly #reduced: LoopParams;
  /** The thread's place among the lanes that share its result, and how many those are. */
  readonly #lane: AnyValue;
  readonly #laneCount: AnyValue;
  /** The thread's place among the results, or else among the bands. */
  readonly #position: AnyValue;
  readonly #combineLanes: LaneCombiner;

  constructor(
    root: Frame,
    signature: Signature,
    nest: ReduceLoopNest,
    variant: Variant,
    params: { sizes: Sizes; kept: LoopParams; reduced: LoopParams },
  ) {
    this.#root = root;
    this.#signature = signature;
    this.#nest = nest;
    this.#variant = variant;
    this.#kept = params.kept;
    this.#reduced = params.reduced;
    const sizes = Object.entries(params.sizes).map(([name, slot]) => [name, root.param(slot)]);
    this.#sizes = Object.fromEntries(sizes);

    const { innerBits, laneBits } = this.#sizes;
    const [thread, lanes, type] = [threadIdx.x, constant('uint32', 1).shl(laneBits), signature.indexType];
    const outer = thread.shr(innerBits);
    const inTile = thread.sub(outer.sub(outer.shr(laneBits)).shl(innerBits));
    this.#position = blockIdx.x.to(type).mulAdd(blockDim.x.shr(laneBits).to(type), inTile.to(type));
    this.#lane = outer.and(lanes.sub(1)).to(type);
    this.#laneCount = lanes.to(type);

    const wordsOf = ({ reduces }: Stage): number => accumulatorBytesOf(reduces) / 4;
    const group = {
      firstBit: innerBits,
      endBit: innerBits.add(laneBits),
      areNeighbours: nest.isAlongRows,
      doAllNeedTotal: nest.stages.length > 1,
      maxThreads: 2 ** (variant.isLarge ? largeBlockBits : usualBlockBits),
    };
    this.#combineLanes = laneCombiner(group, this.#resultCount * Math.max(...nest.stages.map(wordsOf)));
  }

  trace(): void {
    const { band } = this.#signature.analysis.body;
    if (!band) this.#warmFirstLoads();
    waitForEarlierWork();
    if (band) this.#traceBand(band);
    else this.#traceRow(this.#position, this.#position.lt(this.#sizes.width), []);
  }

  /** Bands are interleaved, so that the rows that the device is at are together in memory. */
  #traceBand(band: Axis): void {
    const { stages, vector, bandStores } = this.#nest;
    const { width, depth, bandCount } = this.#sizes;
    const positions = this.#vectorPositions();
    const columns = positions.map(() => newTotals((stages.at(-1) as Stage).columnReduces, vector.length));
    const hasBand = this.#position.lt(bandCount);
    range(constant(width.type, 0), width, bandCount, (first: AnyValue) => {
      const position = first.add(this.#position);
      this.#traceRow(position, hasBand.and(position.lt(width)), columns);
    });
    const own = this.#root.at([[band, this.#position.to(this.#signature.offsetType)]]);
    for (const [at, position] of positions.entries()) {
      for (const [reduce, accumulators] of columns[at] as Totals) own.complete(reduce, accumulators);
      when(hasBand.and(position.lt(depth)), () => Frame.store([this.#vectorAt(own, position)], bandStores));
    }
  }

  /** Has the L2 cache fetch the first vector that the thread will load of its own row, while the kernel before is still running. */
  #warmFirstLoads(): void {
    const { isAffine, body } = this.#signature.analysis;
    const { stages, isAlongRows, vector } = this.#nest;
    if (!isAffine || !isAlongRows || body.split || vector.length === 1) return;
    const loads = ofKind((stages[0] as Stage).exprs, 'load');
    when(this.#lane.lt(this.#sizes.depth), () => {
      const frame = this.#vectorAt(this.#root.at(this.#coordinatesOf(this.#position), 1), this.#lane);
      for (const load of loads) if (dependsOn(load, body.kept) && dependsOn(load, body.reduced)) frame.warm(load);
    });
  }

  /** The coordinates of the result at `position`, or of the last. */
  #coordinatesOf(position: AnyValue): [Axis, AnyValue][] {
    const { split } = this.#signature.analysis.body;
    const first = position.min(this.#sizes.width.sub(1)).mul(this.#resultCount);
    const coordinates = this.#root.coordinates(this.#kept, first);
    if (split) coordinates.push([split, blockIdx.y.to(this.#signature.offsetType)]);
    return coordinates;
  }

  /** `columns` has totals for each of the thread's vectors, if the kernel has bands. */
  #traceRow(position: AnyValue, hasWork: Value<'bool'>, columns: readonly Totals[]): void {
    const { stages, finalStores } = this.#nest;
    const row = { hasWork, coordinates: this.#coordinatesOf(position) };
    const pass = this.#variant.rowShare ? this.#inRegisters(row, columns) : this.#inLoops(row);
    for (const stage of stages) {
      const totals = newTotals(stage.reduces, this.#resultCount);
      pass(stage, totals);
      this.#complete(totals);
    }
    if (finalStores.length > 0)
      when(hasWork.and(this.#lane.eq(0)), () => Frame.store([this.#frameOf(row)], finalStores));
  }

  /** How many results a thread works on. */
  get #resultCount(): number {
    return this.#nest.isAlongRows ? 1 : this.#nest.vector.length;
  }

  #frameOf({ coordinates }: Row): Frame {
    return this.#root.at(coordinates, this.#resultCount);
  }

  /** Which vectors of a row the thread keeps in registers. The last may be past its end. */
  #vectorPositions(): AnyValue[] {
    return Array.from({ length: this.#variant.rowShare ?? 0 }, (_, index) => this.#laneCount.mulAdd(index, this.#lane));
  }

  /** The frame of one vector of a row, which has `head` elements before its first vector. */
  #vectorAt(row: Frame, position: AnyValue, head: AnyValue | 0 = 0): Frame {
    const { isAlongRows, vector } = this.#nest;
    const first = isAlongRows ? position.mulAdd(vector.length, head) : position;
    return row.at(row.coordinates(this.#reduced, first), vector.length);
  }

  /** How many elements the thread's row has before its first vector, how many vectors, and how many elements outside those. */
  #extent(row: Row): { head: AnyValue; depth: AnyValue; edgeLength: AnyValue } {
    const { lead, length } = this.#nest.vector;
    const { depth, tailLength, leadOffset } = this.#sizes;
    const zero: AnyValue = constant(depth.type, 0);
    if (!lead) return { head: zero, depth, edgeLength: tailLength };
    const start = this.#vectorAt(this.#frameOf(row), zero).offsetOf(lead).add(leadOffset);
    const head = start
      .neg()
      .and(length - 1)
      .to(depth.type);
    const lost = head.gt(tailLength).to(depth.type);
    return { head, depth: depth.sub(lost), edgeLength: lost.mulAdd(length, tailLength) };
  }

  /** Passes that each load what they need. A short row that is read again comes from the device's caches. */
  #inLoops(own: Row): Pass {
    const { hasEdges, vector, stages } = this.#nest;
    const { splitLength } = this.#sizes;
    const { head, depth, edgeLength } = this.#extent(own);
    const [lane, lanes, type] = [this.#lane, this.#laneCount, this.#signature.indexType];
    const start: AnyValue = blockIdx.y.to(type).mul(splitLength);
    const end = start.add(splitLength).min(depth);
    const { body } = this.#signature.analysis;
    const { batchLength, isCached } = this.#variant;
    const cache = isCached ? new RowCache(rowLoadsOf(body, this.#nest), this.#nest) : undefined;
    const pass: Pass = (stage, totals) => {
      const row = this.#frameOf(own);
      row.hoist(stage.exprs, body.reduced);
      const visit = (frames: readonly Frame[], positions: readonly AnyValue[] = []): void => {
        for (const [at, position] of positions.entries()) cache?.restore(stage, frames[at] as Frame, position);
        Frame.prefetch(frames, stage.exprs);
        for (const [at, position] of positions.entries()) cache?.save(stage, frames[at] as Frame, position);
        fold(totals, frames, this.#nest.isAlongRows);
        Frame.store(frames, stage.stores);
      };
      // What did not fit in shared memory is most likely to be in the L2 cache if it was read last.
      const isBackwards = isCached && stages.indexOf(stage) % 2 === 1;
      const turned = (position: AnyValue): AnyValue => (isBackwards ? depth.sub(1).sub(position) : position);
      const next = variable(type, start.add(lane));
      const ahead = (index: number): AnyValue => (index === 0 ? next : lanes.mulAdd(index, next));
      for (const length of new Set([batchLength, 1])) {
        const batch = (): void => {
          if (cache && length > 1) {
            // The few blocks that fit beside such rows would not have enough loads in flight.
            const later = Array.from({ length }, (_, index) => turned(ahead(length + index).min(end.sub(1))));
            for (const position of later) cache.warm(stage, this.#vectorAt(row, position, head));
          }
          const positions = Array.from({ length }, (_, index) => turned(ahead(index)));
          visit(
            positions.map((position) => this.#vectorAt(row, position, head)),
            positions,
          );
          next.set(ahead(length));
        };
        loopWhile(() => ahead(length - 1).lt(end), batch);
      }
      const edge = (index: AnyValue): void => {
        const position = select(index.lt(head), index, depth.mulAdd(vector.length, index));
        visit([row.at(row.coordinates(this.#reduced, position), 1)]);
      };
      if (hasEdges) when(blockIdx.y.eq(0), () => range(lane, edgeLength, lanes, edge));
    };
    return (stage, totals) => when(own.hasWork, () => pass(stage, totals));
  }

  /** Passes in straight-line code, which share their frames: nothing is loaded or computed twice. */
  #inRegisters(own: Row, columns: readonly Totals[]): Pass {
    const { depth } = this.#sizes;
    const [row, positions] = [this.#frameOf(own), this.#vectorPositions()];
    const frames = positions.map((position) => this.#vectorAt(row, position.min(depth.sub(1))));
    // With one vector there are registers for the loads of all passes, and the thread waits for memory only once.
    if (frames.length === 1 && this.#signature.analysis.isAffine)
      for (const { exprs } of this.#nest.stages) Frame.prefetch(frames, exprs);
    return (stage, totals) => {
      row.hoist(stage.exprs, this.#signature.analysis.body.reduced);
      Frame.prefetch(frames, stage.exprs);
      for (const [index, frame] of frames.entries()) {
        const isInside = (positions[index] as AnyValue).lt(depth);
        fold(totals, [frame], true, isInside);
        if (stage.columnReduces.length > 0) fold(columns[index] as Totals, [frame], false, own.hasWork);
        if (stage.stores.length === 0) continue;
        for (const { value } of stage.stores) frame.evaluate(value);
        when(isInside.and(own.hasWork), () => Frame.store([frame.at([])], stage.stores));
      }
    };
  }

  #complete(totals: Totals): void {
    if (totals.size === 0) return;
    const folds = [...totals].flatMap(([{ reducer }, accumulators]) => accumulators.map(() => reducer.fold));
    this.#combineLanes([...totals.values()].flat(2), {
      isSimple: folds.every(({ isSimple }) => isSimple),
      combine: ([...left], [...right]) =>
        folds.flatMap(({ fields: { length }, combine }) => combine(left.splice(0, length), right.splice(0, length))),
    });
    for (const [reduce, accumulators] of totals) this.#root.complete(reduce, accumulators);
  }
}
