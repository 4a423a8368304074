// The 128 bytes of a `CUtensorMap`. A GPU's are opaque, so these are the simulator's own. Each field holds what PTX's
// `tensormap.replace` takes for it, since kernels build maps with that from zeros.

/** The size of a map, and the alignment that a kernel needs of one. */
export const [TENSOR_MAP_BYTES, TENSOR_MAP_ALIGNMENT] = [128, 64];

/** The most dimensions that a map has. */
export const MAX_RANK = 5;

/** The most elements that a box has along each. */
export const MAX_BOX_LENGTH = 256;

/** The types of elements, by their codes in PTX. */
export const TENSOR_TYPES = 'u8 u16 u32 s32 u64 s64 f16 f32 f32.ftz f64 bf16 tf32 tf32.ftz'.split(' ');

/** The size of an element of one of those types. */
export function bytesOfTensorType(type: string): number {
  return Number(/\d+/.exec(type)) / 8;
}

/** The offset and size of each field. One with a value for each dimension has them in a row, innermost first. */
export const TENSOR_MAP_FIELDS = {
  global_address: [0, 8],
  global_stride: [8, 8],
  global_dim: [48, 8],
  box_dim: [88, 4],
  element_stride: [108, 1],
  /** One less than the number of dimensions. */
  rank: [113, 1],
  elemtype: [114, 1],
  interleave_layout: [115, 1],
  swizzle_mode: [116, 1],
  fill_mode: [117, 1],
} as const;

/** The name of a field. */
export type TensorMapField = keyof typeof TENSOR_MAP_FIELDS;

/** Sets a field, for dimension `axis` if it has one. */
export function setField(map: Buffer, field: TensorMapField, value: number, axis = 0): void {
  const [offset, size] = TENSOR_MAP_FIELDS[field];
  if (size === 8) map.writeBigUInt64LE(BigInt(value), offset + 8 * axis);
  else map.writeUIntLE(value % 2 ** (8 * size), offset + size * axis, size);
}

/** A map, as a copy reads it. Lists are by dimension, innermost first. */
export interface TensorMap {
  readonly address: number;
  /** Absent if the map's code for it is no type's. */
  readonly type: string | undefined;
  readonly sizes: readonly number[];
  /** In bytes, from the second dimension on. */
  readonly strides: readonly number[];
  readonly box: readonly number[];
  /** How many elements there are from one that is copied to the next. */
  readonly steps: readonly number[];
  readonly isInterleaved: boolean;
  /** 16 for no swizzle. */
  readonly swizzleBytes: number;
  readonly fillsWithNaN: boolean;
}

/** Reads a map's bytes. */
export function decodeTensorMap(map: Buffer): TensorMap {
  const get = (field: TensorMapField, axis = 0): number => {
    const [offset, size] = TENSOR_MAP_FIELDS[field];
    return size === 8 ? Number(map.readBigUInt64LE(offset + 8 * axis)) : map.readUIntLE(offset + size * axis, size);
  };
  const rank = Math.min(get('rank') + 1, MAX_RANK);
  const list = (field: TensorMapField, length = rank): number[] =>
    Array.from({ length }, (_, axis) => get(field, axis));
  return {
    address: get('global_address'),
    type: TENSOR_TYPES[get('elemtype')],
    sizes: list('global_dim'),
    strides: list('global_stride', rank - 1),
    box: list('box_dim'),
    steps: list('element_stride'),
    isInterleaved: get('interleave_layout') !== 0,
    swizzleBytes: 16 << (get('swizzle_mode') & 3),
    fillsWithNaN: get('fill_mode') !== 0,
  };
}
