// `cp.async.bulk.tensor` and `cp.reduce.async.bulk.tensor`, in tiled mode.

import { alignUp, swizzled, WINDOWS } from '../../address-space.ts';
import { unsupported } from '../../errors.ts';
import { FORMATS } from '../../numbers/formats.ts';
import type { Thread } from '../../runtime/thread.ts';
import { bytesOfTensorType, decodeTensorMap, MAX_BOX_LENGTH, type TensorMap } from '../../tensor-map.ts';
import { BulkUnit } from './bulk-copy.ts';
import { reductionOf } from './reductions.ts';
import { TensorMapAccess } from './tensor-map-access.ts';
import type { Transfer } from './transfer.ts';

/** Each half word of what takes the place of elements outside a tensor that asks for NaNs. */
const NAN_FILL = 0x7ff7;

/** The address of each row of a box in the tensor, in the order of shared memory, or -1 for one that is outside. */
function rowsOf({ address, sizes, strides, box, steps }: TensorMap, corner: readonly number[]): number[] {
  let rows = [address];
  for (const [outer, stride] of strides.entries()) {
    const along = (list: readonly number[]): number => list[outer + 1] as number;
    const [first, size, length, step] = [along(corner), along(sizes), along(box), along(steps)];
    const indices = Array.from({ length: Math.ceil(length / step) }, (_, at) => first + at * step);
    rows = indices.flatMap((index) =>
      rows.map((row) => (row < 0 || index < 0 || index >= size ? -1 : row + index * stride)),
    );
  }
  return rows;
}

function roundToTf32(data: DataView): void {
  for (let at = 0; at < data.byteLength; at += 4) {
    data.setInt32(at, FORMATS.tf32.encode(data.getFloat32(at, true), 'rn') << 13, true);
  }
}

/** One instruction that copies a box of a tensor to shared memory, or from it. */
export class TensorCopy extends BulkUnit {
  readonly #maps: TensorMapAccess;

  constructor(
    readonly isLoad: boolean,
    readonly reductionName: string | undefined,
    line: number,
  ) {
    super(isLoad ? 'shared' : 'global', isLoad ? 'global' : 'shared', reductionName !== undefined, line);
    this.#maps = new TensorMapAccess(line);
  }

  /** `tile` is the address in shared memory, and `corner` has the coordinates of the box's first element. */
  copy(
    thread: Thread,
    tile: number,
    mapLo: number,
    mapHi: number,
    barrier: number,
    mask: number,
    ...corner: number[]
  ): void {
    const map = this.#mapAt(thread, mapLo, mapHi, corner);
    this.checkAligned(thread, 'address in shared memory', tile, 128);
    const type = map.type as string;

    const rowBytes = ([count = 0]: readonly number[]): number => count * bytesOfTensorType(type);
    const [first, size, length] = [rowBytes(corner), rowBytes(map.sizes), rowBytes(map.box)];
    if (first % 16 !== 0)
      this.#refuse(thread, `a box that starts at byte ${first} of a row`, 'Start it at a multiple of 16 bytes.');
    const rows = rowsOf(map, corner);
    // A store writes whole chunks of 16 bytes, even the one in which the tensor's row ends.
    const reach = this.isLoad ? size : alignUp(size, 16);
    const [skipped, end] = [Math.max(-first, 0), Math.min(length, reach - first)];
    const pitch = Math.max(length, map.swizzleBytes);
    const reduction = this.reductionName === undefined ? undefined : reductionOf(this.reductionName, type);
    if (this.reductionName && !reduction)
      this.#refuse(thread, `a tensor of ${type}, which has no ${this.reductionName}`, 'Use another type.');

    const [inShared, inTensor] = this.isLoad ? [this.writer, this.reader] : [this.reader, this.writer];
    const addTensor = (transfer: Transfer): void => {
      if (this.isLoad && map.fillsWithNaN) new Uint16Array(transfer.data.buffer).fill(NAN_FILL);
      if (this.isLoad && type.startsWith('tf32')) transfer.convert = roundToTf32;
      for (const [index, row] of rows.entries()) {
        if (row >= 0) inTensor.add(transfer, thread, row + first + skipped, index * length + skipped, end - skipped);
      }
    };
    const addTile = (transfer: Transfer, start: number): void => {
      for (let index = 0; index < rows.length; index++) {
        // A store does not read what it has no place for.
        const [from, to] = this.isLoad ? [0, length] : [skipped, (rows[index] as number) < 0 ? 0 : end];
        for (let at = from; at < to; at += 16) {
          const address = swizzled(start + index * pitch + at, map.swizzleBytes);
          inShared.add(transfer, thread, address, index * length + at, 16);
        }
      }
    };
    const addSources = this.isLoad ? addTensor : (transfer: Transfer) => addTile(transfer, tile);
    const addTargets = this.isLoad ? addTile : addTensor;
    this.start(thread, { byteCount: rows.length * length, reduction, addSources, addTargets }, tile, barrier, mask);
  }

  #mapAt(thread: Thread, lo: number, hi: number, corner: readonly number[]): TensorMap {
    if (hi === WINDOWS.local || hi === WINDOWS.shared) {
      const remedy = 'Declare the parameter as const __grid_constant__ CUtensorMap, or keep the map in global memory.';
      thread.fail('CUDA_ERROR_ILLEGAL_ADDRESS', this.line, `used a tensor map in local or shared memory.`, remedy);
    }
    const map = decodeTensorMap(this.#maps.read(thread, 'generic', lo, hi));
    const { type, box, steps, isInterleaved } = map;
    const isBox = box.every((length) => length >= 1 && length <= MAX_BOX_LENGTH) && !steps.includes(0);
    if (!type || !isBox || ((box[0] as number) * bytesOfTensorType(type)) % 16 !== 0) {
      this.#refuse(
        thread,
        'bytes that are no tensor map',
        'Make one with TensorMap or cuTensorMapEncodeTiled, on this backend.',
      );
    }
    if (isInterleaved) throw unsupported(thread.block.grid.kernel.name(), this.line, 'an interleaved tensor map');
    if (box.length !== corner.length) {
      this.#refuse(
        thread,
        `${corner.length} coordinates for a tensor map of ${box.length} dimensions`,
        'Give one for each.',
      );
    }
    if (!this.isLoad && corner.some((index) => index < 0)) {
      this.#refuse(thread, `the coordinates (${corner.join(', ')})`, 'Only a load may start before the tensor does.');
    }
    return map;
  }

  #refuse(thread: Thread, what: string, remedy: string): never {
    return thread.fail('CUDA_ERROR_ILLEGAL_INSTRUCTION', this.line, `started a tensor copy with ${what}.`, remedy);
  }
}
