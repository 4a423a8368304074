// What `scipy.sparse.save_npz` writes: an .npz file with the name of a format, a shape, and that format's arrays.

import * as cu from '@cu/array';
import {
  checkNoExtra,
  checkVector,
  checkWanted,
  composeAsync,
  invalidFile,
  openNpz,
  quote,
  readArrays,
  requirePath,
  settleStream,
  showShape,
  withFiles,
} from '@cu/array/internal';
import { checkDType, checkOptions, checkSignal, cudaError, hasCode, invalid } from '@cu/base';
import { isMatrixShape } from './create.ts';
import { assemble, type Build, checkPositions, expandRows, type Positions } from './entries.ts';
import type { CsrMatrix, MatrixShape } from './matrix.ts';

type Arrays = Readonly<Record<string, cu.NDArray | undefined>> & { readonly data: cu.NDArray };
type Coordinates = [rows: Positions, columns: Positions, values: cu.NDArray];
type Shaped = Build & { readonly shape: MatrixShape };

const call = 'sparse.load';
const knownNames = ['shape', 'data', 'indices', 'indptr', 'row', 'col', 'coords', 'offsets'];

function positions(arrays: Arrays, name: string, length?: number): Positions {
  const x = arrays[name];
  if (!x) throw cudaError('CU_INVALID_ARGUMENT', `${call} needs an array with the name ${name}.`);
  checkPositions(call, name, x, length);
  return x;
}

/** The lengths of `data`, which must have this many axes. */
function lengthsOf({ data }: Arrays, ndim: number): [number, number, number] {
  if (data.ndim === ndim) return data.shape as [number, number, number];
  throw cudaError('CU_SHAPE_MISMATCH', `${call} needs data with ${ndim} axes, and was given ${showShape(data.shape)}.`);
}

/** The positions of `count` entries in `lineCount` compressed lines: of which line, and where in it. */
async function decompress(build: Build, arrays: Arrays, lineCount: number, count: number) {
  const [indptr, indices] = [positions(arrays, 'indptr', lineCount + 1), positions(arrays, 'indices', count)];
  return [await expandRows(build, indptr, count), indices] as const;
}

const formats = new Map<string, (build: Shaped, arrays: Arrays) => Promise<Coordinates>>([
  [
    'csr',
    async (build, arrays) => {
      const [rows, columns] = await decompress(build, arrays, build.shape[0], arrays.data.size);
      return [rows, columns, arrays.data];
    },
  ],
  [
    'csc',
    async (build, arrays) => {
      const [columns, rows] = await decompress(build, arrays, build.shape[1], arrays.data.size);
      return [rows, columns, arrays.data];
    },
  ],
  [
    'coo',
    async (_, arrays) => {
      const { coords, data } = arrays;
      const named = coords?.shape[0] === 2 ? { data, row: coords.slice(0), col: coords.slice(1) } : arrays;
      return [positions(named, 'row', data.size), positions(named, 'col', data.size), data];
    },
  ],
  ['bsr', blocks],
  ['dia', diagonals],
]);

/** Dense blocks in compressed rows. */
async function blocks(build: Shaped, arrays: Arrays): Promise<Coordinates> {
  const { data } = arrays;
  const [count, height, width] = lengthsOf(arrays, 3);
  const [rows, columns] = await decompress(build, arrays, build.shape[0] / height, count);
  const spread = (ofBlock: Positions, within: readonly number[], length: number): Positions => {
    const steps = cu.arange(length, 'int64', { context: data.context }).reshape(within);
    // Clipped, so that a position that is out of range cannot wrap into it.
    const first = ofBlock
      .astype('int64')
      .clip(-1n, 2n ** 31n)
      .mul(BigInt(length));
    return first.reshape([count, 1, 1]).add(steps).broadcastTo(data.shape).ravel();
  };
  return [spread(rows, [height, 1], height), spread(columns, [width], width), data.ravel()];
}

/** Diagonals, with each element under its column. As in SciPy, zeros and what is outside the matrix are left out. */
async function diagonals({ shape, signal }: Shaped, arrays: Arrays): Promise<Coordinates> {
  const { data } = arrays;
  const [count, length] = lengthsOf(arrays, 2);
  const columns = cu.arange(length, 'int64', { context: data.context }).broadcastTo(data.shape);
  const rows = columns.sub(positions(arrays, 'offsets', count).astype('int64').reshape([count, 1]));
  const isInside = rows.ge(0).logicalAnd(rows.lt(shape[0])).logicalAnd(columns.lt(shape[1]));
  const [kept] = (await isInside.logicalAnd(data).ravel().nonzero({ signal })) as [Positions];
  return [rows.take(kept), columns.take(kept), data.take(kept)];
}

async function convert(format: string, arrays: Arrays, signal: AbortSignal | undefined): Promise<CsrMatrix> {
  const lengths = positions(arrays, 'shape');
  const shape =
    lengths.size === 2 ? Array.from<number | bigint, number>(await lengths.data({ signal }), Number) : undefined;
  if (!isMatrixShape(shape)) throw invalid(call, 'a shape of two lengths', shape ?? lengths.size);
  const build = { call, shape, signal };
  const coordinates = await (formats.get(format) as typeof blocks)(build, arrays);
  checkVector(call, 'data', coordinates[2]);
  return assemble(build, ...coordinates);
}

/**
 * Reads a matrix that `scipy.sparse.save_npz` wrote, in any of its formats: csr, csc, coo, bsr or dia.
 *
 * It takes the options of `cu.load`. A file that `cu.loadAll` would refuse, or whose positions do not fit its shape, is
 * `CU_INVALID_FILE`.
 */
export function load<D extends cu.DType = cu.DType>(
  file: string | URL,
  options?: cu.LoadOptions<D>,
): Promise<CsrMatrix<NoInfer<D>>>;
export async function load(file: unknown, options?: cu.LoadOptions, ...extra: []): Promise<CsrMatrix> {
  checkNoExtra(call, extra);
  checkOptions(call, options, ['dtype', 'context', 'stream', 'signal']);
  const { dtype, stream, signal } = options ?? {};
  if (dtype !== undefined) checkDType(call, dtype);
  checkSignal(call, signal);
  const origin = { call, name: requirePath(call, file) };
  const getStream = settleStream(call, options);

  return cu.scope(async () => {
    const [format, arrays] = await withFiles(call, async (files) => {
      const archive = await openNpz(await files.open(origin.name));
      if (!['format', 'data'].every((name) => archive.names.includes(name))) {
        throw invalidFile(origin, 'it is not from scipy.sparse.save_npz()', 'Load dense arrays with cu.loadAll().');
      }
      const format = await archive.text('format');
      if (!formats.has(format)) {
        throw invalidFile(origin, `its format is ${quote(format)}`, 'Save the result of tocsr() instead.');
      }
      const data = await archive.find('data');
      checkWanted(data.origin, data.header, dtype);
      const names = knownNames.filter((name) => archive.names.includes(name));
      return [format, (await readArrays(archive, names, getStream, { signal })) as Arrays] as const;
    });
    return composeAsync(call, [arrays.data], { stream }, () => convert(format, arrays, signal)).catch((error) => {
      if (!hasCode(error, 'CU_INVALID_ARGUMENT', 'CU_SHAPE_MISMATCH', 'CU_WRONG_DTYPE', 'CU_INDEX_OUT_OF_RANGE'))
        throw error;
      const reason = `its arrays make no ${format} matrix of ours`;
      throw invalidFile(origin, reason, ...(error as Error).message.split(/\n\s*/));
    });
  });
}
