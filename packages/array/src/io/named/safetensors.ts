// A .safetensors file: the length of a header in 8 bytes, the header as JSON, and the tensors' bytes with no gaps.

import { cudaError, type DType, invalid } from '@cu/base';
import { showShape } from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { byteLengthOf } from '../npy/elements.ts';
import { checkShape } from '../npy/header.ts';
import { invalidFile } from '../npy/source.ts';
import { type Archive, leaveItOut, originOf, quote, type StoredArray } from './archive.ts';
import { isObject, maxJsonBytes, readJson } from './json.ts';
import { type OpenFile, startOf } from './open-files.ts';

/** In the order in which the safetensors package writes tensors: widest first, so that each is aligned. */
const types = new Map<string, DType>([
  ['U64', 'uint64'],
  ['I64', 'int64'],
  ['F64', 'float64'],
  ['C64', 'complex64'],
  ['F32', 'float32'],
  ['U32', 'uint32'],
  ['I32', 'int32'],
  ['BF16', 'bfloat16'],
  ['F16', 'float16'],
  ['U16', 'uint16'],
  ['I16', 'int16'],
  ['I8', 'int8'],
  ['U8', 'uint8'],
  ['BOOL', 'bool'],
]);
const codes = new Map([...types].map(([code, dtype], rank) => [dtype, { code, rank }]));

const lengthBytes = 8;
const metadataKey = '__metadata__';
const damaged = 'It is damaged: download or save it again.';

/** What is often found in place of such a file, by how it starts. */
const impostors: readonly (readonly [start: RegExp, what: string, remedy: string])[] = [
  [/^version https:/, 'a Git LFS pointer', 'Fetch its contents with git lfs pull.'],
  [/^\s*<(!doctype|html|\?xml)/i, 'a web page', 'Download the file itself.'],
  [/^\x93NUMPY/, 'a .npy file', 'Load it with cu.load().'],
  [/^GGUF/, 'a GGUF file', 'Use the .safetensors files of the model.'],
  [/^\s*\{\s*"/, 'JSON', 'The name of an index of shards must end in .json.'],
];

interface Tensor {
  readonly name: string;
  readonly code: string;
  readonly shape: readonly number[];
  /** Counted from the end of the header. */
  readonly start: number;
  readonly end: number;
}

/** Reads and checks the header. */
export async function openSafetensors(file: OpenFile): Promise<Archive> {
  const headerBytes = await readHeaderLength(file);
  const header = (await readJson(file, 'its header', lengthBytes, headerBytes)) as object;
  const dataStart = lengthBytes + headerBytes;
  const tensors = Object.entries(header)
    .filter(([name]) => name !== metadataKey)
    .map(([name, fields]) => parseTensor(file, name, fields))
    .sort((a, b) => a.start - b.start || a.end - b.end);
  checkCoverage(file, tensors, file.byteLength - dataStart);
  const byName = new Map(tensors.map((tensor) => [tensor.name, tensor]));
  return { names: [...byName.keys()], find: (name) => stored(file, byName.get(name) as Tensor, dataStart) };
}

async function readHeaderLength(file: OpenFile): Promise<number> {
  const start = await startOf(file, 32);
  if (start.length === 0) throw invalidFile(file, 'it is empty', damaged);
  const text = start.toString('latin1');
  const claimed = start.length > lengthBytes ? start.readBigUInt64LE() : undefined;
  const hasObject = /^[ \t\r\n]*\{/.test(text.slice(lengthBytes));
  if (hasObject && claimed !== undefined && claimed <= file.byteLength - lengthBytes) return Number(claimed);

  const impostor = impostors.find(([pattern]) => pattern.test(text));
  if (impostor) throw invalidFile(file, `it is ${impostor[1]}`, impostor[2]);
  if (!hasObject) throw invalidFile(file, 'it is neither a .safetensors file nor an .npz file');
  throw invalidFile(file, `its header claims ${claimed} bytes, and the whole file has ${file.byteLength}`, damaged);
}

function areCounts(value: unknown): value is number[] {
  return Array.isArray(value) && value.every((each) => Number.isSafeInteger(each) && each >= 0);
}

function parseTensor(file: OpenFile, name: string, fields: unknown): Tensor {
  const refuse = (reason: string): Error => invalidFile(originOf(file, name), reason, damaged);
  if (!isObject(fields)) throw refuse(`the header describes it as ${quote(fields)}`);
  const { dtype: code, shape, data_offsets: offsets } = fields;
  if (typeof code !== 'string') throw refuse(`its dtype is ${quote(code)}`);
  if (!areCounts(shape)) throw refuse(`its shape is ${quote(shape)}`);
  const [start = 0, end = -1] = areCounts(offsets) && offsets.length === 2 ? offsets : [];
  if (end < start) throw refuse(`its data_offsets are ${quote(offsets)}`);

  const dtype = types.get(code);
  if (dtype) {
    checkShape(originOf(file, name), dtype, shape);
    const byteLength = byteLengthOf({ dtype, shape });
    if (byteLength !== end - start) {
      throw refuse(`${dtype} of shape ${showShape(shape)} takes ${byteLength} bytes, and it is given ${end - start}`);
    }
  }
  return { name, code, shape, start, end };
}

/** The format allows no overlap, so a small file cannot ask for much memory, and no gap, so nothing can hide in one. */
function checkCoverage(file: OpenFile, tensors: readonly Tensor[], dataBytes: number): void {
  let position = 0;
  for (const { name, start, end } of tensors) {
    if (start !== position) {
      const fault = start < position ? 'overlap those of another tensor' : 'come after a gap';
      throw invalidFile(originOf(file, name), `its bytes ${fault}`, damaged);
    }
    position = end;
  }
  if (position === dataBytes) return;
  const remedy = position > dataBytes ? 'It was cut short: download or save it again.' : damaged;
  throw invalidFile(file, `its tensors take ${position} bytes, and it has ${dataBytes} after its header`, remedy);
}

function stored(file: OpenFile, { name, code, shape, start }: Tensor, dataStart: number): StoredArray {
  const origin = originOf(file, name);
  const dtype = types.get(code);
  if (!dtype) throw invalidFile(origin, `no array has its type, ${quote(code)}`, leaveItOut);
  return {
    origin,
    header: { dtype, shape, isFortran: false, isBigEndian: false },
    read: async (into, offset) => void (await file.read(into, dataStart + start + offset)),
  };
}

/** An array and its name. */
export type Named = readonly [name: string, x: NDArray];

/** Throws unless the format can hold this array under this name. */
export function checkTensor(call: string, [name, { dtype }]: Named): void {
  if (name === metadataKey) throw invalid(call, 'another name', name, 'The format keeps it for the option "metadata".');
  if (codes.has(dtype)) return;
  throw cudaError(
    'CU_WRONG_DTYPE',
    `${call} cannot save ${quote(name)}: a .safetensors file cannot hold ${dtype}.`,
    'Save it in an .npz file, or convert it with astype().',
  );
}

/** The bytes before the tensors, and the order in which those must follow. Both are as the safetensors package has them. */
export function layOut(call: string, arrays: readonly Named[], metadata: object | undefined) {
  const rankOf = ([, x]: Named): number => codes.get(x.dtype)?.rank ?? 0;
  const order = arrays.toSorted((a, b) => rankOf(a) - rankOf(b) || (a[0] < b[0] ? -1 : 1));
  // Joined as text, since an object would put names that are numbers first.
  const fields = metadata ? [`"${metadataKey}":${JSON.stringify(metadata)}`] : [];
  let end = 0;
  for (const [name, { dtype, shape, byteLength }] of order) {
    const tensor = { dtype: codes.get(dtype)?.code, shape, data_offsets: [end, end + byteLength] };
    fields.push(`${JSON.stringify(name)}:${JSON.stringify(tensor)}`);
    end += byteLength;
  }
  const json = `{${fields.join(',')}}`;
  const headerBytes = 8 * Math.ceil(Buffer.byteLength(json) / 8);
  if (headerBytes > maxJsonBytes) {
    throw invalid(call, `names and metadata of at most ${maxJsonBytes} bytes in all`, headerBytes);
  }
  const header = Buffer.alloc(lengthBytes + headerBytes, ' ');
  header.writeBigUInt64LE(BigInt(headerBytes));
  header.write(json, lengthBytes);
  return { header, order };
}
