// Replays recorded cases through the public API, and prints a line of JSON for each that differs from NumPy.
//   node replay.mjs SELECTION [SHARE SHARES]
// SELECTION is `sample`, `all`, or a regular expression for the source of cases.

import { PassThrough, Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { inspect } from 'node:util';
import * as cu from '@cu/array';
import { withMachine } from '@cu/test';
import { differenceOf } from './compare.mjs';
import { dataOf, inputs, inputsOf } from './recording.mjs';
import { select } from './sample.mjs';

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

function upload(input) {
  return cu.fromBytes(dataOf(input), input.dtype, { shape: input.shape });
}

async function replay({ source, result, refusal }) {
  const names = { ...environment, ...Object.fromEntries(inputsOf(source).map((name) => [name, upload(inputs[name])])) };
  const evaluate = new Function(...Object.keys(names), `return (async () => ${source})();`);
  try {
    const actual = await evaluate(...Object.values(names));
    return refusal ? `a result, where NumPy raises ${refusal}` : differenceOf(actual, result);
  } catch (error) {
    if (refusal && refusals.some((code) => error.code === `CU_${code}`)) return undefined;
    return `${error.code ?? error.name}: ${error.message}`;
  }
}

const [selection, share = 0, shares = 1] = process.argv.slice(2);
// Neighbours have kernels in common, so each process takes them in runs.
const own = select(selection).filter((_, i) => Math.floor(i / 16) % Number(shares) === Number(share));
await withMachine({}, async () => {
  for (const each of own) {
    const { operation, source } = each;
    // Outside a scope, each operation has a kernel of its own, and takes another path to it.
    for (const [fusion, way] of [
      ['0', 'one by one'],
      ['1', 'in a scope'],
    ]) {
      process.env.CU_FUSION = fusion;
      const difference = await cu.scope(() => replay(each));
      if (difference) console.log(JSON.stringify({ operation, source, way, difference }));
    }
  }
});
