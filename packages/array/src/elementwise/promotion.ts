// Which dtype mixed operands give. The rules at run time and the static types read the same tables.

import { type DType, dtypes } from '../dtype.ts';

/** Every dtype, before all those that can hold it, with the next that can. As in NumPy, float64 "holds" an int64. */
const ladder = [
  ['bool', 'int8', 'uint8'],
  ['int8', 'int16', 'float16', 'bfloat16'],
  ['uint8', 'int16', 'uint16', 'float16', 'bfloat16'],
  ['int16', 'int32', 'float32'],
  ['uint16', 'int32', 'uint32', 'float32'],
  ['int32', 'int64'],
  ['uint32', 'int64', 'uint64'],
  ['int64', 'float64'],
  ['uint64', 'float64'],
  ['float16', 'float32'],
  ['bfloat16', 'float32'],
  ['float32', 'float64', 'complex64'],
  ['float64', 'complex128'],
  ['complex64', 'complex128'],
  ['complex128'],
] as const;

type Ladder = typeof ladder;
type Next<D> = Exclude<Extract<Ladder[number], readonly [D, ...unknown[]]>[number], D>;
type Holders<D> = D extends DType ? D | Holders<Next<D>> : never;
type First<Among, Rows = Ladder> = Rows extends readonly [readonly [infer D extends DType, ...unknown[]], ...infer Rest]
  ? D extends Among
    ? D
    : First<Among, Rest>
  : never;

/** A host item has a kind but no dtype, as a Python scalar in NumPy 2. A boolean counts as a `bool`. */
export type Weak = 'int' | 'float' | 'complex';

/** What promotion knows of an operand. */
export type OperandType = DType | Weak;

/** The dtype that each kind of host item has when no array says otherwise. */
export const weakDefaults = { int: 'int64', float: 'float64', complex: 'complex128' } as const;

type Strong<A, B> = First<Extract<Holders<A>, Holders<B>>>;
type Inexact = Holders<'float16' | 'bfloat16'>;
type WithWeak<D, W extends Weak> = D extends (W extends 'int' ? 'bool' : Exclude<DType, Inexact>)
  ? (typeof weakDefaults)[W]
  : W extends 'complex'
    ? Strong<D, 'complex64'>
    : D & DType;
type Pair<A, B> = A extends Weak
  ? B extends Weak
    ? Strong<(typeof weakDefaults)[A], (typeof weakDefaults)[B]>
    : WithWeak<B, A>
  : B extends Weak
    ? WithWeak<A, B>
    : Strong<A, B>;

/** `Promotion[A][B]` is the dtype of `a.add(b)`. A look-up, unlike a conditional type, keeps `NDArray` covariant. */
export type Promotion = { [A in OperandType]: { [B in OperandType]: Pair<A, B> } };

const order: readonly DType[] = ladder.map(([dtype]) => dtype);
const holders = {} as Record<DType, ReadonlySet<DType>>;
for (const [dtype, ...next] of [...ladder].reverse()) {
  holders[dtype] = new Set([dtype, ...next.flatMap((wider: DType) => [...holders[wider]])]);
}

/** Whether it is the type of a host item. */
export function isWeak(type: OperandType): type is Weak {
  return type === 'int' || type === 'float' || type === 'complex';
}

/** NumPy's `result_type`: the first dtype that holds every array, raised to the kind of any host item above it. */
export function promote(...types: readonly OperandType[]): DType {
  const strong = types.filter((type): type is DType => !isWeak(type));
  const dtype = order.find((candidate) => strong.every((type) => holders[type].has(candidate))) as DType;
  const { kind } = dtypes[dtype];
  const isInexact = kind === 'float' || kind === 'complex';
  if (types.includes('complex')) return isInexact ? promote(dtype, 'complex64') : weakDefaults.complex;
  if (types.includes('float') && !isInexact) return weakDefaults.float;
  return types.includes('int') && kind === 'bool' ? weakDefaults.int : dtype;
}

const kindRanks = { bool: 0, uint: 1, int: 2, float: 3, complex: 4 };

/** NumPy's `same_kind` casting, which `out` follows: to any size of the same kind, or to a higher kind. */
export function castsSameKind(from: DType, to: DType): boolean {
  return kindRanks[dtypes[from].kind] <= kindRanks[dtypes[to].kind];
}
