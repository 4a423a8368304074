import { checkDType, checkOptions, checkSignal, cudaError, type DType, invalid } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { checkNoExtra } from '../../core/arguments.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { leaveScopes } from '../../core/scope.ts';
import { Temporaries } from '../../schedule/temporaries.ts';
import { arrayOf, byteLengthOf, checkWanted } from '../npy/elements.ts';
import { requirePath } from '../npy/files.ts';
import { type LoadOptions, settleStream } from '../npy/load.ts';
import { type Archive, quote, type StoredArray } from './archive.ts';
import { isZip, openNpz } from './npz-read.ts';
import { type OpenFile, type OpenFiles, startOf, withFiles } from './open-files.ts';
import { openSafetensors } from './safetensors.ts';
import { openIndex } from './shards.ts';
import { type LoadProgress, type Transfer, uploadAll } from './upload.ts';

/** How to load named arrays. A `dtype` is that of every array that is loaded. */
export interface LoadAllOptions<D extends DType = DType, Name extends string = string> extends LoadOptions<D> {
  /** The arrays to load: a list of names that must all be there, or a test of each name. No others are read. */
  readonly names?: readonly Name[] | ((name: string) => boolean);
  /** Called before the first read, and after each piece of up to 4 MiB. If it throws, the load fails with that error. */
  readonly onProgress?: (progress: LoadProgress) => void;
}

const call = 'cu.loadAll';

/**
 * Reads the arrays of a .safetensors file, of an index of such shards (a .json file), or of an .npz file.
 *
 * It takes any `.json` file for an index, and tells the other two formats apart by their contents. Shards without a
 * chosen array are not opened. The call cannot be captured in a graph.
 *
 * Each array has memory of its own. Up to six reads of 4 MiB run at once, straight into pinned memory that later calls
 * reuse. Node does them on four threads, unless `UV_THREADPOOL_SIZE` gives it more.
 *
 * The headers of all chosen arrays are checked before any device memory is allocated. These are `CU_INVALID_FILE`:
 *
 * | format | refused |
 * |---|---|
 * | `.safetensors` | A header that is not JSON, or has over 100 MB. A shape that does not fit its bytes. Tensors that overlap, leave gaps, or do not end where the file does |
 * | `.safetensors` | A chosen tensor of a type that no array has, such as the 8-bit floats |
 * | An index | A shard that is missing its tensor, or whose path is absolute or has `..`. Symbolic links are followed, as Hugging Face's cache needs |
 * | `.npz` | What `cu.load` refuses, in a chosen array. A repeated name, encryption, a method other than deflate, or a size that the bytes cannot hold |
 * | `.npz` | Elements that fail their checksum or do not inflate, which shows only as they are read. The other format has no checksum |
 *
 * A name is only text, and is never used as a path. The record has no prototype, so `__proto__` and `constructor` are
 * keys like any other; use `name in arrays` or `Object.keys(arrays)`. The metadata of a header is not returned.
 */
export function loadAll<D extends DType = DType, Name extends string = string>(
  file: string | URL,
  options?: LoadAllOptions<D, Name>,
): Promise<Record<NoInfer<Name>, NDArray<NoInfer<D>>>>;
export async function loadAll(file: unknown, options?: LoadAllOptions, ...extra: []): Promise<Record<string, NDArray>> {
  checkNoExtra(call, extra);
  checkOptions(call, options, ['names', 'dtype', 'context', 'stream', 'signal', 'onProgress']);
  const { names, dtype, signal, onProgress } = options ?? {};
  if (dtype !== undefined) checkDType(call, dtype);
  checkSignal(call, signal);
  if (onProgress !== undefined && typeof onProgress !== 'function') {
    throw invalid(call, 'a function for "onProgress"', onProgress);
  }
  const choice = checkedNames(names);
  const path = requirePath(call, file);
  const getStream = settleStream(call, options);

  return withFiles(call, async (files) => {
    const opened = await files.open(path);
    const archive = await openArchive(files, opened);
    return readArrays(archive, choose(opened, archive, choice), getStream, { dtype, signal, onProgress });
  });
}

function checkedNames(names: LoadAllOptions['names']): LoadAllOptions['names'] {
  if (names === undefined || typeof names === 'function') return names;
  if (Array.isArray(names) && [...names].every((name) => typeof name === 'string')) return [...new Set(names)];
  throw invalid(call, 'a list of strings or a function for "names"', names);
}

async function openArchive(files: OpenFiles, file: OpenFile): Promise<Archive> {
  if (/\.json$/i.test(file.name)) return openIndex(files, file);
  return isZip(await startOf(file, 4)) ? openNpz(file) : openSafetensors(file);
}

function choose(file: OpenFile, { names }: Archive, choice: LoadAllOptions['names']): readonly string[] {
  if (choice === undefined) return names;
  if (typeof choice === 'function') return names.filter((name) => choice(name));
  const known = new Set(names);
  const missing = choice.find((name) => !known.has(name));
  if (missing === undefined) return choice;
  const some = names.slice(0, 8).map(quote).join(', ');
  throw cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} was asked for ${quote(missing)}, and ${file.name} has no such array.`,
    names.length > 8 ? `It has ${some} and ${names.length - 8} more.` : `It has ${some || 'none'}.`,
  );
}

/** Loads some arrays of an archive. Each has memory of its own, so disposing of one frees it. */
export async function readArrays(
  archive: Archive,
  names: readonly string[],
  getStream: () => StreamState,
  { dtype, signal, onProgress }: Pick<LoadAllOptions, 'dtype' | 'signal' | 'onProgress'>,
): Promise<Record<string, NDArray>> {
  const found: StoredArray[] = [];
  for (const name of names) {
    signal?.throwIfAborted();
    const stored = await archive.find(name);
    checkWanted(stored.origin, stored.header, dtype);
    found.push(stored);
  }
  using temporaries = new Temporaries(getStream());
  const transfers = found.map(
    (from): Transfer => [from, leaveScopes(temporaries.empty([byteLengthOf(from.header)], 'uint8'))],
  );
  await uploadAll(transfers, getStream, signal, onProgress);
  signal?.throwIfAborted();
  const arrays = transfers.map(([{ header }, bytes], index) => [names[index], arrayOf(header, bytes)]);
  return Object.setPrototypeOf(Object.fromEntries(arrays), null);
}
