import { pipeline } from 'node:stream/promises';
import { checkOptions, checkSignal, invalid, replaceFile } from '@cu/base';
import type { StreamOptions, WaitOptions } from '@cu/context';
import type { StreamState } from '@cu/context/internal';
import { checkNoExtra } from '../../core/arguments.ts';
import { checkArray } from '../../core/checks.ts';
import { chooseStream } from '../../core/choose-stream.ts';
import { isContiguous, type Layout } from '../../core/layout.ts';
import { type NDArray, viewOf } from '../../core/ndarray.ts';
import { pathOf, writeError } from './files.ts';
import { encodeHeader } from './header.ts';
import { Snapshot } from './snapshot.ts';

const call = 'cu.save';

/**
 * Writes any array as the .npy file that NumPy would write, piece by piece. A file is replaced only by a whole new one;
 * a stream is ended. The file has the values at the call, so the array may be written or disposed at once.
 */
export async function save(
  file: string | URL | NodeJS.WritableStream,
  x: NDArray,
  options?: StreamOptions & WaitOptions,
  ...extra: []
): Promise<void> {
  checkNoExtra(call, extra);
  checkOptions(call, options, ['stream', 'signal']);
  checkSignal(call, options?.signal);
  const path = pathOf(call, file);
  if (path === undefined && !isWritable(file)) throw invalid(call, 'a path, a file: URL or a Writable first', file);
  checkArray(call, x);
  const stream = chooseStream(call, [x], options);
  stream.checkCanWait(call);

  const signal = options?.signal;
  const { header, layout } = npyPartsOf(x);
  using snapshot = snapshotOf(stream, x, layout);
  const settled = { ...options };
  const chunks = (async function* () {
    yield header;
    yield* snapshot.chunks(settled);
  })();
  const writing = path
    ? replaceFile(path, chunks, signal)
    : pipeline(chunks, file as NodeJS.WritableStream, { signal });
  await writing.catch((error) => {
    throw writeError(call, path, error, signal);
  });
}

function isWritable(file: unknown): boolean {
  const { write, on } = (file ?? {}) as Partial<NodeJS.WritableStream>;
  return typeof write === 'function' && typeof on === 'function';
}

/** How NumPy stores `x`: a header, and the elements of a layout on the same memory, in logical order. */
export function npyPartsOf(x: NDArray): { header: Uint8Array; layout: Layout } {
  const reversed = { shape: x.shape.toReversed(), strides: x.strides.toReversed(), offset: x.offset };
  const isFortran = !x.isContiguous && isContiguous(reversed);
  return { header: encodeHeader(x.dtype, x.shape, isFortran), layout: isFortran ? reversed : x };
}

/** The elements of a layout on the memory of `x`, as they are now. */
export function snapshotOf(stream: StreamState, x: NDArray, layout: Layout, copiedBytes = 0): Snapshot {
  using stored = viewOf(x, layout);
  return new Snapshot(stream, stored, copiedBytes);
}
