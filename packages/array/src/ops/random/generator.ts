import { inspect } from 'node:util';
import { checkDType, checkOptions, cudaError, type DType, type DTypeKind, dtypes, invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import { current, type StreamState } from '@cu/context/internal';
import type { FloatType, IntegerType } from '@cu/kernel';
import { logNormal, normal, uniform } from '../../codegen/random/continuous.ts';
import { integers, poisson } from '../../codegen/random/discrete.ts';
import type { Sampler } from '../../codegen/random/sampler.ts';
import { checkNoExtra } from '../../core/arguments.ts';
import { checkArray, checkWritable } from '../../core/checks.ts';
import { type CreateOptions, chooseStream } from '../../core/choose-stream.ts';
import type { IndexDType } from '../../core/dtype.ts';
import { type Shape, type ShapeLike, sameShape, shapeOf, showShape } from '../../core/layout.ts';
import { isNDArray, type NDArray, produce } from '../../core/ndarray.ts';
import { Temporaries } from '../../schedule/temporaries.ts';
import { onStreamOf } from '../search/operands.ts';
import { categorical } from './categorical.ts';
import { draw } from './draw.ts';
import type { Drawing } from './drawing.ts';
import { type ChoiceOptions, type PermutationOptions, pickFrom } from './population.ts';
import { Sequence, unsigned } from './sequence.ts';

/** Which of a seed's streams to draw from, and where in it. */
export interface RandomOptions {
  /** From 0, the default, to 2^32 - 1. Those of one seed are independent. */
  readonly substream?: number;
  /** What the `position` of an earlier generator was, to go on from there. */
  readonly position?: number | bigint;
}

/** Where random numbers go. */
export interface DrawOptions<D extends DType> extends CreateOptions {
  /** An array or a view to fill, instead of a new one. It must have the shape, and gives the default dtype. */
  readonly out?: NDArray<D>;
}

/** The range of a draw, which has `low` and not `high`. */
export interface RangeOptions<D extends DType, Bound = number> extends DrawOptions<D> {
  readonly low?: Bound;
  readonly high?: Bound;
}

/** The mean of a normal distribution (0) and its standard deviation (1). */
export interface NormalOptions<D extends DType> extends DrawOptions<D> {
  readonly mean?: number;
  readonly std?: number;
}

/** The mean of a Poisson distribution (1). */
export interface PoissonOptions<D extends DType> extends DrawOptions<D> {
  readonly lambda?: number;
}

/** How to sample from logits. */
export interface CategoricalOptions<I extends IndexDType = IndexDType> extends StreamOptions {
  /** The axis of the choices, by default the last. */
  readonly axis?: number;
  /** What the logits are divided by (1); 0 takes the greatest. An array broadcasts to the result's shape. */
  readonly temperature?: number | NDArray;
  /** The type of the indices, by default `int64`. */
  readonly dtype?: I;
}

type DrawArguments = [shape: ShapeLike, dtype?: DType, options?: DrawOptions<DType>, ...extra: unknown[]];

interface Distribution {
  /** The kinds of dtype that it has. */
  readonly kinds: readonly DTypeKind[];
  /** The options that `sampler` takes, in order. */
  readonly keys: readonly string[];
  sampler(call: string, dtype: DType, ...options: unknown[]): Sampler;
}

const distributions = {
  uniform: { kinds: ['float'], keys: ['low', 'high'], sampler: uniform },
  normal: { kinds: ['float'], keys: ['mean', 'std'], sampler: normal },
  logNormal: { kinds: ['float'], keys: ['mean', 'std'], sampler: logNormal },
  poisson: { kinds: ['int', 'uint'], keys: ['lambda'], sampler: poisson },
  integers: { kinds: ['int', 'uint', 'bool'], keys: ['low', 'high'], sampler: integers },
} as const satisfies Record<string, Distribution>;

/** The draws of a generator: one method for each of `distributions`. */
export interface RandomGenerator {
  /** Floats of at least `low` (0) and less than `high` (1). */
  uniform<D extends FloatType = 'float64'>(shape: ShapeLike, dtype?: D, options?: RangeOptions<D>): NDArray<D>;
  /** Floats with a normal distribution. */
  normal<D extends FloatType = 'float64'>(shape: ShapeLike, dtype?: D, options?: NormalOptions<D>): NDArray<D>;
  /** Floats whose logarithms have a normal distribution, with this `mean` and `std`. */
  logNormal<D extends FloatType = 'float64'>(shape: ShapeLike, dtype?: D, options?: NormalOptions<D>): NDArray<D>;
  /** Counts with a Poisson distribution. */
  poisson<D extends IntegerType = 'int64'>(shape: ShapeLike, dtype?: D, options?: PoissonOptions<D>): NDArray<D>;
  /** Integers of at least `low` (0) and less than `high` (one past the dtype's greatest), all equally likely. */
  integers<D extends IntegerType | 'bool' = 'int64'>(
    shape: ShapeLike,
    dtype?: D,
    options?: RangeOptions<D, number | bigint>,
  ): NDArray<D>;
}

/** A stream of random numbers, which each draw continues. It has nothing on a device, so it serves any context. */
// biome-ignore lint/suspicious/noUnsafeDeclarationMerging: the static block implements the interface
export class RandomGenerator {
  readonly #sequence: Sequence;

  /** @internal */
  constructor(sequence: Sequence) {
    this.#sequence = sequence;
  }

  /** The key of Philox. */
  get seed(): bigint {
    return this.#sequence.seed;
  }

  /** Which of the seed's streams it is. */
  get substream(): number {
    return this.#sequence.substream;
  }

  /** How much of the stream has been used. Setting it to an earlier value repeats the draws since then. */
  get position(): bigint {
    return this.#sequence.position;
  }

  set position(position: number | bigint) {
    this.#sequence.position = unsigned('A generator', 'its position', position, 64);
  }

  /** The numbers from 0 to below `length` in a random order, or a copy of an array that is shuffled along an axis. */
  permutation<I extends IndexDType = 'int64'>(length: number, options?: PermutationOptions<I>): NDArray<I>;
  permutation<D extends DType>(x: NDArray<D>, options?: PermutationOptions<never>): NDArray<D>;
  permutation(from: unknown, options?: PermutationOptions, ...extra: []): NDArray {
    const call = 'random.permutation';
    checkNoExtra(call, extra);
    checkOptions(call, options, populationKeys(from));
    return this.#compose(call, [from], options, (drawing) =>
      pickFrom(drawing, from, undefined, { ...options, replace: false }),
    );
  }

  /** Numbers from 0 to below `length`, or slices of an array along an axis, chosen at random to fill `shape`. */
  choice<I extends IndexDType = 'int64'>(length: number, shape: ShapeLike, options?: ChoiceOptions<I>): NDArray<I>;
  choice<D extends DType>(x: NDArray<D>, shape: ShapeLike, options?: ChoiceOptions<never>): NDArray<D>;
  choice(from: unknown, size: ShapeLike, options?: ChoiceOptions, ...extra: []): NDArray {
    const call = 'random.choice';
    checkNoExtra(call, extra);
    checkOptions(call, options, ['replace', 'weights', ...populationKeys(from)]);
    const shape = shapeOf(call, size);
    return this.#compose(call, [from, options?.weights], options, (drawing) =>
      pickFrom(drawing, from, shape, options ?? {}),
    );
  }

  /** For each line of `logits`, an index with the chances `softmax(logits / temperature)`. -Infinity is never chosen. */
  categorical<I extends IndexDType = 'int64'>(logits: NDArray, options?: CategoricalOptions<I>): NDArray<I>;
  categorical(logits: NDArray, options?: CategoricalOptions, ...extra: []): NDArray {
    const call = 'random.categorical';
    checkNoExtra(call, extra);
    checkArray(call, logits);
    checkOptions(call, options, ['temperature', 'axis', 'dtype', 'stream']);
    return this.#compose(call, [logits, options?.temperature], options, (drawing) =>
      categorical(drawing, logits, options ?? {}),
    );
  }

  /** @internal */
  [inspect.custom](): string {
    return `RandomGenerator ${inspect({ seed: this.seed, substream: this.substream, position: this.position })}`;
  }

  static {
    for (const name of Object.keys(distributions) as (keyof typeof distributions)[]) {
      function value(this: RandomGenerator, ...args: DrawArguments): NDArray {
        return this.#draw(name, ...args);
      }
      Object.defineProperty(RandomGenerator.prototype, name, { value, writable: true, configurable: true });
    }
  }

  #compose(
    call: string,
    operands: unknown[],
    options: CreateOptions | undefined,
    make: (drawing: Drawing) => NDArray,
  ): NDArray {
    const hasArray = operands.some(isNDArray);
    if (hasArray && options?.context !== undefined) throw invalid(call, 'an array or "context", not both', options);
    using temporaries = new Temporaries(
      hasArray ? chooseStream(call, operands, options) : current.chooseStream(call, options),
    );
    return make({ call, temporaries, sequence: this.#sequence, on: onStreamOf(options) });
  }

  #draw(name: keyof typeof distributions, ...[size, wanted, options, ...extra]: DrawArguments): NDArray {
    const call = `random.${name}`;
    checkNoExtra(call, extra);
    const { kinds, keys, sampler }: Distribution = distributions[name];
    const out = options?.out;
    if (out !== undefined) checkArray(call, out);
    const dtype = wanted === undefined ? (out?.dtype ?? (kinds[0] === 'float' ? 'float64' : 'int64')) : wanted;
    checkKind(call, dtype, kinds);
    checkOptions(call, options, [...keys, 'out', 'context', 'stream']);
    const shape = shapeOf(call, size);
    const stream = out ? placeOfOut(call, out, shape, dtype, options) : current.chooseStream(call, options);
    const made = sampler(call, dtype, ...keys.map((key) => (options as Record<string, unknown> | undefined)?.[key]));
    if (!out) return produce(stream, shape, dtype, (result) => draw(stream, result, this.#sequence, made));
    draw(stream, out, this.#sequence, made);
    return out;
  }
}

/** A generator of Philox4x32-10. The same seed gives the same numbers on every device; without one, the system chooses. */
export function random(seed?: number | bigint, options?: RandomOptions, ...extra: []): RandomGenerator {
  const call = 'cu.random';
  checkNoExtra(call, extra);
  checkOptions(call, options, ['substream', 'position']);
  const { substream = 0, position = 0 } = options ?? {};
  const chosen = seed === undefined ? crypto.getRandomValues(new BigUint64Array(1))[0] : seed;
  const key = unsigned(call, 'the seed', chosen, 64);
  const sequence = new Sequence(key, Number(unsigned(call, '"substream"', substream, 32)));
  sequence.position = unsigned(call, '"position"', position, 64);
  return new RandomGenerator(sequence);
}

function populationKeys(from: unknown): string[] {
  return isNDArray(from) ? ['axis', 'stream'] : ['dtype', 'context', 'stream'];
}

function checkKind(call: string, dtype: DType, kinds: readonly DTypeKind[]): void {
  checkDType(call, dtype);
  if (kinds.includes(dtypes[dtype].kind)) return;
  const possible = Object.keys(dtypes).filter((name) => kinds.includes(dtypes[name as DType].kind));
  throw cudaError('CU_WRONG_DTYPE', `${call} cannot draw ${dtype}.`, `It draws ${possible.join(', ')}.`);
}

function placeOfOut(call: string, out: NDArray, shape: Shape, dtype: DType, options?: CreateOptions): StreamState {
  if (!sameShape(out.shape, shape)) {
    throw cudaError(
      'CU_SHAPE_MISMATCH',
      `${call} cannot put a draw of shape ${showShape(shape)} in an "out" of shape ${showShape(out.shape)}.`,
    );
  }
  if (out.dtype !== dtype)
    throw cudaError('CU_WRONG_DTYPE', `${call} cannot put ${dtype} in an "out" of ${out.dtype}.`);
  if (options?.context !== undefined) throw invalid(call, '"out" or "context", not both', options);
  checkWritable(call, out);
  return chooseStream(call, [out], options);
}
