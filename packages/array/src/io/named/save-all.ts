import { basename, dirname, join } from 'node:path';
import { checkFlag, checkOptions, checkSignal, cleanUp, invalid, replaceFile } from '@cu/base';
import type { StreamOptions, WaitOptions } from '@cu/context';
import { checkNoExtra, isPlainObject } from '../../core/arguments.ts';
import { checkArray } from '../../core/checks.ts';
import { chooseStream } from '../../core/choose-stream.ts';
import type { Layout } from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { requirePath, writeError } from '../npy/files.ts';
import { npyPartsOf, snapshotOf } from '../npy/save.ts';
import type { Snapshot } from '../npy/snapshot.ts';
import { leavesFolder, type Member, quote } from './archive.ts';
import { checkEntryName, zipChunks } from './npz-write.ts';
import { checkTensor, layOut, type Named } from './safetensors.ts';
import { encodeIndex, indexSuffix, shardName, splitIntoShards } from './shards.ts';

/** How to save named arrays. */
export interface SaveAllOptions extends StreamOptions, WaitOptions {
  /** For an .npz file: whether to deflate the arrays, as `numpy.savez_compressed` does. */
  readonly compress?: boolean;
  /** For .safetensors files: text for the header, such as `{ format: 'pt' }`. */
  readonly metadata?: Readonly<Record<string, string>>;
  /** For an index: the most bytes of tensors in one shard. The default is 5 GB. */
  readonly shardBytes?: number;
}

/** A file to write. */
type Output = readonly [path: string, chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>];

/** Takes the values that a layout of an array has now, and gives the member in which they follow `header`. */
type Hold = (named: Named, parts?: { header: Uint8Array; layout: Layout }) => Member;

interface Format {
  readonly suffix: string;
  readonly keys: readonly (keyof SaveAllOptions)[];
  check(named: Named): void;
  outputs(path: string, arrays: readonly Named[], hold: Hold, options: SaveAllOptions): Output[];
}

const call = 'cu.saveAll';

const formats: readonly Format[] = [
  {
    suffix: '.safetensors',
    keys: ['metadata'],
    check: (named) => checkTensor(call, named),
    outputs: (path, arrays, hold, { metadata }) => [[path, safetensorsChunks(arrays, hold, metadata)]],
  },
  {
    suffix: indexSuffix,
    keys: ['metadata', 'shardBytes'],
    check: (named) => checkTensor(call, named),
    outputs: shardedOutputs,
  },
  {
    suffix: '.npz',
    keys: ['compress'],
    check: ([name]) => checkEntryName(call, name),
    outputs(path, arrays, hold, { compress = false }) {
      const members = arrays.map((named) => hold(named, npyPartsOf(named[1])));
      return [[path, zipChunks(members, compress)]];
    },
  },
];

/**
 * Writes arrays under their names, in the format that the path ends in: .safetensors, .safetensors.index.json for shards,
 * or .npz. A file is replaced only by a whole new one. It has the values at the call, so the arrays may be written or
 * disposed at once.
 *
 * Shards are written beside their index, with names such as `model-00001-of-00003.safetensors`. An array larger than
 * `shardBytes` has a shard to itself. The call cannot be captured in a graph.
 *
 * The files have the values at the call, which are held and written as for `cu.save`. Its limit of half the free memory
 * applies to all the arrays' copies together. Arrays that share memory are each written in full.
 *
 * No shard is replaced until all have been written, and the index is replaced last. So a failure or an abort while
 * writing leaves the old model. The renames are separate steps: a crash among them can leave old shards beside new
 * ones. Old shards under other names are not removed.
 *
 * A `.safetensors` file cannot hold `complex128` or the name `__metadata__`. An `.npz` file refuses a name that would
 * be unsafe to unzip: one with `../`, a backslash or a NUL, or that starts with `/` or a drive.
 */
export function saveAll<Arrays extends { readonly [Name in keyof Arrays]: NDArray }>(
  file: string | URL,
  arrays: Arrays,
  options?: SaveAllOptions,
): Promise<void>;
export async function saveAll(file: unknown, record: unknown, options?: SaveAllOptions, ...extra: []): Promise<void> {
  checkNoExtra(call, extra);
  const path = requirePath(call, file);
  const format = formats.find(({ suffix }) => path.toLowerCase().endsWith(suffix));
  if (!format) throw invalid(call, `a path that ends in .safetensors, ${indexSuffix} or .npz`, path);
  checkOptions(`${call} to ${format.suffix}`, options, [...format.keys, 'stream', 'signal']);
  const settled = { ...options };
  const { compress, metadata, shardBytes, ...waiting } = settled;
  checkValues(settled);
  const arrays = namedArraysOf(record);
  for (const named of arrays) {
    format.check(named);
    chooseStream(call, [named[1]], options).checkCanWait(call);
  }

  const snapshots: Snapshot[] = [];
  let copiedBytes = 0;
  const hold: Hold = ([name, x], parts) => {
    const snapshot = snapshotOf(chooseStream(call, [x], options), x, parts?.layout ?? x, copiedBytes);
    snapshots.push(snapshot);
    copiedBytes += snapshot.copiedBytes;
    async function* chunks(): AsyncGenerator<Uint8Array> {
      using held = snapshot;
      waiting.signal?.throwIfAborted();
      if (parts) yield parts.header;
      yield* held.chunks(waiting);
    }
    return { name, byteLength: (parts?.header.length ?? 0) + x.byteLength, chunks };
  };
  try {
    await replaceFiles(format.outputs(path, arrays, hold, settled), waiting.signal);
  } finally {
    cleanUp(snapshots.map((snapshot) => () => snapshot[Symbol.dispose]()));
  }
}

/** Whether it can be written as UTF-8, which half of a surrogate pair cannot. */
function isText(value: unknown): boolean {
  return typeof value === 'string' && !/\p{Surrogate}/u.test(value);
}

function checkValues({ compress, metadata, shardBytes, signal }: SaveAllOptions): void {
  checkSignal(call, signal);
  if (compress !== undefined) checkFlag(call, 'compress', compress);
  if (metadata !== undefined && !(isPlainObject(metadata) && Object.entries(metadata).flat().every(isText))) {
    throw invalid(call, 'an object of strings for "metadata"', metadata);
  }
  if (shardBytes !== undefined && !(Number.isInteger(shardBytes) && shardBytes > 0)) {
    throw invalid(call, 'a positive integer for "shardBytes"', shardBytes);
  }
}

function namedArraysOf(record: unknown): Named[] {
  if (!isPlainObject(record)) {
    const remedy = 'Write it as { weights, bias }, or convert a Map with Object.fromEntries().';
    throw invalid(call, 'a plain object of arrays', record, remedy);
  }
  const arrays = Object.entries(record);
  for (const [name, x] of arrays) {
    if (!isText(name)) throw invalid(call, 'names that are well-formed Unicode', name);
    checkArray(`${call}, for ${quote(name)},`, x);
  }
  return arrays as Named[];
}

function safetensorsChunks(arrays: readonly Named[], hold: Hold, metadata?: object): AsyncIterable<Uint8Array> {
  const { header, order } = layOut(call, arrays, metadata);
  const members = order.map((named) => hold(named));
  async function* chunks(): AsyncGenerator<Uint8Array> {
    yield header;
    for (const member of members) yield* member.chunks();
  }
  return readAhead(chunks());
}

function shardedOutputs(path: string, arrays: readonly Named[], hold: Hold, options: SaveAllOptions): Output[] {
  const { metadata, shardBytes = 5e9 } = options;
  if (leavesFolder(basename(path))) throw invalid(call, 'the name of an index with no backslash or drive', path);
  const parts = splitIntoShards(arrays, shardBytes);
  const shards = new Map(parts.map((part, index) => [shardName(basename(path), index, parts.length), part]));
  return [
    [path, [encodeIndex(shards)]],
    ...[...shards].map(([name, part]): Output => [join(dirname(path), name), safetensorsChunks(part, hold, metadata)]),
  ];
}

/** Downloads the next chunk while one is written. */
async function* readAhead(chunks: AsyncGenerator<Uint8Array>): AsyncGenerator<Uint8Array> {
  try {
    for (let step = await chunks.next(); !step.done; ) {
      const next = chunks.next();
      // A failure is thrown when its turn comes.
      next.catch(() => {});
      yield step.value;
      step = await next;
    }
  } finally {
    await chunks.return(undefined);
  }
}

/**
 * Replaces no file until all have been written, and the first one last: each draft is left open until the rest are in
 * place. From then on the signal is not heeded, since stopping would leave old files beside new ones.
 */
async function replaceFiles([first, ...rest]: readonly Output[], signal: AbortSignal | undefined): Promise<void> {
  if (!first) return signal?.throwIfAborted();
  const [path, own] = first;
  async function* chunks(): AsyncGenerator<Uint8Array> {
    for await (const chunk of own) {
      signal?.throwIfAborted();
      yield chunk;
    }
    await replaceFiles(rest, signal);
  }
  await replaceFile(path, chunks()).catch((error) => {
    throw writeError(call, path, error, signal);
  });
}
