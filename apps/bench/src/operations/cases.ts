// Single operations, each outside any scope. peers/operations.py has a row for each part of a name before its colon.
// The plainest ones, on large float32 arrays, are in the tables of arrays and of products, and are not repeated here.

import * as cu from '@cu/array';
import { fft, matmul, rfft } from '@cu/linalg';
import { anyValues, type Case, defineCase as row } from '../cases/case.ts';
import { bf16, bool, c64, f16, f32, f64, i16, i32, i64, indices, u8, viewed, written } from '../cases/input.ts';

const long = 2 ** 25;
const square = [8192, 8192];
const odd = [4099, 8191];
const tall = [2 ** 20, 64];
const narrow = [2 ** 23, 3];
const wide = [8, 2 ** 22];
const images = [64, 64, 96, 96];
const small = [64, 64];

const rng = cu.random(1);

const add = (x: cu.NDArray, y: cu.NDArray) => x.add(y);
const exp = (x: cu.NDArray) => x.exp();
const copy = (x: cu.NDArray) => x.copy();
const sum = (x: cu.NDArray) => x.sum();
const sumColumns = (x: cu.NDArray) => x.sum({ axis: 0 });
const sumRows = (x: cu.NDArray) => x.sum({ axis: -1 });
const cumsumRows = (x: cu.NDArray) => x.cumsum({ axis: -1 });
const sort = (x: cu.NDArray) => x.sort();
const takeRows = (x: cu.NDArray, rows: cu.NDArray<'int64'>) => x.take(rows, { axis: 0 });
const concatenate = (...arrays: cu.NDArray[]) => cu.concatenate(arrays);
const product = (a: cu.NDArray, b: cu.NDArray) => matmul(a, b);

/** The indices are left out of the check, since PyTorch's of equal values are in no fixed order. */
function top10(x: cu.NDArray): cu.NDArray {
  const { values, indices } = x.topk(10);
  indices.dispose();
  return values;
}

function gram(x: cu.NDArray): cu.NDArray {
  using transposed = x.T;
  return matmul(transposed, x);
}

/** Every operation. */
export const operations: readonly Case[] = [
  row('add: uint8', [u8(square), u8(square)], add),
  row('add: int64', [i64(long), i64(long)], add),
  row('add: float16', [f16(square), f16(square)], add),
  row('add: bfloat16', [bf16(square), bf16(square)], add),
  row('add: float64', [f64(long), f64(long)], add),
  row('add: float16 and float32', [f16(odd), f32(odd)], add),
  row('add: 2^20', [f32(2 ** 20), f32(2 ** 20)], add),
  row('add: a column', [f32(odd), f32([4099, 1])], add),
  row('add: a row of 3', [f32(narrow), f32(3)], add),
  row('add: a channel bias', [f16(images), f16([64, 1, 1])], add),
  row('add: outer', [f32([8192, 1]), f32(8192)], add),
  row('add: one transposed', [f32(square), viewed('transposed', f32(square))], add),
  row('add: every other', [viewed('everyOther', f32(square)), viewed('everyOther', f32(square))], add),
  row('add: unaligned', [viewed('unaligned', f32(long)), viewed('unaligned', f32(long))], add),
  row('add: small, a row', [f32(small), f32(64)], add),
  row('add in place', [written(f32(long)), f32(long)], (x, y) => void x.add(y, { out: x })),
  row('scale: small', [f32(small)], (x) => x.mul(2.5)),
  row('mul: complex64', [c64(long), c64(long)], (x, y) => x.mul(y)),
  row('div', [f32(long), f32(long, 1, 2)], (x, y) => x.div(y)),
  row('floorDiv: int32', [i32(long), i32(long, 1, 1000)], (x, y) => x.floorDiv(y)),
  row('mod: int64', [i64(long), i64(long, 1, 1000)], (x, y) => x.mod(y)),
  row('pow(3)', [f32(long)], (x) => x.pow(3)),
  row('pow', [f32(long, 0.5, 2), f32(long)], (x, y) => x.pow(y)),
  row('exp', [f32(long)], exp),
  row('exp: float16', [f16(square)], exp),
  row('exp: float64', [f64(long)], exp),
  row('exp: small', [f32(small)], exp),
  row('log', [f32(long, 0.1, 10)], (x) => x.log()),
  row('sin', [f32(long, -100, 100)], (x) => x.sin()),
  row('tanh: bfloat16', [bf16(square, -4, 4)], (x) => x.tanh()),
  row('sqrt: float64', [f64(long, 0, 10)], (x) => x.sqrt()),
  row('atan2', [f32(long), f32(long)], (x, y) => x.atan2(y)),
  row('abs: complex64', [c64(long)], (x) => x.abs()),
  row('clip', [f32(long)], (x) => x.clip(-0.5, 0.5)),
  row('less', [f32(long), f32(long)], (x, y) => x.lt(y)),
  row('and: bool', [bool(square), bool(square)], (x, y) => x.logicalAnd(y)),
  row('where', [bool(long), f32(long), f32(long)], (mask, x, y) => cu.where(mask, x, y)),

  row('to float16', [f32(square)], (x) => x.astype('float16')),
  row('to float32: uint8', [u8(square)], (x) => x.astype('float32')),
  row('copy: transposed uint8', [viewed('transposed', u8(square))], copy),
  row('copy: transposed, rows of 3', [viewed('transposed', f32(narrow))], copy),
  row('copy: channels last', [viewed('channelsLast', f16(images))], copy),
  row('copy: small', [f32(small)], copy),
  row('fill', [written(f32(square))], (x) => void x.fill(1.5)),
  row('zeros: small', [f32(small)], (x) => cu.zerosLike(x)),
  row('arange', [i32(long)], (x) => cu.arange(x.size, 'int32')),
  row('normal', [f32(long)], (x) => rng.normal(x.size, 'float32'), anyValues),
  row('integers', [i32(long)], (x) => rng.integers(x.size, 'int32', { high: 1000 }), anyValues),

  row('sum: bfloat16', [bf16(square, 0, 1)], sum),
  row('sum: float64', [f64(long)], sum),
  row('sum: int16', [i16(square)], sum),
  row('sum: bool', [bool(square)], sum),
  row('sum: 2^20', [f32(2 ** 20, 0, 1)], sum),
  row('sum: small', [f32(small)], sum),
  row('sum columns: 64', [f32(tall)], sumColumns),
  row('sum columns: 3', [f32(narrow)], sumColumns),
  row('sum columns: 8 rows', [f32(wide)], sumColumns),
  row('sum rows: of 64', [f32(tall)], sumRows),
  row('sum rows: of 3', [f32(narrow)], sumRows),
  row('sum rows: 8 long', [f32(wide)], sumRows),
  row('sum rows: odd float16', [f16(odd)], sumRows),
  row('sum rows: small', [f32(small)], sumRows),
  row('mean of channels', [f32(images)], (x) => x.mean({ axis: [0, 2, 3] })),
  row('var of rows', [f32(odd)], (x) => x.var({ axis: -1 })),
  row('std of columns', [f32(tall)], (x) => x.std({ axis: 0 })),
  row('max: uint8', [u8(square)], (x) => x.max()),
  row('argmax', [f32(long)], (x) => x.argmax()),
  row('argmax of rows', [f32(tall)], (x) => x.argmax({ axis: -1 })),
  row('any', [bool(square, 0, 1)], (x) => x.any()),
  row('norm', [f32(long)], (x) => x.norm()),
  row('dot', [f32(long, 0, 1), f32(long, 0, 1)], (x, y) => x.dot(y)),

  row('cumsum rows: int64', [i64(long)], cumsumRows),
  row('cumsum rows: odd', [f32(odd)], cumsumRows),
  row('cumsum rows: small', [f32(4096)], cumsumRows),
  row('cumsum columns', [f32(odd)], (x) => x.cumsum({ axis: 0 })),

  row('sort: 1,000', [f32(1000)], sort),
  row('sort: 65,536', [f32(65536)], sort),
  row('sort: 2^20', [f32(2 ** 20)], sort),
  row('sort: 2^24 float64', [f64(2 ** 24)], sort),
  row('sort: 2^24 int32', [i32(2 ** 24)], sort),
  row('sort: rows of 1,000', [f32([8192, 1000])], sort),
  row('argsort: 2^22', [f32(2 ** 22)], (x) => x.argsort()),
  row('top 10: rows of 50,257', [f32([512, 50257])], top10),
  row('top 10: 2^24', [f32(2 ** 24)], top10),

  row('take rows: elements', [f32(long), indices(2 ** 23, long)], takeRows),
  row('take rows: of 768', [f16([50257, 768]), indices(65536, 50257)], takeRows),
  row('take rows: small', [f32(small), indices(32, 64)], takeRows),
  row('take columns', [f32(odd), indices(2048, 8191)], (x, columns) => x.take(columns, { axis: 1 })),
  row('take along rows', [f32(tall), indices([2 ** 20, 8], 64)], (x, columns) => x.takeAlongAxis(columns)),
  row('put', [written(f32(long)), indices(2 ** 22, long), f32(1, 5, 6)], (x, at, value) => void x.put(at, value)),
  row('select', [f32(long), bool(long)], (x, mask) => x.selectSync(mask)),
  row('nonzero', [bool(long)], (mask) => mask.nonzeroSync()),
  row('concatenate', [f32(odd), f32(odd)], concatenate),
  row('concatenate: small', [f32(small), f32(small), f32(small)], concatenate),
  row('concatenate columns', [f32(narrow), f32([2 ** 23, 1])], (x, y) => cu.concatenate([x, y], { axis: 1 })),
  row('stack: 200 small', Array(200).fill(f32(256)), (...arrays) => cu.stack(arrays)),

  row('matmul: small', [f32(small), f32(small)], product),
  row('matmul: 1024²', [f32([1024, 1024]), f32([1024, 1024])], product),
  row('matmul: 2048² float64', [f64([2048, 2048]), f64([2048, 2048])], product),
  row('matmul: batch of bfloat16', [bf16([96, 512, 64]), bf16([96, 64, 512])], product),
  row('matmul: matrix and vector', [f32(square), f32(8192)], product),
  row('matmul: tall and vector', [f32(tall), f32(64)], product),
  row('matmul: vector and matrix', [f32(8192), f32(square)], product),
  row('dot of matrix and vector', [f32(square), f32(8192)], (matrix, vector) => matrix.dot(vector)),
  row('XᵀX: tall', [f32(tall)], gram),
  row('fft: 1,024', [c64(1024)], (x) => fft(x)),
  row('fft: rows of 1,000', [c64([16384, 1000])], (x) => fft(x)),
  row('fft2', [c64([2048, 2048])], (x) => fft(x, { axis: [0, 1] })),
  row('rfft: 2^22', [f32(2 ** 22)], (x) => rfft(x)),
];
