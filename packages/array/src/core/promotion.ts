// Which dtype mixed operands give, and which a reduction does. Each rule at run time has its static twin beside it.

import { type DType, dtypes, isHalf } from '@cu/base';
import { partType } from './dtype.ts';

/** The promotion lattice in topological order: each dtype, then the next dtypes that can hold it. As in NumPy, float64 "holds" an int64. */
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

/** A host item has a kind but no dtype, as a Python scalar in NumPy 2. A boolean counts as a `bool`. */
export type Weak = 'int' | 'float' | 'complex';

/** What promotion knows of an operand. */
export type OperandType = DType | Weak;

type Ladder = typeof ladder;
type Next<D> = Exclude<Extract<Ladder[number], readonly [D, ...unknown[]]>[number], D>;
type Holders<D> = D extends DType ? D | Holders<Next<D>> : never;
type First<Among, Rungs = Ladder> = Rungs extends readonly [readonly [infer D, ...unknown[]], ...infer Rest]
  ? D extends Among
    ? D
    : First<Among, Rest>
  : never;

/** The dtypes that an operand of type `T` can be promoted to. */
type Targets<T> = T extends Weak ? DType : Holders<T>;
type Raised<D, T> = T extends 'complex'
  ? D extends Holders<'float16' | 'bfloat16'>
    ? First<Extract<Holders<D>, Holders<'complex64'>>>
    : 'complex128'
  : T extends 'float'
    ? D extends Holders<'float16' | 'bfloat16'>
      ? D
      : 'float64'
    : [T, D] extends ['int', 'bool']
      ? 'int64'
      : D;

/** `T`, which is a dtype. Asserting so keeps the compiler from trying every case of a generic `T`. */
export type AsDType<T> = [T] extends [infer D extends DType] ? D : never;

/** What `promote` gives, for up to three operands. Of unions, it is the union over each choice. */
export type Promoted<A, B = 'bool', C = 'bool'> = AsDType<EachPromoted<A, B, C>>;

type EachPromoted<A, B, C> = A extends OperandType
  ? B extends OperandType
    ? C extends OperandType
      ? Raised<Raised<Raised<First<Extract<Extract<Targets<A>, Targets<B>>, Targets<C>>>, A>, B>, C>
      : never
    : never
  : never;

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
  if (types.includes('complex')) return isInexact ? promote(dtype, 'complex64') : 'complex128';
  if (types.includes('float') && !isInexact) return 'float64';
  return types.includes('int') && kind === 'bool' ? 'int64' : dtype;
}

const kindRanks = { bool: 0, uint: 1, int: 2, float: 3, complex: 4 };

/** NumPy's `same_kind` casting, which `out` follows: to any size of the same kind, or to a higher kind. */
export function castsSameKind(from: DType, to: DType): boolean {
  return kindRanks[dtypes[from].kind] <= kindRanks[dtypes[to].kind];
}

type Unsigned = Extract<DType, `uint${string}`>;
type Whole = Extract<DType, 'bool' | `${string}int${string}`>;

/** `SumType[D]` is the dtype of a sum or a product. A look-up, unlike a conditional type, keeps `NDArray` covariant. */
export type SumType = { [D in DType]: D extends Unsigned ? 'uint64' : D extends Whole ? 'int64' : D };

/** Bools and integers are summed in 64 bits. */
export function sumType(dtype: DType): DType {
  if (!isWhole(dtype)) return dtype;
  return dtypes[dtype].kind === 'uint' ? 'uint64' : 'int64';
}

/** `MeanType[D]` is the dtype of a mean. */
export type MeanType = { [D in DType]: D extends Whole ? 'float64' : D };

/** The mean of bools and integers is a float64. */
export function meanType(dtype: DType): DType {
  return isWhole(dtype) ? 'float64' : dtype;
}

/** `SpreadType[D]` is the dtype of a variance or a norm. */
export type SpreadType = {
  [D in DType]: D extends 'complex64' ? 'float32' : D extends Whole | 'complex128' ? 'float64' : D;
};

/** As `meanType`, but real. */
export function spreadType(dtype: DType): DType {
  return partType(meanType(dtype));
}

/** What results of `dtype` are computed in: the 16-bit floats in float32. */
export function workingType(dtype: DType): DType {
  return isHalf(dtype) ? 'float32' : dtype;
}

/** Whether it is bool or an integer type. */
export function isWhole(dtype: DType): boolean {
  const { kind } = dtypes[dtype];
  return kind !== 'float' && kind !== 'complex';
}
