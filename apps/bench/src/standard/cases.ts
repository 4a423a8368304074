// The array API standard's rarer functions and NumPy's helpers, each outside any scope, at a small and a large size.
// peers/standard.py has a row for each part of a name before its colon.

import * as cu from '@cu/array';
import { type Body, type Case, defineCase } from '../cases/case.ts';
import { f32, type Input } from '../cases/input.ts';

/** The lengths of a vector, and of a square's side. */
interface Size {
  readonly long: number;
  readonly side: number;
}

const sizes: Record<string, Size> = { small: { long: 4096, side: 64 }, large: { long: 2 ** 25, side: 4096 } };

function rows<const Inputs extends readonly Input[]>(name: string, inputs: (size: Size) => Inputs, run: Body<Inputs>) {
  return Object.entries(sizes).map(([label, size]) => defineCase(`${name}: ${label}`, inputs(size), run));
}

const vector = ({ long }: Size) => [f32(long)] as const;
const vectors = ({ long }: Size) => [f32(long), f32(long)] as const;
const square = ({ side }: Size) => [f32([side, side])] as const;
/** Factors so near to 1 that long products stay finite. */
const factors = ({ side }: Size) => [f32([side, side], 0.99, 1.01)] as const;
const lastAxis = { axis: -1 };

/** 0, 1, 2 and 3 in turn. */
const countsFor = (length: number): number[] => Array.from({ length }, (_, index) => index % 4);

/** Every case. */
export const standardCases: readonly Case[] = [
  rows('positive', vector, (x) => x.positive()),
  rows('asinh', vector, (x) => x.asinh()),
  rows(
    'acosh',
    ({ long }) => [f32(long, 1, 9)],
    (x) => x.acosh(),
  ),
  rows(
    'atanh',
    ({ long }) => [f32(long, -0.9, 0.9)],
    (x) => x.atanh(),
  ),
  rows('signBit', vector, (x) => x.signBit()),
  rows('copySign', vectors, (x, y) => x.copySign(y)),
  rows('nextAfter', vectors, (x, y) => x.nextAfter(y)),
  rows('logAddExp', vectors, (x, y) => x.logAddExp(y)),
  rows('isClose', vectors, (x, y) => x.isClose(y, { atol: 0.5 })),
  rows('allClose', vectors, (x, y) => x.allClose(y, { atol: 3 })),

  rows('roll', square, (x) => x.roll([3, 5], { axis: [0, 1] })),
  rows('tril', square, (x) => x.tril()),
  rows('triu', square, (x) => x.triu()),
  rows('tile', square, (x) => x.tile([2, 2])),
  rows('repeat', square, (x) => x.repeat(3, lastAxis)),
  rows('repeat rows unevenly', square, (x) => x.repeat(countsFor(x.shape[0] ?? 0), { axis: 0 })),
  rows('pad', square, (x) => x.pad(2)),
  rows('pad by reflection', square, (x) => x.pad(2, { mode: 'reflect' })),
  rows(
    'meshgrid',
    ({ side }) => [f32(side), f32(side)],
    (x, y) => cu.meshgrid([x, y]),
  ),
  rows('diff', vector, (x) => x.diff()),

  rows('countNonzero', vector, (x) => x.countNonzero()),
  rows('vecdot', square, (x) => x.vecdot(x)),
  rows('cumulativeSum', square, (x) => x.cumulativeSum({ axis: -1, includeInitial: true })),
  rows('cumulativeProd', factors, (x) => x.cumulativeProd(lastAxis)),
  rows('nanSum', square, (x) => x.nanSum(lastAxis)),
  rows('nanProd', factors, (x) => x.nanProd(lastAxis)),
  rows('nanMean', square, (x) => x.nanMean(lastAxis)),
  rows('nanVar', vector, (x) => x.nanVar()),
  rows('nanStd', square, (x) => x.nanStd(lastAxis)),
  rows('nanMin', vector, (x) => x.nanMin()),
  rows('nanMax', square, (x) => x.nanMax(lastAxis)),
  rows('nanArgmin', vector, (x) => x.nanArgmin()),
  rows('nanArgmax', square, (x) => x.nanArgmax(lastAxis)),
  rows('nanCumsum', square, (x) => x.nanCumsum(lastAxis)),
  rows('nanCumprod', factors, (x) => x.nanCumprod(lastAxis)),

  ...[9, 255].map((taps) =>
    rows(
      `convolve: ${taps} taps`,
      ({ long }) => [f32(long), f32(taps)],
      (x, filter) => x.convolve(filter),
    ),
  ),
  ...[3, 15].map((taps) =>
    rows(
      `convolve2d: ${taps} × ${taps}`,
      ({ side }) => [f32([side, side]), f32([taps, taps])],
      (x, filter) => x.convolve2d(filter, { mode: 'same' }),
    ),
  ),
].flat();
