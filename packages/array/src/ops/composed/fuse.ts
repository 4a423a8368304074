import { checkOptions, invalid } from '@cu/base';
import { current } from '@cu/context/internal';
import { cast } from '../../codegen/expression.ts';
import { isPlainObject } from '../../core/arguments.ts';
import { checkArray, outsOverlap } from '../../core/checks.ts';
import { chooseStream } from '../../core/choose-stream.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import { overlaps } from '../../core/overlap.ts';
import { promote } from '../../core/promotion.ts';
import { currentScope, type Scope } from '../../core/scope.ts';
import { scope } from '../../lazy/scope.ts';
import { type OutOptions, outKeys, popOptions } from '../elementwise/operand.ts';
import { operator } from '../elementwise/operate.ts';

/** Where a fused function's results go: their own structure, of which any part may be left out. */
export type OutFor<R> = R extends NDArray ? R : { readonly [K in keyof R]?: OutFor<R[K]> | undefined };

/** A fused function takes the arguments of the original, and then options. */
export type Fused<Args extends readonly unknown[], R> = (...args: [...Args, options?: OutOptions<OutFor<R>>]) => R;

/** The empty tuple makes the compiler take a returned list for a tuple. */
// biome-ignore lint/suspicious/noConfusingVoidType: a function that only updates in place returns nothing
type Returned = object | [] | void;

const call = 'cu.fuse';

const copy = operator({ name: call, build: (result) => [cast(result, promote(result.type))] });

/**
 * Makes a function that calls `fn` in a `scope`, so that its operations run together. It takes `{ out, stream }` after its
 * arguments.
 *
 * ```ts
 * const f = cu.fuse((a, b, c) => a.mul(2).add(b.mul(c)).sub(1));
 * ```
 *
 * | option | meaning |
 * |---|---|
 * | `out` | Where the results go, as for an operation. It has the structure of the result, in lists and plain objects, and any part may be left out. The results are written together, so `out` may name the arguments. `fn` must be synchronous |
 * | `stream` | The current stream while `fn` runs |
 *
 * A last argument that is a plain object, other than `{ re, im }`, is taken for the options. To pass one to `fn`, put
 * `{}` after it.
 */
export function fuse<Args extends readonly unknown[] = NDArray[], R extends Returned = NDArray>(
  fn: (...args: Args) => R,
): Fused<Args, R>;
export function fuse(fn: (...args: unknown[]) => unknown): (...args: unknown[]) => unknown {
  if (typeof fn !== 'function') throw invalid(call, 'a function', fn);
  return (...args) => {
    const options = popOptions(args);
    checkOptions(call, options, outKeys);
    const { out, stream } = options ?? {};
    const run = (): unknown =>
      scope(() => {
        (currentScope() as Scope).fn = fn;
        return out === undefined ? fn(...args) : deliver(fn(...args), out);
      });
    if (stream === undefined) return run();
    if (args.some(isNDArray)) chooseStream(call, args, options);
    else current.chooseStream(call, options);
    return stream.run(run);
  };
}

/** `result`, with each array that has a place in `out` moved there. */
function deliver(result: unknown, out: unknown): unknown {
  const moves: [from: NDArray, to: NDArray][] = [];
  const replace = (part: unknown, place: unknown): unknown => {
    if (place === undefined) return part;
    if (isNDArray(part)) {
      checkArray(call, place);
      if (moves.some(([, other]) => overlaps(place, other))) throw outsOverlap(call);
      moves.push([part, place]);
      return place;
    }
    const isList = Array.isArray(part);
    if (!isList && !isPlainObject(part))
      throw invalid(call, 'no "out" for what is not an array, a list or a plain object', place);
    const keys = Object.keys(part);
    if (
      !(isList ? Array.isArray(place) : isPlainObject(place)) ||
      Object.keys(place as object).some((key) => !keys.includes(key))
    ) {
      throw invalid(call, `${isList ? `a list of ${keys.length}` : `{ ${keys.join(', ')} }`} for "out"`, place);
    }
    const entries = keys.map(
      (key) => [key, replace(Reflect.get(part, key), Reflect.get(place as object, key))] as const,
    );
    return isList ? entries.map(([, each]) => each) : Object.fromEntries(entries);
  };
  const delivered = replace(result, out);
  // A result may be an argument that another result goes to.
  const sources = moves.map(([from]) => (moves.some(([, to]) => overlaps(from, to)) ? copy([from]) : from));
  for (const [index, [, to]] of moves.entries()) copy([sources[index]], { out: to });
  return delivered;
}
