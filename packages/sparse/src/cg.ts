// Conjugate gradients. Every number stays on the device, and the host only looks now and then whether to stop. Once the
// residual is small enough, further steps change nothing, so the result does not depend on how often it looks.

import * as cu from '@cu/array';
import { checkNoExtra, checkVector, composeAsync, promote, runScope, showShape } from '@cu/array/internal';
import { checkOptions, checkSignal, cudaError, invalid } from '@cu/base';
import type { StreamOptions, WaitOptions } from '@cu/context';
import { CsrMatrix } from './matrix.ts';

/** A square matrix, or a function that multiplies a vector by one. The function runs in a scope, and must not write its argument. */
export type Operator<D extends cu.DType = cu.DType> = CsrMatrix | ((x: cu.NDArray<D>) => cu.NDArray);

/** How to solve. It stops once the residual's norm is at most `max(rtol * norm(b), atol)`. */
export interface CgOptions<D extends cu.DType = cu.DType> extends StreamOptions, WaitOptions {
  /** The first guess. The default is zeros. */
  readonly x0?: cu.NDArray<D>;
  /** The default is 1e-5. */
  readonly rtol?: number;
  /** The default is 0. */
  readonly atol?: number;
  /** The default is ten times the number of unknowns. */
  readonly maxIterations?: number;
  /** Something near the matrix's inverse, which is symmetric and definite too. */
  readonly preconditioner?: Operator<D>;
}

/** What conjugate gradients found. */
export interface CgResult<D extends cu.DType = cu.DType> {
  readonly x: cu.NDArray<D>;
  /** Whether the residual became small enough within `maxIterations`. */
  readonly converged: boolean;
  readonly iterations: number;
  /** The norm of `b - a x`, as the iteration has kept track of it. */
  readonly residual: number;
}

type Apply = (x: cu.NDArray) => cu.NDArray;

interface State {
  readonly x: cu.NDArray;
  readonly residual: cu.NDArray;
  readonly direction: cu.NDArray;
  /** The last residual's product with its preconditioned self. */
  readonly rho: cu.NDArray;
  readonly squaredNorm: cu.NDArray;
  readonly iterations: cu.NDArray;
}

const call = 'sparse.cg';
const solvedTypes: readonly cu.DType[] = ['float32', 'float64', 'complex64', 'complex128'];
/** A look drains the stream, and a step past the solution is wasted. This keeps both to a small part of the work. */
const stepsBeforeLook = (done: number): number => Math.min(32, Math.max(4, done >> 3));

/**
 * Solves `a x = b`, where `a` is symmetric (or Hermitian) and definite. `x` has the dtype of `b`.
 *
 * `b` is a vector of `float32`, `float64` or complex numbers. At `maxIterations` it stops with `converged: false`.
 *
 * Rounding can make the true residual larger than the reported one. A residual that is not finite, as from a NaN or a
 * singular matrix, is `CU_INVALID_ARGUMENT`.
 *
 * The host looks at the residual every 4 to 32 steps, so a function may be called some more times than `iterations`
 * says. Those steps change nothing. Leave the matrices alone until the promise has settled.
 *
 * Unlike SciPy's, it has no `callback`, and throws where SciPy would return NaN. SciPy's `maxiter` and `M` are
 * `maxIterations` and `preconditioner`. Whatever the tolerances, it stops at a residual of about 1e-12 times the
 * largest element of `b` in single precision, and 1e-100 times in double.
 */
export async function cg<D extends cu.DType>(
  a: Operator<NoInfer<D>>,
  b: cu.NDArray<D>,
  options?: CgOptions<NoInfer<D>>,
  ...extra: []
): Promise<CgResult<D>> {
  checkNoExtra(call, extra);
  checkOptions(call, options, ['x0', 'rtol', 'atol', 'maxIterations', 'preconditioner', 'stream', 'signal']);
  checkVector(call, 'b', b);
  if (!solvedTypes.includes(b.dtype)) {
    const remedy = "Convert it with b.astype('float32').";
    throw cudaError(
      'CU_WRONG_DTYPE',
      `${call} needs b in one of ${solvedTypes.join(', ')}, and was given ${b.dtype}.`,
      remedy,
    );
  }
  const { x0, rtol = 1e-5, atol = 0, maxIterations = 10 * b.size, preconditioner, signal } = options ?? {};
  checkSignal(call, signal);
  for (const [key, value] of Object.entries({ rtol, atol })) {
    if (!(Number.isFinite(value) && value >= 0)) throw invalid(call, `a number of at least 0 for "${key}"`, value);
  }
  if (!(Number.isInteger(maxIterations) && maxIterations >= 0))
    throw invalid(call, 'a count for "maxIterations"', maxIterations);
  if (x0 !== undefined) checkLike(b, 'x0', x0);
  const multiply = applierOf('the matrix', a, b);
  const precondition = preconditioner === undefined ? undefined : applierOf('the preconditioner', preconditioner, b);

  return composeAsync(call, [b, x0], options, async () => {
    if (b.size === 0) return { x: b.copy(), converged: true, iterations: 0, residual: 0 };
    let { state, scale, limit, target, guess } = runScope(() => begin(multiply, b, x0, rtol, atol), true);
    for (let done = 0; ; ) {
      const { squaredNorm, iterations } = state;
      const progress = () => [squaredNorm.le(limit), squaredNorm.sqrt().astype('float64').mul(scale), iterations];
      const [isSmall, residual, count] = await cu.scope(() => cu.stack(progress()).data({ signal }));
      if (!Number.isFinite(residual)) throw breakdown(Number(count));
      if (isSmall && guess && (await dwarfs(guess, state.x, signal))) {
        guess = state.x.copy();
        const x = state.x;
        state = { ...runScope(() => stateAt(x, target.sub(multiply(x))), true), iterations };
        continue;
      }
      if (isSmall || done === maxIterations) {
        const x = state.x.mul(scale) as cu.NDArray<D>;
        return { x, converged: Boolean(isSmall), iterations: Number(count), residual: Number(residual) };
      }
      for (const end = Math.min(maxIterations, done + stepsBeforeLook(done)); done < end; done++) {
        const old = state;
        state = runScope(() => step(old, limit, multiply, precondition), true);
        for (const array of Object.values(old)) array.dispose();
      }
    }
  });
}

/** Whether the rounding errors of a guess are too large for the solution. The iteration cannot see them, and must start again. */
async function dwarfs(guess: cu.NDArray, x: cu.NDArray, signal: AbortSignal | undefined): Promise<boolean> {
  return Boolean(await cu.scope(() => guess.abs().max().div(16).gt(x.abs().max()).item({ signal })));
}

function checkLike(b: cu.NDArray, name: string, x: unknown): asserts x is cu.NDArray {
  checkVector(call, name, x, b.size);
  if (x.dtype !== b.dtype) throw wrongType(b, name, x.dtype);
}

function wrongType(b: cu.NDArray, name: string, dtype: cu.DType): Error {
  const remedy = 'Convert one of them with astype().';
  return cudaError('CU_WRONG_DTYPE', `${call} was given b in ${b.dtype}, and ${name} in ${dtype}.`, remedy);
}

function applierOf(name: string, operator: unknown, b: cu.NDArray): Apply {
  if (typeof operator === 'function') {
    return (x) => {
      const result: unknown = operator(x);
      checkLike(b, `the result of ${name}`, result);
      return result;
    };
  }
  if (!(operator instanceof CsrMatrix)) {
    throw invalid(
      call,
      `a CsrMatrix or a function for ${name}`,
      operator,
      'For a dense array a, pass (x) => a.dot(x).',
    );
  }
  if (operator.shape.some((length) => length !== b.size)) {
    const given = showShape(operator.shape);
    throw cudaError(
      'CU_SHAPE_MISMATCH',
      `${call} needs ${name} with the shape [${b.size}, ${b.size}], and was given ${given}.`,
    );
  }
  if (promote(operator.dtype, b.dtype) !== b.dtype) throw wrongType(b, name, operator.dtype);
  return (x) => operator.dot(x);
}

/** The inner product, which is real wherever the method takes one. */
function inner(x: cu.NDArray, y: cu.NDArray): cu.NDArray {
  return x.conj().mul(y).real().sum();
}

/** Starts on the problem divided by a power of two near the size of `b`, so that squares neither overflow nor vanish. */
function begin(multiply: Apply, b: cu.NDArray, x0: cu.NDArray | undefined, rtol: number, atol: number) {
  const largest = b.abs().max();
  const [, exponent] = largest.frexp();
  const scale = cu.onesLike(largest).ldexp(exponent.sub(1));
  const target = b.div(scale);
  // If b is zero, so is the solution, which no relative tolerance would let another guess reach.
  const x = x0 ? cu.where(largest.eq(0), 0, x0.div(scale)) : cu.zerosLike(b);
  const residual = x0 ? target.sub(multiply(x)) : target.copy();
  const absolute = scale.astype('float64').rdiv(atol).astype(scale.dtype);
  // With no tolerance it stops far below rounding errors, and before the products that it divides by have vanished.
  const least = scale.dtype === 'float32' ? 1e-12 : 1e-100;
  const limit = inner(target, target).sqrt().mul(rtol).maximum(absolute).maximum(least).square();
  return { state: stateAt(x, residual), scale, limit, target, guess: x0 && x.copy() };
}

function stateAt(x: cu.NDArray, residual: cu.NDArray): State {
  const squaredNorm = inner(residual, residual);
  return {
    x,
    residual,
    direction: cu.zerosLike(x),
    rho: cu.onesLike(squaredNorm),
    squaredNorm,
    iterations: cu.zerosLike(squaredNorm, 'float64'),
  };
}

function step(old: State, limit: cu.NDArray, multiply: Apply, precondition: Apply | undefined): State {
  const isActive = old.squaredNorm.gt(limit);
  const guide = precondition?.(old.residual) ?? old.residual;
  const rho = precondition ? inner(old.residual, guide) : old.squaredNorm.copy();
  const direction = guide.add(old.direction.mul(cu.where(isActive, rho.div(old.rho), 0)));
  const image = multiply(direction);
  const length = cu.where(isActive, rho.div(inner(direction, image)), 0);
  const residual = old.residual.sub(image.mul(length));
  return {
    x: old.x.add(direction.mul(length)),
    residual,
    direction,
    rho,
    squaredNorm: cu.where(isActive, inner(residual, residual), old.squaredNorm),
    iterations: old.iterations.add(isActive),
  };
}

function breakdown(iterations: number): Error {
  return cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} found a residual that is not finite after ${iterations} ${iterations === 1 ? 'iteration' : 'iterations'}.`,
    'The matrix and the preconditioner must be symmetric and definite, and no value may be NaN or infinite.',
  );
}
