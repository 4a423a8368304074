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
import { type CreateOptions, chooseStream, onStreamOf } from '../../core/choose-stream.ts';
import type { IndexDType } from '../../core/dtype.ts';
import { type Shape, type ShapeLike, sameShape, shapeOf, showShape } from '../../core/layout.ts';
import { isNDArray, type NDArray, produce } from '../../core/ndarray.ts';
import { Temporaries } from '../../schedule/temporaries.ts';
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
  /**
   * What the logits are divided by (1); 0 takes the greatest. An array broadcasts to the result's shape.
   *
   * With an array, each line can have its own temperature, which can change between the launches of a graph.
   */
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

/**
 * The draws of a generator: one method for each of `distributions`.
 *
 * | name | options | dtypes |
 * |---|---|---|
 * | `uniform` | `low` (0) and `high` (1), which are first rounded to the dtype. No value equals `high`. | Floats; `float64` by default |
 * | `normal` | `mean` (0), `std` (1) | The same |
 * | `logNormal` | `mean` (0) and `std` (1) of the logarithm | The same |
 * | `poisson` | `lambda` (1), from 0 to 10^15 | Integers that can hold the counts; `int64` by default |
 * | `integers` | `low` (0) and `high` (one past the dtype's greatest), as numbers or bigints. No value equals `high`, and the others are equally likely. | Integers and `bool`; `int64` by default |
 *
 * All take `{ context, stream }`, and `{ out }`: an array or a view of that shape to fill, whose dtype is then the
 * default. Values go to elements in C order, whatever the strides.
 *
 * **In a graph**
 *
 * Capturing does not advance the generator. Each launch of the graph draws what the recorded calls would if they were
 * made at that moment, and moves `position` on. So launches and other draws can be mixed. This adds a one-thread kernel
 * to each launch, for each generator.
 *
 * **How the numbers are made**
 *
 * The generator is Philox4x32-10. Its key is the seed, and its counter is the position (two words, the low one first),
 * the substream, and the count of earlier attempts at that position. Each position gives four 32-bit words, or two of
 * 64 bits. Each draw starts at a new position. So two draws give the same numbers as one larger draw only if the first
 * uses all the words of its last position.
 *
 * | draw | elements for a position | method |
 * |---|---|---|
 * | `uniform` | 4, or 2 of `float64` | The upper 24 or 53 bits, scaled, and rounded down. |
 * | `normal`, `logNormal` | 4, or 2 of `float64` | Box and Muller's. The tails reach 6.7 standard deviations, or 9.4 in `float64`. |
 * | `poisson` | 2 for `lambda` below 20; else 1 | Inversion; else Hörmann's transformed rejection (PTRS). |
 * | `integers` | 4 for a range of up to 2^32; else 2 | Lemire's, with rejection. The dtype changes no value. |
 * | `permutation`; `choice` without replacement or weights | 7 positions in all | A Feistel network of 24 rounds with random keys, repeated until its result is in range. Nothing is sorted. |
 * | `choice` with replacement | As `integers`; with weights, 2 | `integers`; with weights, a search in their running totals, which are integers. |
 * | `choice` without replacement, with weights | 2 weights | The greatest of their logarithms plus Gumbel noise. |
 * | `categorical` | 4 logits, or 2 of `float64` | The greatest of the logits plus Gumbel noise. |
 *
 * The 16-bit floats are drawn as `float32`, and rounded. Logarithms, sines and exponentials are series of correctly
 * rounded operations, which is why devices agree. The one exception is the logarithm of a weight, whose last bit could
 * decide a near tie. The streams are not those of NumPy, cuRAND or PyTorch.
 */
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

  /**
   * For each line of `logits`, an index with the chances `softmax(logits / temperature)`.
   *
   * A logit of `-Infinity` is never chosen. A NaN, `Infinity`, or a line with no finite logit fails each read of the
   * result. To sample among the best `k`, pass the `values` of `topk`, and look the result up in its `indices`.
   */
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

/**
 * A generator of Philox4x32-10. The same seed gives the same numbers on every device; without one, the system chooses.
 *
 * A generator is three numbers on the host. It needs no `dispose`, serves any context and stream, and never waits for a
 * device.
 *
 * | name | meaning |
 * |---|---|
 * | `seed` | From 0 to 2^64 - 1, as a number or a bigint. Without one, the system chooses. |
 * | `substream` | From 0 to 2^32 - 1. The substreams of a seed are independent, so give one to each Worker or device: `cu.random(seed, { substream })`. |
 * | `position` | How much of the stream has been used. Set it to go back or to skip, or restore a generator with `cu.random(seed, { substream, position })`. |
 */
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
