// What an elementwise operation is given, and the checks of it.

import { type CudaError, cudaError, type DType, invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import { type Argument, cast, type Operation, type Term } from '../../codegen/expression.ts';
import { isPlainObject } from '../../core/arguments.ts';
import type { Item } from '../../core/dtype.ts';
import { isComplex } from '../../core/host-items.ts';
import { canBroadcast, type Shape, sameShape, showShape } from '../../core/layout.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import { castsSameKind, isWeak, type OperandType, promote } from '../../core/promotion.ts';

/**
 * An array, or a host item that stands for every element.
 *
 * A host item is a number, a bigint, a boolean or `{ re, im }`. It is an argument of the kernel, so a new value
 * compiles nothing, apart from a few exponents of `pow`.
 *
 * **Edge cases**
 *
 * | case | result |
 * |---|---|
 * | Integer overflow, and the least integer divided by -1 | Wraps |
 * | `floorDiv`, `mod`, `fmod` or `reciprocal` of an integer by 0 | 0 |
 * | A whole number that the dtype cannot hold, as in `uint8.add(300)` | Refused, except by comparisons, which are exact, by logical operations, and by `clip` if the bound has no effect |
 * | `int64` against `uint64` | Comparisons are exact; arithmetic is in `float64` |
 * | An integer to a negative power | `CU_INVALID_ARGUMENT`: at once for a host item, and for an array from each read of the result |
 * | A host item as the exponent of `ldexp` | It must fit `int32` |
 * | A shift by a negative count, or by the width or more | 0, or -1 for `rightShift` of a negative number |
 * | NaN in `minimum`, `maximum` or `clip` | NaN |
 * | The `minimum` of 0 and -0; their `maximum` | -0; 0 |
 * | Order of complex numbers | By the real parts, and then the imaginary |
 * | `float16` and `bfloat16` | Computed in `float32`, and rounded after each operation. `exp`, `erf` and `tanh` use faster approximations, so a result that is nearly halfway between two values may round to the other one |
 * | `astype` to an integer of NaN, or of a float out of its range | Unspecified, as in NumPy |
 *
 * Real functions have the accuracy that `Value` of `@cu/kernel` states. `sigmoid` rounds 16-bit floats only once.
 */
export type Operand = NDArray | Item;

/** What promotion knows of an operand, by its static type. A `number` that is not a literal may be whole or not. */
export type TypeOf<X> = X extends { readonly dtype: infer D extends DType }
  ? D
  : X extends boolean
    ? 'bool'
    : X extends bigint
      ? 'int'
      : X extends number
        ? number extends X
          ? 'int' | 'float'
          : `${X}` extends `${bigint}` | `${string}e+${string}`
            ? 'int'
            : 'float'
        : 'complex';

/** The options of an elementwise operation. */
export interface OutOptions<Out = NDArray> extends StreamOptions {
  /**
   * Where to write the result, which is broadcast to its shape and converted to its dtype. It may overlap an operand.
   *
   * The dtype of `out` must be of the result's kind or a higher one, in the order bool, unsigned, signed, float,
   * complex, as by NumPy's `same_kind`. An operation that gives a pair takes a list.
   */
  readonly out?: Out;
}

/** The keys of `OutOptions`. */
export const outKeys = ['out', 'stream'];

/** The type of a host item, or nothing for any other value. */
export function typeOfItem(value: unknown): OperandType | undefined {
  if (typeof value === 'number') return Number.isInteger(value) ? 'int' : 'float';
  if (typeof value === 'bigint') return 'int';
  if (typeof value === 'boolean') return 'bool';
  return isComplex(value) ? 'complex' : undefined;
}

/** The dtype of an array, or the type of a host item. Any other value is refused. */
export function typeOfOperand(call: string, value: unknown): OperandType {
  const type = isNDArray(value) ? value.dtype : typeOfItem(value);
  if (type) return type;
  throw notAnOperand(call, value);
}

/** An operand as operations are given it. */
export function argumentOf(call: string, value: unknown, slot: number): Argument {
  if (isNDArray(value)) return { kind: 'array', type: value.dtype, slot };
  return { kind: 'item', type: typeOfOperand(call, value), slot };
}

/** Numbers and not names, so that the key of a host boolean differs from that of a `bool` array. */
const itemKeys: Partial<Record<OperandType, number>> = { bool: 0, int: 1, float: 2, complex: 3 };

/** What tells the types of host items apart, from each other and from dtypes. Any other value is refused. */
export function itemKeyOf(call: string, value: unknown): unknown {
  const type = typeOfItem(value);
  if (type) return itemKeys[type];
  throw notAnOperand(call, value);
}

/** Takes the options off the end of a call's arguments. */
export function popOptions(args: unknown[]): OutOptions<unknown> | undefined {
  const last = args[args.length - 1];
  return last === undefined || (isPlainObject(last) && !isComplex(last)) ? (args.pop() as OutOptions) : undefined;
}

function notAnOperand(call: string, value: unknown): CudaError {
  const expected = 'an NDArray, a number, a bigint, a boolean or { re, im }';
  return invalid(call, expected, value, 'Make an array with cu.array(values), or cu.wrap(buffer).');
}

/** A result as `out` takes it: converted, but not to a lower kind. */
export function castForOut(call: string, result: Term, dtype: DType): Term {
  if (castsSameKind(result.type, dtype)) return cast(result, dtype);
  throw cudaError(
    'CU_WRONG_DTYPE',
    `${call} gives ${result.type}, and "out" is ${dtype}, which is of a lower kind.`,
    'To convert whatever is lost, use out.assign(result).',
  );
}

/** Throws unless an operand can be converted to the dtype that a user's operation has declared: not to a lower kind. */
export function checkDeclared(call: string, type: OperandType, index: number, dtype: DType): void {
  if (isWeak(type) ? promote(dtype, type) === dtype : castsSameKind(type, dtype)) return;
  throw cudaError(
    'CU_WRONG_DTYPE',
    `${call} takes ${dtype} for operand ${index + 1}, and was given ${type}, which is of a higher kind.`,
    'Convert it with astype().',
  );
}

/** An operand as a user's operation has declared it. */
export function declared(call: string, arg: Argument, index: number, dtype: DType): Term {
  checkDeclared(call, arg.type, index, dtype);
  return cast(arg, dtype);
}

/** Throws unless an operation can write values of shape `from` to an array of shape `to`. */
export function checkFits(
  { name: call, isAssignment }: Pick<Operation, 'name' | 'isAssignment'>,
  from: Shape,
  to: Shape,
): void {
  if (sameShape(from, to)) return;
  const extra = isAssignment ? Math.max(0, from.length - to.length) : 0;
  if (canBroadcast(from, [...new Array<number>(extra).fill(1), ...to])) return;
  throw cudaError(
    'CU_SHAPE_MISMATCH',
    `${call} cannot write values of shape ${showShape(from)} to an array of shape ${showShape(to)}.`,
    'They must broadcast to exactly that shape.',
  );
}

/** The `out` of a call with `count` results, as a list. Where there are several, any may be left out. */
export function listOfOut(call: string, out: unknown, count: number): readonly unknown[] {
  if (count === 1 && !Array.isArray(out)) return [out];
  if (count > 1 && Array.isArray(out) && out.length === count) return out;
  throw invalid(call, count === 1 ? 'an NDArray for "out"' : `a list of ${count} arrays for "out"`, out);
}
