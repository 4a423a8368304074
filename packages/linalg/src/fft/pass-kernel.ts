// The kernel of a pass through memory. It always transforms forwards: an inverse conjugates what it reads and writes.
//
// A transform that is too long for a block takes several passes. Each is then one step of Stockham's FFT, whose radix is the
// length of its lines, and whose twiddles are merged into those of the rounds.

import type { Addressing, ComplexValue } from '@cu/array/internal';
import {
  barrier,
  blockIdx,
  type ConstPointer,
  constant,
  type ParamType,
  type Pointer,
  range,
  select,
  shared,
  type TracedKernel,
  threadIdx,
  when,
} from '@cu/kernel';
import { type AnyValue, libraryKernel } from '@cu/kernel/internal';
import { butterfly, conjugate, realButterfly } from './butterfly.ts';
import type { Exchange } from './exchange.ts';
import { loadComplex, type Port, readPoint, type Signal, type Table, writePoint } from './ports.ts';
import { multiply, type Period, type Real, rootOfUnity, twiddles } from './roots.ts';
import type { Round, Tile } from './tile.ts';

/** All that the kernel's code depends on, besides its addressing. */
export interface Variant {
  readonly real: Real;
  readonly tile: Tile;
  readonly exchanges: readonly Exchange[];
  readonly input: Port;
  readonly output: Port;
  /** A line is a `whole` transform, or part of one in its `first` pass or a `later` one. */
  readonly part: 'whole' | 'first' | 'later';
  /** For a real round: whether it starts from a real signal's spectrum, rather than making one. */
  readonly isFromSpectrum: boolean;
  readonly tables: readonly Table[];
}

const integerParams = [
  'lines',
  // Of the whole complex transform, without Bluestein's padding.
  'points',
  // How many lines a transform has, and the length of the transforms that this pass joins.
  'parts',
  'span',
  // The axes after the transformed one, as one.
  'inner',
  'inputLength',
  'outputLength',
] as const;
const realParams = ['sign', 'scaleRe', 'scaleIm', 'perPoint', 'perSpan'] as const;

/** The kernel's numbers. `perPoint` and `perSpan` are reciprocals. */
export type Scalars<T> = Record<(typeof integerParams)[number] | (typeof realParams)[number], T>;

/** The arguments that follow the output, the input and the tables. */
export function passArguments(scalars: Scalars<number>, addressing: Addressing): (number | bigint)[] {
  const integers = integerParams.map((name) => (addressing.isWide ? BigInt(scalars[name]) : scalars[name]));
  return [...integers, ...realParams.map((name) => scalars[name]), ...addressing.args];
}

/** `addressing` counts lines: as `[outer]` or `[outer, inner]` if they are whole, and else as `[outer, parts / span, span, inner]`. */
export function passKernel(variant: Variant, addressing: Addressing): TracedKernel {
  const { real, tile, tables } = variant;
  const types: ParamType[] = [
    `${real}*`,
    ...['input', ...tables].map((): ParamType => `const ${real}*`),
    ...integerParams.map(() => addressing.offsetType),
    ...realParams.map(() => real),
    ...addressing.params,
  ];
  const body = (...params: unknown[]): void => {
    const names = ['output', 'input', ...tables, ...integerParams, ...realParams];
    const named = Object.fromEntries(names.map((name) => [name, params.shift()])) as unknown as Params;
    const pass = new PassTracer(variant, named, (line) => addressing.coordinates(params, line));
    for (const index of tile.rounds.keys()) pass.round(index);
  };
  const options = { block: tile.threads, blocksPerMultiprocessor: tile.residents };
  return libraryKernel(`fft_${tile.length}`, types, body, options);
}

type Params = Scalars<AnyValue> & Partial<Record<Table, ConstPointer>> & { output: Pointer; input: ConstPointer };

/** A line in global memory. */
interface Line {
  readonly isInside: AnyValue;
  readonly input: Signal<ConstPointer>;
  readonly output: Signal<Pointer>;
  /** Where in the transform its first point is read and written, and its frequency among those of the span. */
  readonly firstRead: AnyValue;
  readonly firstWritten: AnyValue;
  readonly frequency: AnyValue;
}

/** One of a thread's butterflies in a round. A thread that has none left reads the tile's last, and writes nothing. */
interface Job {
  /** Its line in the tile, and its place among that line's butterflies. */
  readonly row: AnyValue;
  readonly index: AnyValue;
  readonly exists?: AnyValue;
}

function turn(points: readonly ComplexValue[], factors: readonly ComplexValue[]): ComplexValue[] {
  return points.map((z, j) => (factors[j - 1] ? multiply(z, factors[j - 1] as ComplexValue) : z));
}

class PassTracer {
  readonly #variant: Variant;
  readonly #params: Params;
  readonly #coordinatesOf: (line: AnyValue) => AnyValue[];
  readonly #shared: Pointer | undefined;
  /** By row. Jobs that are known to have the same row have the same value. */
  readonly #lines = new Map<AnyValue, Line>();
  readonly #ownRow: AnyValue;

  constructor(variant: Variant, params: Params, coordinatesOf: (line: AnyValue) => AnyValue[]) {
    this.#variant = variant;
    this.#params = params;
    this.#coordinatesOf = coordinatesOf;
    this.#shared = variant.exchanges.length > 0 ? shared(variant.real) : undefined;
    this.#ownRow = threadIdx.x.rem(variant.tile.lines);
  }

  round(at: number): void {
    const { tile, exchanges } = this.#variant;
    const { lines, threads, rounds } = tile;
    const round = rounds[at] as Round;
    const [source, target] = [exchanges[at - 1], exchanges[at]];
    const total = lines * round.count;
    if (source && !target && (round.kind === 'real' || round.radix === 1)) {
      // Such a round has many small jobs and waits for no loads, so unrolling it would only lengthen the code.
      range(threadIdx.x, total, threads, (number) => this.#run(round, [this.#jobOf(round, number)], source, target));
      return;
    }
    const jobs = Array.from({ length: Math.ceil(total / threads) }, (_, nth) => {
      const number = threadIdx.x.add(nth * threads);
      if ((nth + 1) * threads <= total) return this.#jobOf(round, number);
      return { ...this.#jobOf(round, number.min(total - 1)), exists: number.lt(total) };
    });
    this.#run(round, jobs, source, target);
  }

  #jobOf({ count, interleave }: Round, number: AnyValue): Job {
    const { lines, threads } = this.#variant.tile;
    const rest = number.div(interleave);
    if (interleave === lines) return { row: threads % lines === 0 ? this.#ownRow : number.rem(lines), index: rest };
    return { row: rest.div(count).mulAdd(interleave, number.rem(interleave)), index: rest.rem(count) };
  }

  /** Where there is no exchange, the round reads or writes global memory. */
  #run(round: Round, jobs: readonly Job[], source: Exchange | undefined, target: Exchange | undefined): void {
    const { tile, part } = this.#variant;
    const inputs = jobs.map((job) =>
      round.kind === 'real' ? this.#readMirrored(job, source) : this.#read(round, job, source),
    );
    if (source && target) barrier();

    const [first] = jobs as [Job];
    const haveSameTwiddles =
      tile.threads % (round.interleave * round.span) === 0 && (part !== 'later' || first.row === this.#ownRow);
    const common = haveSameTwiddles ? this.#twiddles(round, first) : undefined;
    for (const [index, job] of jobs.entries()) {
      const finish = (): void => {
        const points = inputs[index] as ComplexValue[];
        if (round.kind === 'real') this.#finishMirrored(job, points, target);
        else this.#write(round, job, butterfly(turn(points, common ?? this.#twiddles(round, job))), target);
      };
      const isInside = target ? undefined : this.#lineOf(job).isInside;
      const condition = isInside && job.exists ? isInside.and(job.exists) : (isInside ?? job.exists);
      if (condition) when(condition, finish);
      else finish();
    }
    if (target) barrier();
  }

  /** A row past the last line reads that line. */
  #lineOf({ row }: Job): Line {
    const known = this.#lines.get(row);
    if (known) return known;
    const { tile, part, input, output } = this.#variant;
    const params = this.#params;
    const { lines, span, inner } = params;
    const wanted = this.#integer(blockIdx.x).mulAdd(tile.lines, this.#integer(row));
    const zero = constant(lines.type, 0);
    const [outer, ...others] = this.#coordinatesOf(wanted.min(lines.sub(1))) as [AnyValue, ...AnyValue[]];
    const [group = zero, frequency = zero, column = zero] = part === 'whole' ? [zero, zero, ...others] : others;
    const signal = <P extends ConstPointer>(pointer: P, { form, table }: Port, length: AnyValue): Signal<P> => {
      const width = form === 'real' || form === 'pair' ? 1 : 2;
      const stride = others.length > 0 ? inner.mul(width) : constant(lines.type, width);
      const start = outer.mulAdd(length.mul(stride), column.mul(width));
      return { pointer, start, stride, length, table: table && params[table] };
    };
    const line = {
      isInside: wanted.lt(lines),
      input: signal(params.input, input, params.inputLength),
      output: signal(params.output, output, params.outputLength),
      firstRead: group.mulAdd(span, frequency),
      firstWritten: group.mulAdd(span.mul(tile.length), frequency),
      frequency,
    };
    this.#lines.set(row, line);
    return line;
  }

  #integer(value: AnyValue): AnyValue {
    return value.to(this.#params.lines.type);
  }

  /** Where the points `first + j * step` of a line are in the transform, given where its points start and their distance. */
  #positions(start: AnyValue, distance: AnyValue, first: AnyValue, step: number): (j: number) => AnyValue {
    const isWhole = this.#variant.part === 'whole';
    const base = isWhole ? this.#integer(first) : this.#integer(first).mulAdd(distance, start);
    return (j) => (isWhole ? base.add(j * step) : distance.mulAdd(j * step, base));
  }

  #slot({ pitch, period, padding }: Exchange, { row }: Job, position: AnyValue): Pointer {
    const padded = padding === 0 ? position : position.div(period).mulAdd(padding, position);
    return (this.#shared as Pointer).offset(row.mulAdd(pitch, padded).mul(2));
  }

  #read({ kind, radix, count }: Round, job: Job, source: Exchange | undefined): ComplexValue[] {
    const params = this.#params;
    if (!source) {
      const { input, firstRead } = this.#lineOf(job);
      const positionOf = this.#positions(firstRead, params.parts, job.index, count);
      return Array.from({ length: radix }, (_, j) => readPoint(this.#variant.input, input, positionOf(j), params));
    }
    const slot = this.#slot(source, job, job.index);
    const step = count + Math.floor(count / source.period) * source.padding;
    const filter = kind === 'filter' ? params.filter?.offset(job.index.mul(2)) : undefined;
    return Array.from({ length: radix }, (_, j) => {
      const z = loadComplex(slot, 2 * j * step);
      return filter ? conjugate(multiply(z, loadComplex(filter, 2 * j * count))) : z;
    });
  }

  /** The factors of all points of a butterfly but the first. There are none if all would be 1. */
  #twiddles({ kind, radix, span }: Round, job: Job): ComplexValue[] {
    const isLater = this.#variant.part === 'later';
    if (kind === 'real' || radix === 1 || (span === 1 && !isLater)) return [];
    const k = job.index.rem(span);
    const steps = span * radix;
    if (!isLater) {
      const period = { steps: constant('int32', steps), reciprocal: constant(this.#variant.real, 1 / steps) };
      return twiddles(k.to('int32'), period, radix);
    }
    const { span: passSpan, perSpan } = this.#params;
    const period = { steps: passSpan.mul(steps), reciprocal: perSpan.mul(1 / steps) };
    return twiddles(this.#integer(k).mulAdd(passSpan, this.#lineOf(job).frequency), period, radix);
  }

  #write({ radix, span }: Round, job: Job, points: readonly ComplexValue[], target: Exchange | undefined): void {
    const first = job.index.div(span).mulAdd(span * (radix - 1), job.index);
    if (target) {
      const slot = this.#slot(target, job, first);
      for (const [j, { re, im }] of points.entries()) slot.store(2 * j * span, [re, im]);
      return;
    }
    const positionOf = this.#positions(this.#lineOf(job).firstWritten, this.#params.span, first, span);
    for (const [j, z] of points.entries()) this.#writeGlobal(job, positionOf(j), z);
  }

  #writeGlobal(job: Job, n: AnyValue, z: ComplexValue): void {
    const { scaleRe: re, scaleIm: im } = this.#params;
    writePoint(this.#variant.output, this.#lineOf(job).output, n, z, { re, im });
  }

  /** The two frequencies of a real butterfly. The higher is past the complex transform if the lower is 0. */
  #mirrored(job: Job): [AnyValue, AnyValue] {
    const low = this.#variant.part === 'whole' ? this.#integer(job.index) : this.#lineOf(job).firstRead;
    return [low, this.#params.points.sub(low)];
  }

  #readMirrored(job: Job, source: Exchange | undefined): ComplexValue[] {
    const { isFromSpectrum, input } = this.#variant;
    const [low, high] = this.#mirrored(job);
    const isZero = low.eq(0);
    return [low, isFromSpectrum ? high : select(isZero, low, high)].map((n) => {
      if (source) return loadComplex(this.#slot(source, job, n.to('uint32')), 0);
      const { re, im } = readPoint(input, this.#lineOf(job).input, n, this.#params);
      // No real signal has imaginary parts there, and they may be NaNs.
      return { re, im: isFromSpectrum ? select(isZero, 0, im) : im };
    });
  }

  #finishMirrored(job: Job, points: readonly ComplexValue[], target: Exchange | undefined): void {
    const positions = this.#mirrored(job);
    const period: Period = { steps: this.#params.points.mul(2), reciprocal: this.#params.perPoint.mul(0.5) };
    const results = realButterfly(...(points as [ComplexValue, ComplexValue]), rootOfUnity(positions[0], period));
    for (const [side, z] of results.entries()) {
      const n = positions[side] as AnyValue;
      if (target) this.#slot(target, job, n.to('uint32')).store(0, [z.re, z.im]);
      else this.#writeGlobal(job, n, z);
    }
  }
}
