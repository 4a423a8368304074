// Results whose length the device must tell the host.

import { checkSignal, cudaError } from '@cu/base';
import type { StreamOptions, WaitOptions } from '@cu/context';
import type { StreamState } from '@cu/context/internal';
import { checkArray } from '../../core/checks.ts';
import { chooseStream } from '../../core/choose-stream.ts';
import { indexDTypeOf } from '../../core/dtype.ts';
import { type Shape, sameShape, shapeOf, showShape } from '../../core/layout.ts';
import { allocate, type NDArray, produce, viewOf } from '../../core/ndarray.ts';
import { copyElements } from '../../schedule/immediate.ts';
import { Temporaries } from '../../schedule/temporaries.ts';
import { compact, listPositions, packMask } from './mask.ts';

/** A call that has queued its work up to a count. */
export interface Pending<R> {
  readonly total: NDArray<'uint64'>;
  finish(stream: StreamState, count: number): R;
}

type Begin<R> = (temporaries: Temporaries) => Pending<R>;

function temporariesFor(call: string, operands: readonly unknown[], options: StreamOptions | undefined): Temporaries {
  const stream = chooseStream(call, operands, options);
  stream.checkCanWait(call);
  return new Temporaries(stream);
}

/** Begins a call, waits for its count, and finishes it. */
export async function withCount<R>(
  call: string,
  operands: readonly unknown[],
  options: (StreamOptions & WaitOptions) | undefined,
  begin: Begin<R>,
): Promise<R> {
  const { stream, signal } = options ?? {};
  checkSignal(call, signal);
  using temporaries = temporariesFor(call, operands, options);
  const { total, finish } = begin(temporaries);
  temporaries.leaveScopes();
  const count = await total.item({ as: 'number', stream, signal });
  // The stream may have been disposed meanwhile.
  return finish(chooseStream(call, [total], { stream }), count);
}

/** As `withCount`, but blocks. */
export function withCountSync<R>(
  call: string,
  operands: readonly unknown[],
  options: StreamOptions | undefined,
  begin: Begin<R>,
): R {
  using temporaries = temporariesFor(call, operands, options);
  const { total, finish } = begin(temporaries);
  return finish(temporaries.stream, total.itemSync({ as: 'number', stream: options?.stream }));
}

/** NumPy's `x[mask]`. If `x` may change before the count is known, the elements are taken now, with room for all. */
export function select(
  call: string,
  temporaries: Temporaries,
  x: NDArray,
  mask: unknown,
  mayChange: boolean,
): Pending<NDArray> {
  checkMask(call, x, mask);
  const shapeFor = (count: number): Shape => shapeOf(call, [count, ...x.shape.slice(mask.ndim)]);
  const packed = packMask(temporaries, mask);
  const compactInto = (result: NDArray): void => compact(temporaries.stream, result, x, packed, mask.ndim);
  const taken = mayChange ? temporaries.empty(shapeFor(mask.size), x.dtype) : undefined;
  if (taken) compactInto(taken);
  return {
    total: packed.total,
    finish: (stream, count) =>
      produce(stream, shapeFor(count), x.dtype, (result) => {
        if (taken) copyElements(stream, result, temporaries.add(viewOf(taken, result)));
        else compactInto(result);
      }),
  };
}

function checkMask(call: string, x: NDArray, mask: unknown): asserts mask is NDArray<'bool'> {
  checkArray(call, mask);
  if (mask.dtype !== 'bool') {
    const remedy = 'Make one with mask.ne(0). For indices, use take().';
    throw cudaError('CU_WRONG_DTYPE', `${call} needs a mask of bool, and was given one of ${mask.dtype}.`, remedy);
  }
  if (sameShape(mask.shape, x.shape.slice(0, mask.ndim))) return;
  throw cudaError(
    'CU_SHAPE_MISMATCH',
    `${call} cannot use a mask of shape ${showShape(mask.shape)} on the shape ${showShape(x.shape)}.`,
    'A mask has the shape of the array, or of its first axes.',
  );
}

/** NumPy's `nonzero`. */
export function nonzero(call: string, temporaries: Temporaries, x: NDArray, wanted: unknown): Pending<NDArray[]> {
  const dtype = indexDTypeOf(call, Math.max(0, ...x.shape), wanted);
  if (x.ndim === 0) {
    throw cudaError(
      'CU_SHAPE_MISMATCH',
      `${call} needs an array with an axis, and this has the shape [].`,
      'Call ravel() first.',
    );
  }
  const packed = packMask(temporaries, x);
  return {
    total: packed.total,
    finish(stream, count) {
      const results = x.shape.map(() => temporaries.add(allocate(stream, [count], dtype)));
      listPositions(stream, results, packed, x.shape);
      return [...temporaries.release(results)];
    },
  };
}
