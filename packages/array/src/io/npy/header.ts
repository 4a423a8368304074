// The header of a .npy file: a magic string, a version, a length, and a Python dictionary as text.

import { type DType, dtypes, show } from '@cu/base';
import { maxAxes, showShape } from '../../core/layout.ts';
import { tupleOf } from '../print/lines.ts';
import { invalidFile, type Origin, type Source } from './source.ts';

/** What a file says of its array. */
export interface Header {
  readonly dtype: DType;
  readonly shape: readonly number[];
  /** Whether the first axis varies fastest. */
  readonly isFortran: boolean;
  readonly isBigEndian: boolean;
}

const magic = Buffer.from('\x93NUMPY', 'latin1');
/** NumPy's own limit. Only a structured array has a header of more than a tenth of it. */
const maxHeaderBytes = 10_000;

/** A kind's letter and a size, as in `f4`. NumPy has no bfloat16: with ml_dtypes, as in JAX, it is two bytes of no type. */
function typeCodeOf(dtype: DType): string {
  return dtype === 'bfloat16' ? 'V2' : `${dtypes[dtype].kind[0]}${dtypes[dtype].bytes}`;
}

/** The bytes that NumPy writes before an array's elements. */
export function encodeHeader(dtype: DType, shape: readonly number[], isFortran: boolean): Uint8Array {
  const descr = `${dtypes[dtype].bytes === 1 ? '|' : '<'}${typeCodeOf(dtype)}`;
  const fields = `{'descr': '${descr}', 'fortran_order': ${isFortran ? 'True' : 'False'}, 'shape': ${tupleOf(shape)}, }`;
  // NumPy leaves room for the slowest axis to grow to 21 digits, and then pads so that the elements are aligned.
  const room = shape.length === 0 ? 0 : 21 - String(shape.at(isFortran ? -1 : 0)).length;
  const start = magic.length + 4;
  const header = Buffer.alloc(64 * (Math.floor((start + fields.length + room + 1) / 64) + 1), ' ');
  header.set([...magic, 1, 0]);
  header.writeUInt16LE(header.length - start, start - 2);
  header.write(fields, start);
  header.write('\n', header.length - 1);
  return header;
}

/** Reads a header, and leaves `source` at the first element. */
export async function readHeader(source: Source): Promise<Header> {
  const read = async (byteLength: number): Promise<Buffer> => {
    const bytes = Buffer.alloc(byteLength);
    if ((await source.read(bytes)) === byteLength) return bytes;
    throw invalidFile(source, 'it ends inside its header', 'It was cut short: copy or save it again.');
  };

  const start = Buffer.alloc(magic.length);
  checkMagic(source, start.subarray(0, await source.read(start)));
  const [major = 0, minor] = await read(2);
  if (major < 1 || major > 3 || minor !== 0) {
    throw invalidFile(source, `its format has version ${major}.${minor}`, 'The known versions are 1.0, 2.0 and 3.0.');
  }
  const byteLength = major === 1 ? (await read(2)).readUInt16LE() : (await read(4)).readUInt32LE();
  if (byteLength > maxHeaderBytes) {
    const remedy = 'It is damaged, or holds a structured array.';
    throw invalidFile(source, `its header claims ${byteLength} bytes, and may have ${maxHeaderBytes}`, remedy);
  }
  return parseHeader(source, (await read(byteLength)).toString(major === 3 ? 'utf8' : 'latin1'));
}

function checkMagic(source: Source, start: Buffer): void {
  if (start.length === 0) throw invalidFile(source, 'it is empty');
  if (start.equals(magic.subarray(0, start.length))) return;
  const text = start.toString('latin1');
  if (text.startsWith('PK')) {
    throw invalidFile(source, 'it is a zip archive, such as .npz', 'Load it with cu.loadAll().');
  }
  if (text.startsWith('\x1f\x8b')) {
    throw invalidFile(source, 'it is compressed with gzip', 'Load a stream of it through zlib.createGunzip().');
  }
  if (text.startsWith('\x80')) throw invalidFile(source, 'it is a pickle', 'Save the array with numpy.save().');
  throw invalidFile(source, 'it is not a .npy file', 'Those start with the bytes \\x93NUMPY.');
}

/** One `key: value` of the dictionary. The value is a string, a truth value, or a tuple that holds no other. */
const entry = /\s*(['"])(\w+)\1\s*:\s*('[^'\\]*'|"[^"\\]*"|True|False|\([^()]*\))\s*(?:,|(?=\}))/gy;

function parseHeader(source: Source, text: string): Header {
  if (/['"]descr['"]\s*:\s*\[/.test(text)) {
    throw invalidFile(source, 'it holds a structured array', 'Save each field as a file of its own.');
  }
  const body = text.trim();
  const entries = body.startsWith('{') ? [...body.slice(1).matchAll(entry)] : [];
  const rest = body.slice(entries.reduce((length, [whole]) => length + whole.length, 1));
  const fields = new Map(entries.map(([, , key, value]) => [key, value]));

  const descr = /^['"](.*).$/.exec(fields.get('descr') ?? '')?.[1];
  const order = fields.get('fortran_order');
  const shape = parseShape(fields.get('shape') ?? '');
  const isWhole = entries.length === 3 && rest.trim() === '}';
  if (!isWhole || descr === undefined || !shape || (order !== 'True' && order !== 'False')) {
    const quoted = JSON.stringify(body.length > 120 ? `${body.slice(0, 120)}...` : body);
    throw invalidFile(
      source,
      'its header is damaged',
      `It should give descr, fortran_order and shape, and is ${quoted}.`,
    );
  }

  const dtype = parseDType(source, descr);
  checkShape(source, dtype, shape, fields.get('shape'));
  return { dtype, shape, isFortran: order === 'True', isBigEndian: descr.startsWith('>') };
}

/** Throws if no array can have the shape that a file gives, as `text`. */
export function checkShape(origin: Origin, dtype: DType, shape: readonly number[], text = showShape(shape)): void {
  if (shape.length > maxAxes)
    throw invalidFile(origin, `it has ${shape.length} axes, and an array may have ${maxAxes}`);
  if (!Number.isSafeInteger(shape.reduce((bytes, length) => bytes * (length || 1), dtypes[dtype].bytes))) {
    throw invalidFile(origin, `no array can have its shape, ${text.slice(0, 120)}`);
  }
}

function parseShape(text: string): number[] | undefined {
  if (!text.startsWith('(')) return undefined;
  const lengths = text.slice(1, -1).split(',');
  // Python takes `(3)` for a number, and Python 2 wrote `3L`.
  if (lengths.at(-1)?.trim() === '') lengths.pop();
  else if (lengths.length === 1) return undefined;
  const isValid = lengths.every((length) => /^\d+L?$/.test(length.trim()));
  return isValid ? lengths.map((length) => Number.parseInt(length, 10)) : undefined;
}

function parseDType(source: Source, descr: string): DType {
  const code = descr.replace(/^[<>|=]/, '');
  const dtype = (Object.keys(dtypes) as DType[]).find((name) => typeCodeOf(name) === code);
  if (dtype) return dtype;
  const remedy =
    'Convert it to bool, an integer, or a float or complex type of up to 64 bits a part, and save it again.';
  if (code.startsWith('O')) throw invalidFile(source, 'it holds pickled Python objects', remedy);
  throw invalidFile(source, `its elements have the type ${show(descr)}`, remedy);
}
