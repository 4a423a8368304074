// Divides a transform into passes through memory, and gives each its kernel and arguments.

import type { NDArray } from '@cu/array';
import { Addressing, needsWide, overwritingProgram, type Shape } from '@cu/array/internal';
import { dtypes } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { chooseExchanges } from './exchange.ts';
import { balancedFactors } from './factors.ts';
import { passArguments, passKernel, type Variant } from './pass-kernel.ts';
import type { Port, Table } from './ports.ts';
import type { Real } from './roots.ts';
import type { ComplexDType } from './stage.ts';
import { chooseTile, type Extra, realTile, type Tile, type Tuning } from './tile.ts';

/** The arrays of a transform are `[outer, length, inner]`. */
export interface Batch {
  readonly dtype: ComplexDType;
  readonly outer: number;
  readonly inner: number;
  readonly tuning: Tuning;
}

/** An array that a pass reads or writes. */
export interface End extends Port {
  readonly length: number;
  /** The factors of the real and imaginary parts. Those of an input are 1, and 1 or -1. */
  readonly scale: readonly [re: number, im: number];
}

/** A forward transform of `length` points, of which Bluestein's algorithm uses `points`. */
export interface Transform {
  readonly length: number;
  readonly points: number;
  readonly input: End;
  readonly output: End;
}

/** One launch. */
export interface Pass {
  /** Of what it writes, if that is complex. */
  readonly shape: Shape;
  /** Whether its output may be its input. */
  readonly isInPlace: boolean;
  launch(stream: StreamState, output: NDArray, input: NDArray, tables?: Record<Table, NDArray>): void;
}

/** A complex array of this length, as it is. */
export function plainEnd(length: number): End {
  return { form: 'complex', isShort: false, length, scale: [1, 1] };
}

/** The transform and `extra` as a single pass, if a block can hold them. */
export function wholePass(batch: Batch, transform: Transform, extra?: Extra): Pass | undefined {
  const { dtype, outer, inner, tuning } = batch;
  const tile = chooseTile(
    { dtype, length: transform.length, count: outer * inner, adjacent: [inner, inner] },
    tuning,
    extra,
  );
  return tile && passOf(batch, transform, { tile, parts: 1, span: 1, extra });
}

/** The transform, in as few passes as can be. */
export function passesOf(batch: Batch, transform: Transform): Pass[] {
  const whole = wholePass(batch, transform);
  if (whole) return [whole];
  const { dtype, outer, inner, tuning } = batch;
  const { length } = transform;
  const tileOf = (factor: number, span: number): Tile | undefined => {
    const run = (length / factor) * inner;
    return chooseTile({ dtype, length: factor, count: outer * run, adjacent: [run, span * inner] }, tuning);
  };
  // A tile's lines depend on the span, unless that is long.
  const fits = (factor: number) => [1, length / factor].every((span) => tileOf(factor, span));
  let span = 1;
  return balancedFactors(length, fits).map((factor) => {
    const input = span === 1 ? transform.input : plainEnd(length);
    const output = span * factor === length ? transform.output : plainEnd(length);
    const place = { tile: tileOf(factor, span) as Tile, parts: length / factor, span };
    span *= factor;
    return passOf(batch, { ...transform, input, output }, place);
  });
}

/** The real round of a transform as a pass of its own. */
export function realPass(batch: Batch, transform: Transform, extra: Extra): Pass {
  return passOf(batch, transform, { tile: realTile, parts: Math.floor(transform.length / 2) + 1, span: 1, extra });
}

interface Place {
  readonly tile: Tile;
  readonly parts: number;
  readonly span: number;
  readonly extra?: Extra | undefined;
}

function passOf(batch: Batch, { length, points, input, output }: Transform, { tile, parts, span, extra }: Place): Pass {
  const { dtype, outer, inner, tuning } = batch;
  const { bytes, part: real } = dtypes[dtype];
  const part = parts === 1 ? 'whole' : span === 1 ? 'first' : 'later';
  const lineShape = part !== 'whole' ? [outer, parts / span, span, inner] : inner > 1 ? [outer, inner] : [outer];
  const addressing = new Addressing(lineShape, [], needsWide([outer, length + 1, inner, 2], []));
  const exchanges = chooseExchanges(tile, bytes, tuning.sharedBytes);
  const used = [input.table, output.table, extra];
  const tables = (['chirp', 'filter'] as const).filter((table) => used.includes(table));
  const portOf = ({ form, isShort, table }: End): Port => ({ form, isShort, table });
  const variant: Variant = {
    real: real as Real,
    tile,
    exchanges,
    input: portOf(input),
    output: portOf(output),
    part,
    isFromSpectrum: extra === 'realBefore',
    tables,
  };
  const lines = outer * parts * inner;
  const scalars = {
    lines,
    points,
    parts,
    span,
    inner,
    inputLength: input.length,
    outputLength: output.length,
    sign: input.scale[1],
    scaleRe: output.scale[0],
    scaleIm: output.scale[1],
    perPoint: 1 / points,
    perSpan: 1 / span,
  };
  const args = passArguments(scalars, addressing);
  const key = `fft ${addressing.key} ${JSON.stringify(variant)}`;
  const sharedBytes = Math.max(0, ...exchanges.map(({ pitch }) => pitch)) * tile.lines * bytes;
  const size = { grid: Math.ceil(lines / tile.lines), block: tile.threads, sharedBytes };
  const trace = () => passKernel(variant, addressing);
  return {
    shape: [outer, output.length, inner],
    // A block of the last pass writes the points that it has read, with a barrier between if it has an exchange.
    isInPlace:
      part === 'later' && span === parts && exchanges.length > 0 && output.form === 'complex' && !output.isShort,
    launch(stream, to, from, arrays) {
      overwritingProgram(key, trace).launch(stream, size, to, from, ...tables.map((name) => arrays?.[name]), ...args);
    },
  };
}
