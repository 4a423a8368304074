/** A `CUmemLocation`. */
export interface MemoryLocation {
  readonly type: number;
  readonly id: number;
}

/** A `CUmemPoolProps`. */
export interface PoolProperties {
  readonly allocType: number;
  readonly handleTypes: number;
  readonly location: MemoryLocation;
}

/** A `CUmemAccessDesc`. */
export interface AccessDescription {
  readonly location: MemoryLocation;
  readonly flags: number;
}

/** Where a C struct keeps its fields, by their paths. Its other bytes are zero. */
export interface StructLayout {
  readonly byteCount: number;
  readonly offsets: Readonly<Record<string, number>>;
}

/** The structs that driver functions take, by their C names. */
export const structs = {
  CUmemPoolProps: { byteCount: 88, offsets: { allocType: 0, handleTypes: 4, 'location.type': 8, 'location.id': 12 } },
  CUmemAccessDesc: { byteCount: 12, offsets: { 'location.type': 0, 'location.id': 4, flags: 8 } },
  CUlaunchConfig: {
    byteCount: 56,
    offsets: {
      gridDimX: 0,
      gridDimY: 4,
      gridDimZ: 8,
      blockDimX: 12,
      blockDimY: 16,
      blockDimZ: 20,
      sharedMemBytes: 24,
      hStream: 32,
    },
  },
} as const satisfies Record<string, StructLayout>;

/** The value at a path such as `location.id`. */
export function fieldOf(struct: unknown, path: string): unknown {
  return path.split('.').reduce((value, key) => (value as Record<string, unknown> | undefined)?.[key], struct);
}

/** Lays `values` out as a C array of structs whose fields are 32-bit integers. */
export function encodeStructs({ byteCount, offsets }: StructLayout, values: readonly unknown[]): DataView {
  const view = new DataView(new ArrayBuffer(byteCount * values.length));
  for (const [index, value] of values.entries()) {
    for (const [path, offset] of Object.entries(offsets)) {
      view.setInt32(index * byteCount + offset, fieldOf(value, path) as number, true);
    }
  }
  return view;
}
