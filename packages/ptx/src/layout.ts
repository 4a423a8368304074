import type { Initializer, Variable } from './tree.ts';

/** The size in bytes of each type that a variable may have. A predicate has no address, and counts as one byte. */
export const TYPE_BYTES: ReadonlyMap<string, number> = new Map(
  Object.entries({
    1: 'b8 s8 u8 pred',
    2: 'b16 s16 u16 f16 bf16',
    4: 'b32 s32 u32 f32 f16x2 bf16x2',
    8: 'b64 s64 u64 f64 texref samplerref surfref',
    16: 'b128',
  }).flatMap(([bytes, names]) => names.split(' ').map((name) => [name, Number(bytes)] as const)),
);

/** How a variable lies in memory. */
export interface VariableLayout {
  /** 0 for an array of unknown length, such as dynamic shared memory. */
  readonly byteCount: number;
  readonly align: number;
  /** The size of one scalar. */
  readonly scalarBytes: number;
  /** The length of each dimension, and then that of the vector if it is one. */
  readonly shape: readonly number[];
}

/** The size and alignment of a variable or parameter. An initialiser gives `[]` its length. */
export function variableLayout(variable: Variable): VariableLayout {
  const scalarBytes = TYPE_BYTES.get(variable.type) ?? 0;
  const shape = variable.dimensions.map((length) => length ?? lengthOf(variable.initializer));
  if (variable.vectorLength > 1) shape.push(variable.vectorLength);
  return {
    byteCount: shape.reduce((product, length) => product * length, scalarBytes),
    align: Math.max(variable.align ?? 1, scalarBytes * variable.vectorLength),
    scalarBytes,
    shape,
  };
}

function lengthOf(initializer: Initializer | undefined): number {
  return initializer?.kind === 'list' ? initializer.elements.length : 0;
}
