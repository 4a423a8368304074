import { pipeline } from 'node:stream/promises';
import type { StreamOptions, WaitOptions } from '@cu/context';
import { bytesOf, checkCanWait, checkOptions, checkSignal, invalid } from '@cu/context/internal';
import { replaceFile } from '@cu/driver/internal';
import { dtypes } from '../dtype.ts';
import { collapse, isContiguous, type Layout, sizeOf } from '../layout.ts';
import type { NDArray } from '../ndarray.ts';
import { checkArray, placeOf, viewOf } from '../place.ts';
import { keep } from '../scope.ts';
import { chunkBytes, fileError, pathOf } from './files.ts';
import { encodeHeader } from './header.ts';

const call = 'cu.save';

/**
 * Writes any array as the .npy file that NumPy would write, piece by piece. A file is replaced only by a whole new one;
 * a stream is ended. Do not write to the array until the promise settles. It may be disposed at once.
 */
export async function save(
  file: string | URL | NodeJS.WritableStream,
  x: NDArray,
  options?: StreamOptions & WaitOptions,
): Promise<void> {
  checkOptions(call, options, ['stream', 'signal']);
  checkSignal(call, options?.signal);
  const path = pathOf(call, file);
  if (path === undefined && !isWritable(file)) throw invalid(call, 'a path, a file: URL or a Writable first', file);
  checkArray(call, x);
  checkCanWait(call, placeOf(call, [x], options));

  const signal = options?.signal;
  using held = keep(viewOf(x, x));
  const chunks = chunksOf(held, { ...options });
  try {
    await (path ? replaceFile(path, chunks, signal) : pipeline(chunks, file as NodeJS.WritableStream, { signal }));
  } catch (error) {
    // Node has an AbortError of its own, and every other wait of ours rejects with the signal's reason.
    signal?.throwIfAborted();
    const cause = error as NodeJS.ErrnoException;
    throw path && cause.syscall ? fileError(`${call} cannot write ${path}`, cause) : error;
  }
}

function isWritable(file: unknown): boolean {
  const { write, on } = (file ?? {}) as Partial<NodeJS.WritableStream>;
  return typeof write === 'function' && typeof on === 'function';
}

/** The bytes of the file. Each chunk is new memory, since a stream may keep it. */
async function* chunksOf(x: NDArray, options: StreamOptions & WaitOptions): AsyncGenerator<Uint8Array> {
  const reversed = { shape: x.shape.toReversed(), strides: x.strides.toReversed() };
  const isFortran = !x.isContiguous && isContiguous(reversed);
  yield encodeHeader(x.dtype, x.shape, isFortran);
  if (x.size === 0) return;

  const stored = isFortran ? reversed : x;
  const {
    shape,
    strides: [strides = []],
  } = collapse(stored.shape, [stored.strides]);
  for (const layout of piecesOf({ shape, strides, offset: x.offset }, chunkBytes / dtypes[x.dtype].bytes)) {
    using piece = keep(viewOf(x, layout));
    yield bytesOf(await piece.data(options));
  }
}

/** Parts of at most `maxSize` elements, in logical order, so that a strided view is never copied whole. */
function* piecesOf(whole: Layout, maxSize: number): Generator<Layout> {
  if (sizeOf(whole.shape) <= maxSize) return yield whole;
  const [length = 0, ...shape] = whole.shape;
  const [stride = 0, ...strides] = whole.strides;
  const rows = Math.floor(maxSize / sizeOf(shape));
  for (let row = 0; row < length; row += rows || 1) {
    const offset = whole.offset + row * stride;
    if (rows === 0) yield* piecesOf({ shape, strides, offset }, maxSize);
    else yield { shape: [Math.min(rows, length - row), ...shape], strides: whole.strides, offset };
  }
}
