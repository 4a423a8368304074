// Where each value of a store by index goes.

import { cudaError } from '@cu/base';
import type { ParamType, Value } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { Addressing, needsWide } from '../../codegen/addressing.ts';
import {
  broadcastStrides,
  canBroadcast,
  collapse,
  contiguousStrides,
  denseLayout,
  type Shape,
  showShape,
  sizeOf,
} from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';
import type { ParamGroup } from '../../schedule/grid-stride.ts';
import { type IndexReader, unreported } from './indices.ts';
import { type Route, routeAlong, routeOfSlices } from './routes.ts';

/** In a kernel: what one position stores to. */
export interface Target {
  readonly isValid: Value<'bool'>;
  /** Its element of the array, counted in C order. */
  readonly element: AnyValue;
  /** What it competes for: the index of a whole slice, or else the element. */
  readonly key: AnyValue;
  /** Its place in the order of those that compete. */
  readonly turn: AnyValue;
  readonly valueOffset: AnyValue;
}

interface Geometry {
  readonly shape: Shape;
  readonly strides: readonly [index: Shape, element: Shape, value: Shape, turn: Shape];
  /** How many elements apart the slices of neighbouring indices are. */
  readonly step: number;
  readonly hasSlices: boolean;
  readonly keyCount: number;
  readonly lineLength: number | undefined;
  readonly isWide: boolean;
}

/** The positions of a store by index. A kernel takes `params`, is launched with `args`, and calls `read`. */
export class Targets implements ParamGroup {
  readonly count: number;
  readonly #indices: IndexReader;
  readonly #geometry: Geometry;
  #addressing: Addressing | undefined;

  private constructor(indices: IndexReader, geometry: Geometry) {
    this.count = sizeOf(geometry.shape);
    this.#indices = indices;
    this.#geometry = geometry;
  }

  /** Where `take` would read. */
  static ofSlices(
    call: string,
    x: NDArray,
    indices: IndexReader,
    indexed: Route['indexed'],
    values?: NDArray,
  ): Targets {
    const route = routeOfSlices(call, denseLayout(x.shape), indices.array, indexed);
    const turns = routeOfSlices(call, x, denseLayout(indices.array.shape), indexed).indexStrides;
    const keyCount = sizeOf(x.shape.slice(...indexed));
    const geometry = geometryOf(call, x, route, turns, values);
    const lineLength = geometry.step === 1 ? indices.array.size : undefined;
    return new Targets(indices, { ...geometry, hasSlices: true, keyCount, lineLength });
  }

  /** Where `takeAlongAxis` would read. */
  static along(call: string, x: NDArray, indices: IndexReader, axis: number, values: NDArray): Targets {
    const route = routeAlong(call, denseLayout(x.shape), indices.array, axis);
    const geometry = geometryOf(call, x, route, contiguousStrides(route.shape), values);
    // Where `x` is broadcast, several lines store to one of its own.
    const areApart = route.shape.every((length, each) => each === axis || length === x.shape[each]);
    const lineLength = areApart && geometry.step === 1 ? route.shape[axis] : undefined;
    return new Targets(indices, { ...geometry, hasSlices: false, keyCount: x.size, lineLength });
  }

  /** One position for each turn. */
  turns(): Targets {
    if (!this.#geometry.hasSlices) return this;
    const { shape, strides } = this.#indices.array;
    const still = shape.map(() => 0);
    return new Targets(this.#indices, {
      ...this.#geometry,
      shape,
      strides: [strides, still, still, contiguousStrides(shape)],
    });
  }

  /** The same for a call's later kernels, which do not report a bad index again. */
  unreported(): Targets {
    return new Targets(unreported(this.#indices), this.#geometry);
  }

  /** How many turns there are, which bounds the count of values for one element. */
  get turnCount(): number {
    return this.#geometry.hasSlices ? this.#indices.array.size : this.count;
  }

  get keyCount(): number {
    return this.#geometry.keyCount;
  }

  /** If each index stands for a slice, how many positions in a row have one index. */
  get sliceLength(): number | undefined {
    return this.#geometry.hasSlices ? this.#geometry.step : undefined;
  }

  /** If positions compete only within runs of one length, as they do along a last axis, that length. */
  get lineLength(): number | undefined {
    return this.#geometry.lineLength;
  }

  /** Whether positions, elements and offsets need 64 bits. */
  get isWide(): boolean {
    return this.#geometry.isWide;
  }

  get indexType(): 'uint32' | 'uint64' {
    return this.isWide ? 'uint64' : 'uint32';
  }

  get key(): string {
    return `${this.#indices.key} ${this.#layout.key} ${this.#geometry.hasSlices}`;
  }

  get params(): ParamType[] {
    return [this.indexType, ...this.#indices.params, ...this.#layout.params];
  }

  get args(): unknown[] {
    return [this.#geometry.step, ...this.#indices.args, ...this.#layout.args];
  }

  /** In a kernel, with the traced `params`: runs `body`, which can find targets, and then reports an index that was bad. */
  read(params: readonly unknown[], body: (targetAt: (position: AnyValue) => Target) => void): void {
    const [step, ...rest] = params as [AnyValue, ...unknown[]];
    const type = this.indexType;
    this.#indices.read(rest.splice(0, this.#indices.params.length), (indexAt) =>
      body((position) => {
        const offsets = this.#layout.offsets(rest, position);
        const [indexOffset, first, valueOffset, turn] = offsets as [AnyValue, AnyValue, AnyValue, AnyValue];
        const { index, isValid } = indexAt(indexOffset);
        const narrowed: AnyValue = index.to(type);
        const element = narrowed.mulAdd(step, first.to(type));
        const key = this.#geometry.hasSlices ? narrowed : element;
        return { isValid, element, key, turn: turn.to(type), valueOffset };
      }),
    );
  }

  /** In a kernel: the position `turns` turns after this one, at the same place in its slice. */
  later([step]: readonly unknown[], position: AnyValue, turns: AnyValue): AnyValue {
    return this.#geometry.hasSlices ? turns.mulAdd(step as AnyValue, position) : turns.add(position);
  }

  get #layout(): Addressing {
    if (!this.#addressing) {
      const { shape, strides } = collapse(this.#geometry.shape, this.#geometry.strides);
      this.#addressing = new Addressing(shape, strides, this.isWide);
    }
    return this.#addressing;
  }
}

function geometryOf(call: string, x: NDArray, route: Route, turns: Shape, values: NDArray | undefined) {
  const { shape, indexStrides, sourceStrides, indexed } = route;
  if (values && !canBroadcast(values.shape, shape)) {
    throw cudaError(
      'CU_SHAPE_MISMATCH',
      `${call} needs values that broadcast to the shape ${showShape(shape)}, and was given the shape ${showShape(values.shape)}.`,
    );
  }
  const valueStrides = values ? broadcastStrides(values, shape) : shape.map(() => 0);
  const strides = [indexStrides, sourceStrides, valueStrides, turns] as const;
  const isWide = needsWide(shape, strides) || needsWide(x.shape, [x.strides]);
  return { shape, strides, step: sizeOf(x.shape.slice(indexed[1])), isWide };
}
