import {
  bytesOfTensorType,
  MAX_BOX_LENGTH,
  MAX_RANK,
  setField,
  TENSOR_MAP_BYTES,
  TENSOR_TYPES,
} from '../../executor/tensor-map.ts';
import { refuse } from '../common/refusal.ts';
import { architectureOf } from '../contexts/profile.ts';
import type { Handlers } from './handlers.ts';

/** PTX's names for the types, in the order of `CUtensorMapDataType`, which is not PTX's. */
const typeNames = 'u8 u16 u32 s32 u64 s64 f16 f32 f64 bf16 f32.ftz tf32 tf32.ftz'.split(' ');

function check(holds: boolean, rule: string): void {
  if (!holds) refuse('INVALID_VALUE', rule);
}

/** The descriptors of tensor copies. */
export const tensorMapCalls = {
  cuTensorMapEncodeTiled(
    call,
    dataType,
    rank,
    address,
    sizes,
    strides,
    box,
    steps,
    interleave,
    swizzle,
    promotion,
    fill,
  ) {
    const { profile } = call.current().device;
    if (architectureOf(profile) < 90) refuse('NOT_SUPPORTED', 'Tensor maps need sm_90 or later.');
    const type = typeNames[dataType] ?? refuse('INVALID_VALUE', 'There is no such type of element.');
    const isWithin = (list: readonly number[], length: number, most: number, least = 1): boolean =>
      list.slice(0, length).filter((value) => value >= least && value <= most).length === length;
    check(
      isWithin([swizzle, promotion], 2, 3, 0) && isWithin([interleave], 1, 2, 0) && isWithin([fill], 1, 1, 0),
      'There is no such mode.',
    );
    check(
      isWithin([rank], 1, MAX_RANK, interleave ? 3 : 1),
      `A tensor has from ${interleave ? 3 : 1} to ${MAX_RANK} dimensions.`,
    );
    const alignment = interleave === 2 ? 32 : 16;
    const isAligned = [address, ...strides.slice(0, rank - 1)].every((bytes) => bytes % alignment === 0);
    check(isAligned, `The address and the strides must be multiples of ${alignment} bytes.`);
    check(isWithin(sizes, rank, 2 ** 32), 'Each size is from 1 to 2^32.');
    check(isWithin(strides, rank - 1, 2 ** 40 - 1, 0), 'Each stride is below 2^40 bytes.');
    check(isWithin(box, rank, MAX_BOX_LENGTH), `Each length of the box is from 1 to ${MAX_BOX_LENGTH}.`);
    check(isWithin(steps, rank, 8), 'Each element stride is from 1 to 8.');
    const rowBytes = (box[0] as number) * bytesOfTensorType(type);
    check(interleave > 0 || rowBytes % 16 === 0, `A row of the box has ${rowBytes} bytes, and needs a multiple of 16.`);
    check(
      interleave > 0 || swizzle === 0 || rowBytes <= 16 << swizzle,
      `A row of the box has ${rowBytes} bytes, and the swizzle ${16 << swizzle}.`,
    );
    const boxBytes = box
      .slice(1, rank)
      .reduce((bytes, length, outer) => bytes * Math.ceil(length / (steps[outer + 1] as number)), rowBytes);
    const sharedBytes = profile.attributes.MAX_SHARED_MEMORY_PER_MULTIPROCESSOR;
    check(
      boxBytes <= sharedBytes,
      `The box has ${boxBytes} bytes, and a multiprocessor's shared memory ${sharedBytes}.`,
    );
    check(fill === 0 || type.includes('f'), 'Only floats can be filled with NaN.');

    const map = Buffer.alloc(TENSOR_MAP_BYTES);
    setField(map, 'global_address', address);
    setField(map, 'rank', rank - 1);
    setField(map, 'elemtype', TENSOR_TYPES.indexOf(type));
    setField(map, 'interleave_layout', interleave);
    setField(map, 'swizzle_mode', swizzle);
    setField(map, 'fill_mode', fill);
    for (let axis = 0; axis < rank; axis++) {
      setField(map, 'global_dim', sizes[axis] as number, axis);
      setField(map, 'box_dim', box[axis] as number, axis);
      setField(map, 'element_stride', steps[axis] as number, axis);
      if (axis > 0) setField(map, 'global_stride', strides[axis - 1] as number, axis - 1);
    }
    return map.toString('hex');
  },
} satisfies Partial<Handlers>;
