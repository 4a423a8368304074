// Correctly rounded division of floats. For float32 the device's own has a branch for each quotient, repeats the work on a
// divisor that does not change, and is slow for a dividend of 0, which masks and images are full of.

import { loopWhile, select, type Value, variable, when } from '@cu/kernel';
import { type AnyValue, instruction, statement } from '@cu/kernel/internal';
import { type Element, elementVariable, isFromInteger, setElement } from './element.ts';

/** While a vector is traced: for each of its quotients, whether the quick way was safe. */
let safeties: Value<'bool'>[] | undefined;

/** `a / b`, of floats of any size. */
export function floatQuotient(a: AnyValue, b: AnyValue): AnyValue {
  if (a.type === 'bfloat16') return floatQuotient(a.to('float32'), b.to('float32')).to(a.type);
  if (a.type !== 'float32') return a.div(b);
  if (safeties) {
    safeties.push(isModerate(a, b));
    return quickQuotient(a, b);
  }
  // A small number stands in for 0. Its quotient has the right sign, and is finite unless `b` is 0 or NaN.
  const isZero = a.eq(0);
  const result: AnyValue = select(isZero, 2 ** -30, a).div(b);
  return select(isZero, a.mul(result), result);
}

/** A product with the reciprocal, corrected by its exact remainder (Markstein). */
function quickQuotient(a: AnyValue, b: AnyValue): AnyValue {
  const [rough, negated]: [AnyValue, AnyValue] = [instruction('float32', 'rcp.approx.ftz.f32', b), b.neg()];
  const inverse = rough.mulAdd(rough.mulAdd(negated, 1), rough);
  const guess = a.mul(inverse);
  const corrected = guess.mulAdd(negated, a).mulAdd(inverse, guess);
  // The correction would lose the sign of a dividend of -0.
  return isFromInteger(a) ? corrected : instruction('float32', 'copysign.f32', guess, corrected);
}

/** Whether no step of `quickQuotient` can overflow or underflow. */
function isModerate(a: AnyValue, b: AnyValue): Value<'bool'> {
  const size = b.abs();
  const isDivisorModerate = size.gt(2 ** -40).and(size.lt(2 ** 40));
  if (isFromInteger(a)) return isDivisorModerate;
  // Twice the bits of a float lack its sign, and one less than that is the greatest word for a zero.
  const isNotTiny = a
    .bitsAs('uint32')
    .mulAdd(2, 2 ** 32 - 1)
    .ge((127 - 80) * 2 ** 24);
  return isDivisorModerate.and(isNotTiny).and(a.abs().lt(2 ** 80));
}

/**
 * Traces a function for each element of a vector. Its quotients are made the quick way, and one branch redoes the vector
 * if that was not safe for any of them.
 */
export function evaluateVector(
  argsOfEach: readonly Element[][],
  evaluate: (args: Element[]) => readonly Element[],
): (readonly Element[])[] {
  const own: Value<'bool'>[] = [];
  let quick: (readonly Element[])[];
  safeties = argsOfEach.length > 1 ? own : undefined;
  try {
    quick = argsOfEach.map((args) => evaluate(args));
  } finally {
    safeties = undefined;
  }
  if (own.length === 0) return quick;

  const results = quick.map((each) => each.map(elementVariable));
  when(own.reduce((all, each) => all.and(each)).not(), () => {
    // A loop keeps this short to compile. Registers have no index, so the elements move past its one copy of the function.
    const first = argsOfEach[0] as Element[];
    const isShared = (at: number): boolean => argsOfEach.every((args) => args[at] === first[at]);
    const queue = argsOfEach.map((args) => args.map((arg, at) => (isShared(at) ? arg : elementVariable(arg))));
    const left = variable('uint32', queue.length);
    const goesOn = (): Value<'bool'> => {
      statement('.pragma "nounroll"');
      return left.ne(0);
    };
    loopWhile(goesOn, () => {
      shift(results, evaluate(queue[0] as Element[]));
      shift(queue, queue.at(-1) as Element[]);
      left.set(left.sub(1));
    });
  });
  return results;
}

/** Sets each row of variables to the next, and the last row to `incoming`. */
function shift(rows: readonly Element[][], incoming: readonly Element[]): void {
  for (const [at, row] of rows.entries()) {
    for (const [column, target] of row.entries()) {
      const next = (rows[at + 1] ?? incoming)[column] as Element;
      if (next !== target) setElement(target, next);
    }
  }
}
