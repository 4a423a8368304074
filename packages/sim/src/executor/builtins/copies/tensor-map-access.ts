import type { PointerSpace } from '../../address-space.ts';
import { Accessor } from '../../runtime/accessor.ts';
import type { Thread } from '../../runtime/thread.ts';
import { MAX_RANK, setField, TENSOR_MAP_ALIGNMENT, TENSOR_MAP_BYTES, type TensorMapField } from '../../tensor-map.ts';

const CHUNK_BYTES = 16;

/** One instruction's reads and writes of whole tensor maps. */
export class TensorMapAccess {
  readonly #reader: Accessor;
  readonly #writer: Accessor;

  constructor(readonly line: number) {
    this.#reader = new Accessor('read', CHUNK_BYTES, 0, 0, line);
    this.#writer = new Accessor('write', CHUNK_BYTES, 0, 0, line);
  }

  read(thread: Thread, space: PointerSpace, lo: number, hi: number): Buffer {
    if (lo % TENSOR_MAP_ALIGNMENT !== 0) {
      const deed = `used a tensor map whose address is not a multiple of ${TENSOR_MAP_ALIGNMENT}.`;
      thread.fail(
        'CUDA_ERROR_MISALIGNED_ADDRESS',
        this.line,
        deed,
        'Pass it as a const __grid_constant__ CUtensorMap.',
      );
    }
    const map = Buffer.alloc(TENSOR_MAP_BYTES);
    for (let offset = 0; offset < map.length; offset += CHUNK_BYTES) {
      const at = this.#reader.reach(space, thread, lo, hi, offset);
      map.set(this.#reader.view.subarray(at, at + CHUNK_BYTES), offset);
    }
    return map;
  }

  write(thread: Thread, map: Buffer, space: PointerSpace, lo: number, hi: number): void {
    for (let offset = 0; offset < map.length; offset += CHUNK_BYTES) {
      const at = this.#writer.reach(space, thread, lo, hi, offset);
      this.#writer.view.set(map.subarray(offset, offset + CHUNK_BYTES), at);
    }
  }

  /** `tensormap.replace` */
  replace(
    thread: Thread,
    space: PointerSpace,
    lo: number,
    hi: number,
    field: TensorMapField,
    axis: number,
    value: number,
  ): void {
    const map = this.read(thread, space, lo, hi);
    setField(map, field, value, Math.min(axis, MAX_RANK - 1));
    this.write(thread, map, space, lo, hi);
  }
}
