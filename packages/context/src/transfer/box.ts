import { type ArrayHandle, type Backend, type DevicePointer, MemoryType, type StreamHandle } from '@cu/driver';
import type { Copy3D } from '@cu/driver/internal';
import type { Allocation } from '../memory/allocation.ts';
import { type PackedBytes, Span } from '../memory/span.ts';

/** Where a box is in its allocation, and its size. Along a row all is in bytes. An array counts as rows without gaps. */
export interface Placement {
  /** The offset of the first row of the whole that it is a part of. */
  readonly base: number;
  readonly pitch: number;
  /** The rows from one slice to the next. */
  readonly sliceRows: number;
  readonly origin: Triple;
  readonly size: Triple;
  /** Whether the whole is an array without a height, which differs from one with a height of 1. */
  readonly is1D?: boolean;
}

/** Along a row, down a slice, and through the slices. */
export type Triple = readonly [x: number, y: number, z: number];

/** One end of a `CUDA_MEMCPY3D`, by the names of its fields without `src` or `dst`. */
interface End {
  readonly MemoryType: number;
  readonly Host?: ArrayBufferView;
  readonly Device?: DevicePointer;
  readonly Array?: ArrayHandle;
  readonly Pitch?: number;
  readonly Height?: number;
  readonly XInBytes?: number;
  readonly Y?: number;
  readonly Z?: number;
}

/** A part of a box whose bytes follow one another when the box is packed. */
interface Run {
  readonly origin: Triple;
  readonly size: Triple;
  /** The bytes of the runs before it. */
  readonly offset: number;
}

const start: Triple = [0, 0, 0];
const volumeOf = ([x, y, z]: Triple): number => x * y * z;
const sum = (a: Triple, b: Triple): Triple => [a[0] + b[0], a[1] + b[1], a[2] + b[2]];

function offsetOf({ base, pitch, sliceRows, origin }: Placement, within: Triple): number {
  const [x, y, z] = sum(origin, within);
  return base + (z * sliceRows + y) * pitch + x;
}

function copyBetween(to: End, from: End, [WidthInBytes, Height, Depth]: Triple): Copy3D {
  const prefixed = (prefix: string, end: End) => Object.entries(end).map(([key, value]) => [prefix + key, value]);
  return { ...Object.fromEntries([...prefixed('dst', to), ...prefixed('src', from)]), WidthInBytes, Height, Depth };
}

/** Rows and slices of pitched memory or of an array. As a span it is their hull, and its bytes are theirs, packed. */
export class Box extends Span {
  readonly placement: Placement;

  constructor(allocation: Allocation, placement: Placement) {
    const { size } = placement;
    super(allocation, offsetOf(placement, start), offsetOf(placement, sum(size, [0, -1, -1])));
    this.placement = placement;
  }

  /** A whole, whose first row is at `base`. */
  static whole(allocation: Allocation, base: number, size: Triple, pitch = size[0]): Box {
    return new Box(allocation, { base, pitch, sliceRows: size[1], origin: start, size });
  }

  override get byteLength(): number {
    return volumeOf(this.placement.size);
  }

  override get isFlat(): boolean {
    return false;
  }

  get isArray(): boolean {
    return this.allocation.entry.kind.memory === 'array';
  }

  /** A part of it. */
  part(origin: Triple, size: Triple): Box {
    return new Box(this.allocation, { ...this.placement, origin: sum(this.placement.origin, origin), size });
  }

  /** Whether both may have a byte in common. The answer is exact for parts of one whole. */
  overlaps(other: Box): boolean {
    const [a, b] = [this.placement, other.placement];
    if (this.isArray !== other.isArray || (this.isArray && this.allocation.pointer !== other.allocation.pointer))
      return false;
    const isApart = (from: number, length: number, otherFrom: number, otherLength: number): boolean =>
      from + length <= otherFrom || otherFrom + otherLength <= from;
    if (isApart(this.pointer, this.end - this.start, other.pointer, other.end - other.start)) return false;
    const hasSameBase = this.allocation.pointer + a.base === other.allocation.pointer + b.base;
    if (!hasSameBase || a.pitch !== b.pitch || a.sliceRows !== b.sliceRows) return true;
    return !([0, 1, 2] as const).some((axis) => isApart(a.origin[axis], a.size[axis], b.origin[axis], b.size[axis]));
  }

  /** The description of a copy to it from a box of its size. */
  copyFrom(source: Box): Copy3D {
    return copyBetween(this.#endAt(start), source.#endAt(start), this.placement.size);
  }

  override upload(cu: Backend, stream: StreamHandle | null, offset: number, source: PackedBytes): void {
    for (const run of this.#runs(offset, source.byteLength)) {
      cu.cuMemcpy3DAsync(copyBetween(this.#endAt(run.origin), packedEnd(source, run), run.size), stream);
    }
  }

  override download(cu: Backend, stream: StreamHandle | null, offset: number, destination: ArrayBufferView): void {
    for (const run of this.#runs(offset, destination.byteLength)) {
      cu.cuMemcpy3DAsync(copyBetween(packedEnd(destination, run), this.#endAt(run.origin), run.size), stream);
    }
  }

  #endAt(within: Triple): End {
    const { allocation, placement } = this;
    if (this.isArray) {
      const [XInBytes, Y, Z] = sum(placement.origin, within);
      return { MemoryType: MemoryType.ARRAY, Array: allocation.pointer as ArrayHandle, XInBytes, Y, Z };
    }
    const Device = allocation.pointer + offsetOf(placement, within);
    return { MemoryType: MemoryType.DEVICE, Device, Pitch: placement.pitch, Height: placement.sliceRows };
  }

  /** Cuts packed bytes into at most five boxes: the rest of a row and of a slice, whole slices, rows, and part of one. */
  *#runs(first: number, byteLength: number): Generator<Run> {
    const [rowBytes, height] = this.placement.size;
    const sliceBytes = rowBytes * height;
    for (let offset = 0; offset < byteLength; ) {
      const [position, left] = [first + offset, byteLength - offset];
      const [x, y] = [position % rowBytes, Math.floor(position / rowBytes) % height];
      let size: Triple = [rowBytes, height, Math.floor(left / sliceBytes)];
      if (x > 0 || left < rowBytes) size = [Math.min(rowBytes - x, left), 1, 1];
      else if (y > 0 || left < sliceBytes) size = [rowBytes, Math.min(height - y, Math.floor(left / rowBytes)), 1];
      yield { origin: [x, y, Math.floor(position / sliceBytes)], size, offset };
      offset += volumeOf(size);
    }
  }
}

function packedEnd(bytes: PackedBytes, { offset, size }: Run): End {
  const [Pitch, Height] = size;
  if (!ArrayBuffer.isView(bytes))
    return { MemoryType: MemoryType.DEVICE, Device: bytes.pointer + offset, Pitch, Height };
  const Host = new DataView(bytes.buffer, bytes.byteOffset + offset, volumeOf(size));
  return { MemoryType: MemoryType.HOST, Host, Pitch, Height };
}
