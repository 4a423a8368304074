// The argument of an array parameter, as the memory that a launch is given and the layout that its descriptor has.

import { bytesPerElement, cudaError, invalid, show } from '@cu/base';
import { type Allocation, type Holder, holdKey, isHolder, Span, shareOf, spanKey } from '@cu/context/internal';
import { maxLength } from './memory/global-array.ts';
import type { ArrayParam } from './params.ts';
import { type ArrayLayout, chunkBytes } from './plan/layout.ts';
import type { Overlap } from './plan/survey.ts';

/** An array argument that has been checked. */
export interface BoundArray {
  /** Stands for all the memory from its first element to its last. */
  readonly memory: { readonly dtype: string; readonly [holdKey]: unknown; readonly [spanKey]: Span };
  readonly layout: ArrayLayout;
  /** From the start of that to element [0, 0, ...], in elements. */
  readonly origin: number;
  readonly address: number;
}

interface Given {
  readonly buffer?: Given;
  readonly dtype?: string;
  readonly shape?: readonly number[];
  readonly strides?: readonly number[];
  readonly offset?: number;
  readonly length?: number;
  readonly [spanKey]: Span;
}

const isListOf = (list: unknown, length: number, least: number): boolean =>
  Array.isArray(list) &&
  list.length === length &&
  [...list].every((item) => Number.isSafeInteger(item) && item >= least);

/** Checks the argument of an array parameter. */
export function bindArray(call: string, { index, type, rank, isConst }: ArrayParam, argument: unknown): BoundArray {
  const given = (argument ?? {}) as Given;
  const isArray = isHolder(given, 'NDArray');
  const holder = isArray ? given : (given.buffer ?? given);
  const which = `argument ${index + 1}`;
  if (!(isArray || isHolder(holder, 'DeviceBuffer')) || holder.dtype !== type) {
    throw invalid(
      call,
      `an NDArray of ${type}, or { buffer, shape } with a DeviceBuffer of it, for ${which}`,
      argument,
    );
  }
  const allocation = shareOf(holder as unknown as Holder<Allocation>);
  const { shape = [holder.length as number] } = given;
  if (!isListOf(shape, rank, 0)) throw invalid(call, `a shape of ${rank} axes for ${which}`, shape);
  const { strides = shape.map((_, axis) => shape.slice(axis + 1).reduce((a, b) => a * b, 1)) } = given;
  if (!isListOf(strides, rank, isArray ? -Infinity : 0))
    throw invalid(call, `${rank} strides of at least 0 for ${which}`, strides);
  const refuse = (problem: string): never => {
    throw cudaError('CU_INVALID_ARGUMENT', `${call} cannot use ${which}, of the shape ${show(shape)}: ${problem}.`);
  };
  if (shape.some((length) => length > maxLength)) refuse(`an axis has at most ${maxLength} elements`);

  const reaches = shape.includes(0) ? undefined : shape.map((length, axis) => (length - 1) * (strides[axis] as number));
  const origin = reaches?.reduce((sum, reach) => sum - Math.min(0, reach), 0) ?? 0;
  const extent = reaches?.reduce((sum, reach) => sum + Math.abs(reach), 1) ?? 0;
  if (!isArray && extent > (holder.length as number))
    refuse(`it reaches ${extent} elements, and its buffer has ${holder.length}`);
  if (!isConst && reaches?.some((reach, axis) => reach === 0 && shape[axis] !== 1))
    refuse('it is broadcast, and the kernel may write it');

  const bytes = bytesPerElement(type);
  const start = isArray ? ((given.offset as number) - origin) * bytes : holder[spanKey].start;
  const span = new Span(allocation, start, start + extent * bytes);
  const address = span.pointer + origin * bytes;
  return {
    memory: { dtype: type, [holdKey]: (holder as unknown as Holder)[holdKey], [spanKey]: span },
    layout: { shape, strides, misalignment: address % chunkBytes },
    origin,
    address,
  };
}

/** The pairs of arrays whose ranges of addresses meet, and of which the kernel may write one. */
export function overlapsOf(params: readonly ArrayParam[], arrays: readonly BoundArray[]): Overlap[] {
  const spans = arrays.map(({ memory }) => memory[spanKey]);
  const meet = (a: Span, b: Span): boolean =>
    Math.max(a.pointer, b.pointer) < Math.min(a.pointer + a.byteLength, b.pointer + b.byteLength);
  const overlaps: Overlap[] = [];
  for (const [a, span] of spans.entries()) {
    for (let b = 0; b < a; b++)
      if (!(params[a]?.isConst && params[b]?.isConst) && meet(span, spans[b] as Span)) overlaps.push([b, a]);
  }
  return overlaps;
}
