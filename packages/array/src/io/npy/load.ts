import { checkDType, checkOptions, checkSignal, type DType, invalid } from '@cu/base';
import type { WaitOptions } from '@cu/context';
import { current, type StreamState } from '@cu/context/internal';
import { checkNoExtra } from '../../core/arguments.ts';
import type { CreateOptions } from '../../core/choose-stream.ts';
import { allocate, type NDArray } from '../../core/ndarray.ts';
import { leaveScopes } from '../../core/scope.ts';
import { arrayOf, byteLengthOf, checkWanted, toLittleEndian, wrongLength } from './elements.ts';
import { chunkBytes, pathOf } from './files.ts';
import { type Header, readHeader } from './header.ts';
import { fileSource, type Source, streamSource } from './source.ts';

/** How to load an array. */
export interface LoadOptions<D extends DType = DType> extends CreateOptions, WaitOptions {
  /** The element type that the file must have, which is then the result's static type. */
  readonly dtype?: D;
}

const call = 'cu.load';

/**
 * Reads an array from a .npy file, or from a stream of one, piece by piece, so it may be larger than a typed array.
 *
 * `file` is a path, a `file:` URL, or a stream of bytes: a `Readable`, a web stream or any async iterable. It is read
 * in pieces of 8 MiB. The call cannot be captured in a graph.
 *
 * `load` reads versions 1.0 to 3.0 of the format, in either byte order. The file decides the element type. With
 * `{ dtype: 'float32' }` the result is an `NDArray<'float32'>`, and a file of another type is `CU_WRONG_DTYPE`. A file
 * in Fortran order gives a transposed view, as in NumPy; `copy()` it for a kernel that needs contiguous memory. A
 * stream is read to its end, and is destroyed if the reading fails or is aborted.
 *
 * The header is parsed as data, and nothing in a file is ever run. These files are refused with `CU_INVALID_FILE`, in a
 * message that names the file:
 *
 * | file | way out |
 * |---|---|
 * | An `.npz` archive | `cu.loadAll` |
 * | Compressed with gzip | `cu.load(createReadStream(path).pipe(createGunzip()))` |
 * | Pickled objects, records, strings, dates, long doubles | Convert to one of the numeric types in Python. |
 * | Several arrays, one after another, of which NumPy would read the first | Save each in its own file. |
 * | Cut short, too long, or with a damaged header | |
 *
 * A file's length is checked before any device memory is allocated. A stream's length is not known, so its array is
 * allocated once the first 8 MiB have come. The format has no checksum, so damage to the elements cannot be seen.
 *
 * A missing file is `CUDA_ERROR_FILE_NOT_FOUND`, and any other refusal by the system is `CUDA_ERROR_OPERATING_SYSTEM`.
 * Node's error is their `cause`. A stream's own error is passed on as it is.
 */
export function load<D extends DType = DType>(
  file: string | URL | AsyncIterable<Uint8Array>,
  options?: LoadOptions<D>,
): Promise<NDArray<NoInfer<D>>>;
export async function load(file: unknown, options?: LoadOptions, ...extra: []): Promise<NDArray> {
  checkNoExtra(call, extra);
  checkOptions(call, options, ['dtype', 'context', 'stream', 'signal']);
  if (options?.dtype !== undefined) checkDType(call, options.dtype);
  checkSignal(call, options?.signal);
  const path = pathOf(call, file);
  if (path === undefined && typeof (file as AsyncIterable<unknown>)?.[Symbol.asyncIterator] !== 'function') {
    throw invalid(call, 'a path, a file: URL or a stream', file, 'For bytes in memory, pass Readable.from([bytes]).');
  }
  const getStream = settleStream(call, options);
  const settled = { ...options };

  const source = path
    ? await fileSource(call, path)
    : streamSource({ call, name: nameOf(file) }, file as AsyncIterable<unknown>, options?.signal);
  try {
    return await readArray(source, await readHeader(source), getStream, settled);
  } finally {
    await source.close();
  }
}

/** Chooses the stream of a call that waits. The function gives it after any `await`, or throws if it has been disposed. */
export function settleStream(call: string, options: CreateOptions | undefined): () => StreamState {
  const stream = current.chooseStream(call, options);
  stream.checkCanWait(call);
  // After an `await`, another context may be on top of the stack.
  const settled = { ...options, context: stream.context.borrowed };
  return () => current.chooseStream(call, settled);
}

function nameOf(stream: unknown): string {
  const { path } = stream as { path?: unknown };
  return typeof path === 'string' ? path : 'the stream';
}

async function readArray(
  source: Source,
  header: Header,
  getStream: () => StreamState,
  options: LoadOptions,
): Promise<NDArray> {
  const { stream, signal } = options;
  checkWanted(source, header, options.dtype);
  const chunks = chunksOf(source, header);
  // The first chunk comes before the allocation, so that a short stream's claim of a huge shape costs nothing.
  let chunk = (await chunks.next()).value;
  using bytes = leaveScopes(allocate(getStream(), [byteLengthOf(header)], 'uint8'));
  for (let offset = 0; chunk; ) {
    using part = leaveScopes(bytes.slice([offset, offset + chunk.length]));
    offset += chunk.length;
    const steps = [chunks.next(), part.write(chunk, { stream, signal })] as const;
    // If one fails, the other ends first, so that the memory is free by the time that the caller hears.
    await Promise.allSettled(steps);
    [{ value: chunk }] = await Promise.all(steps);
  }
  signal?.throwIfAborted();
  return arrayOf(header, bytes);
}

/** The elements, little-endian. A chunk stays as it is while the next is read, and no longer. */
async function* chunksOf(source: Source, header: Header): AsyncGenerator<Uint8Array, undefined> {
  const byteLength = byteLengthOf(header);
  if (source.remaining !== undefined && source.remaining !== byteLength)
    throw wrongLength(source, header, source.remaining);

  const buffers: Buffer[] = [];
  for (let offset = 0, turn = 0; offset < byteLength; offset += chunkBytes, turn ^= 1) {
    const length = Math.min(chunkBytes, byteLength - offset);
    const chunk = (buffers[turn] ?? Buffer.alloc(length)).subarray(0, length);
    buffers[turn] = chunk;
    const count = await source.read(chunk);
    if (count < length) throw wrongLength(source, header, offset + count);
    toLittleEndian(header, chunk);
    yield chunk;
  }
  if ((await source.read(new Uint8Array(1))) > 0) throw wrongLength(source, header, 'more');
}
