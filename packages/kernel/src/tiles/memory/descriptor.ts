// The last parameter of a tile kernel, which describes its arrays: their lengths and strides, and then tensor maps of them.

import { BoundedCache, bytesPerElement } from '@cu/base';
import { type ContextState, encodeTensorMap } from '@cu/context/internal';
import { statement } from '../../emit/instruction.ts';
import type { ScalarType } from '../../emit/types.ts';
import { when } from '../../language/control.ts';
import { threadIdx } from '../../language/threads.ts';
import { instruction, move, type Value } from '../../language/value.ts';
import { type ArrayLayout, asMatrices, chunkBytes, inMemoryOrder, type LayoutClass } from '../plan/layout.ts';
import type { Count } from '../plan/program.ts';
import { at } from './barriers.ts';

/** An array parameter, and what is known of its argument. */
export interface ArraySpec extends LayoutClass {
  readonly type: ScalarType;
  /** At least 2, since a vector is taken for one row. */
  readonly rank: number;
}

/** What one copy moves: the rest of a tensor map is the array's. */
interface Box {
  readonly array: number;
  readonly lines: number;
  readonly spanBytes: number;
}

/** What a kernel reads of an array's description. */
export interface Extents {
  /** From the address that the kernel is given to element [0, 0, ...], in elements. */
  readonly origin: Value<'int64'>;
  readonly lengths: readonly Count[];
  readonly strides: readonly Value<'int64'>[];
}

const mapBytes = 128;
/** An array has one field for its origin, and two for each axis. */
const fieldBytes = 8;

/** The layout of that parameter: it emits the reads of it, and encodes its argument. */
export class Descriptor {
  readonly #name: string;
  readonly #arrays: readonly ArraySpec[];
  readonly #boxes: Box[] = [];
  /** Where each array's fields start, and last where the maps do. */
  readonly #offsets: readonly number[];

  constructor(name: string, arrays: readonly ArraySpec[]) {
    this.#name = name;
    this.#arrays = arrays;
    const offsets = [0];
    for (const { rank } of arrays) offsets.push((offsets.at(-1) as number) + fieldBytes * (1 + 2 * rank));
    this.#offsets = offsets.with(-1, Math.ceil((offsets.at(-1) as number) / mapBytes) * mapBytes);
  }

  get declaration(): string {
    return `.param .align ${this.#boxes.length > 0 ? 64 : fieldBytes} .b8 ${this.#name}[${this.#byteLength}]`;
  }

  get #byteLength(): number {
    return Math.max(fieldBytes, this.#mapOffset(this.#boxes.length));
  }

  /** Emits what reads an array's fields. */
  extentsOf(array: number): Extents {
    const field = (index: number): string => `[${this.#name}+${(this.#offsets[array] as number) + fieldBytes * index}]`;
    const axes = Array.from({ length: (this.#arrays[array] as ArraySpec).rank }, (_, axis) => axis);
    return {
      origin: instruction('int64', 'ld.param.s64', field(0)),
      lengths: axes.map((axis) => instruction('uint32', 'ld.param.u32', field(1 + 2 * axis))),
      strides: axes.map((axis) => instruction('int64', 'ld.param.s64', field(2 + 2 * axis))),
    };
  }

  /** Emits the address of a map whose boxes have `lines` outer lines of one span each. */
  mapOf(array: number, lines: number, spanBytes: number): Value<'uint64'> {
    const known = this.#boxes.findIndex(
      (box) => box.array === array && box.lines === lines && box.spanBytes === spanBytes,
    );
    const index = known >= 0 ? known : this.#boxes.push({ array, lines, spanBytes }) - 1;
    return this.#mapAt(index);
  }

  /** Emits what starts to fetch all the maps, each of which would otherwise hold up its first copy. */
  prefetchMaps(): void {
    if (this.#boxes.length === 0) return;
    when(threadIdx.x.eq(0), () => {
      for (const index of this.#boxes.keys()) statement('prefetch.tensormap', at(this.#mapAt(index)));
    });
  }

  /**
   * Gives the function that makes the argument for arrays of these layouts, from the addresses of their first elements.
   * `origins` are zeros, unless the kernel is given other addresses. Each call overwrites the last one's result.
   */
  encoderFor(
    layouts: readonly ArrayLayout[],
    origins?: readonly number[],
  ): (context: ContextState, addresses: readonly number[]) => Uint8Array {
    const bytes = new Uint8Array(this.#byteLength);
    const fields = new BigInt64Array(bytes.buffer);
    const matrices = layouts.map(asMatrices);
    for (const [array, { shape, strides }] of matrices.entries()) {
      const values = [origins?.[array] ?? 0, ...shape.flatMap((length, axis) => [length, strides[axis] as number])];
      fields.set(values.map(BigInt), (this.#offsets[array] as number) / fieldBytes);
    }
    // Encoding takes longer than a launch, and the block cache hands out the same few addresses. A map is only good for
    // the backend that made it.
    const caches = new WeakMap<ContextState, BoundedCache<number, Uint8Array>>();
    return (context, addresses) => {
      if (!caches.has(context)) caches.set(context, new BoundedCache(1024));
      const maps = caches.get(context) as BoundedCache<number, Uint8Array>;
      for (let index = 0; index < this.#boxes.length; index++) {
        const box = this.#boxes[index] as Box;
        const address = addresses[box.array] as number;
        const key = (address / chunkBytes) * this.#boxes.length + index;
        const map = maps.get(key) ?? maps.set(key, this.#encode(context, box, matrices, address));
        bytes.set(map, this.#mapOffset(index));
      }
      return bytes;
    };
  }

  #encode(context: ContextState, { array, lines, spanBytes }: Box, layouts: readonly ArrayLayout[], address: number) {
    const { type, isRowMajor } = this.#arrays[array] as ArraySpec;
    const layout = layouts[array] as ArrayLayout;
    const elementBytes = bytesPerElement(type);
    const shape = inMemoryOrder(isRowMajor, layout.shape);
    const strides = inMemoryOrder(isRowMajor, layout.strides).map((stride, axis) =>
      shape[axis] === 1 ? chunkBytes / elementBytes : stride,
    );
    const box = [...shape.slice(2).fill(1), lines, spanBytes / elementBytes];
    const swizzle = spanBytes > chunkBytes ? (spanBytes as 32 | 64 | 128) : undefined;
    return encodeTensorMap(context, type, address, { shape, strides, box, swizzle });
  }

  #mapAt(index: number): Value<'uint64'> {
    return instruction('uint64', 'cvta.param.u64', move('uint64', this.#name)).add(this.#mapOffset(index));
  }

  #mapOffset(index: number): number {
    return (this.#offsets.at(-1) as number) + index * mapBytes;
  }
}
