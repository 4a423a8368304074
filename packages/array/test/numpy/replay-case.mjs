// Evaluates one recorded case through the public API.

import { PassThrough, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { inspect } from 'node:util';
import * as cu from '@cu/array';
import { differenceOf } from './compare.mjs';

const refusals = [
  'INVALID_ARGUMENT',
  'SHAPE_MISMATCH',
  'WRONG_DTYPE',
  'INDEX_OUT_OF_RANGE',
  'NOT_CONTIGUOUS',
  'READ_ONLY',
];

/** What a case's source may name, besides its inputs. */
const environment = {
  cu,
  inspect,
  loaded: (file) => cu.load(Readable.from([file.dataSync()])),
  async saved(x) {
    const stream = new PassThrough();
    const [file] = await Promise.all([buffer(stream), cu.save(stream, x)]);
    return cu.array(file);
  },
};

/** How a case of a recording differs from NumPy, if it does. Call it in a scope. */
export async function replay({ inputs, inputsOf, dataOf }, { source, result, refusal }) {
  const upload = (input) => cu.fromBytes(dataOf(input), input.dtype, { shape: input.shape });
  const names = { ...environment, ...Object.fromEntries(inputsOf(source).map((name) => [name, upload(inputs[name])])) };
  const evaluate = new Function(...Object.keys(names), `return (async () => ${source})();`);
  try {
    const actual = await evaluate(...Object.values(names));
    return refusal ? `a result, where NumPy raises ${refusal}` : differenceOf(actual, result, dataOf);
  } catch (error) {
    if (refusal && refusals.some((code) => error.code === `CU_${code}`)) return undefined;
    return `${error.code ?? error.name}: ${error.message}`;
  }
}
