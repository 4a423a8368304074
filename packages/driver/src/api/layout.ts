// How a JavaScript object becomes a C struct.

import { hostAddress } from '../native/koffi.ts';

const bytesOfKind = {
  int: 4,
  uint: 4,
  float: 4,
  uint64: 8,
  handle: 8,
  'host-source': 8,
  'host-destination': 8,
} as const;

/** How a field crosses to C. Each means what it does for a parameter. */
export type FieldKind = keyof typeof bytesOfKind;

/** What a layout may say besides its fields. */
export interface StructRules {
  /** Fields may be left out, and are zero then. Only such a struct can have a union, of which one member is given. */
  readonly isSparse?: true;
  /** What would make C overrun the host memory of a struct whose fields have the right types, if anything. */
  overrun?(struct: never): string | undefined;
}

/** Where a C struct keeps its fields, by paths such as `location.id` or `addressMode.0`. Its other bytes are zero. */
export interface StructLayout<Path extends string = string> extends StructRules {
  readonly byteCount: number;
  readonly offsets: Readonly<Record<Path, number>>;
  readonly kinds: Readonly<Record<Path, FieldKind>>;
}

/** Fields by their paths, each with its offset and kind. */
export type Fields<Path extends string = string> = Readonly<Record<Path, readonly [offset: number, kind: FieldKind]>>;

/** Describes a C struct. */
export function layout<Path extends string>(
  byteCount: number,
  fields: Fields<Path>,
  rules: StructRules = {},
): StructLayout<Path> {
  const column = (index: number) =>
    Object.fromEntries(Object.entries(fields as Fields).map(([path, field]) => [path, field[index]])) as never;
  return { byteCount, offsets: column(0), kinds: column(1), ...rules };
}

/** The size of a field. */
export function fieldBytes(kind: FieldKind): number {
  return bytesOfKind[kind];
}

/** The value at a path such as `location.id`. */
function fieldOf(struct: unknown, path: string): unknown {
  return path.split('.').reduce((value, key) => (value as Record<string, unknown> | undefined)?.[key], struct);
}

/** A field that a struct has a value for. */
export interface GivenField {
  readonly path: string;
  readonly offset: number;
  readonly kind: FieldKind;
  readonly value: unknown;
}

/** The fields of `struct`, without those that it may and does leave out. */
export function givenFields({ offsets, kinds, isSparse }: StructLayout, struct: unknown): GivenField[] {
  return Object.entries(offsets)
    .map(([path, offset]) => ({ path, offset, kind: kinds[path] as FieldKind, value: fieldOf(struct, path) }))
    .filter(({ value }) => !isSparse || value !== undefined);
}

/** A plain copy of `struct` that has only its fields, each as `convert` makes it. */
export function mapFields(layout: StructLayout, struct: unknown, convert: (field: GivenField) => unknown): object {
  type Members = Record<string, unknown>;
  const copy: Members = {};
  for (const field of givenFields(layout, struct)) {
    const keys = field.path.split('.');
    const last = keys.pop() as string;
    let members = copy;
    for (const key of keys) {
      members[key] ??= {};
      members = members[key] as Members;
    }
    members[last] = convert(field);
  }
  return copy;
}

/** Lays `values` out as a C array of structs. The caller keeps their host memory reachable. */
export function encodeStructs(layout: StructLayout, values: readonly unknown[]): DataView {
  const view = new DataView(new ArrayBuffer(layout.byteCount * values.length));
  for (const [index, struct] of values.entries()) {
    for (const { offset, kind, value } of givenFields(layout, struct)) {
      const at = index * layout.byteCount + offset;
      const number = ArrayBuffer.isView(value) ? hostAddress(value) : ((value as number | null) ?? 0);
      if (kind === 'float') view.setFloat32(at, number, true);
      else if (fieldBytes(kind) === 4) view.setInt32(at, number, true);
      else view.setBigUint64(at, BigInt(number), true);
    }
  }
  return view;
}
