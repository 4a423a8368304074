// Reductions. Most are given operands that no order of arithmetic rounds, so that all that follows from them is held to
// the same bits. The others have a tolerance, and their results are read and not computed with.

import { canWrite } from './builder.mjs';
import { apply, cast, map } from './elementwise.mjs';
import { addsExactly, isComplex, isReal, isRounded, ofNumber, smallWholes, storedAs, unknown } from './facts.mjs';
import { axesOf, isSameShape, list, sizeOf } from './shapes.mjs';

const tolerances = { float16: 0.03, bfloat16: 0.25, float32: 1e-4, float64: 1e-11 };

/** Some axes of `shape` to reduce: the options that say so, the result's shape, and how many elements each result has. */
function chooseAxes({ random }, shape, keepDims = random.chance(0.5)) {
  const all = axesOf(shape);
  const some = all.filter(() => random.chance(0.6));
  const axes =
    shape.length === 0 ? all : random.oneOf([all, some, [all.at(-1)], [all.at(-1)], [random.oneOf(all)], [0]]);
  const single = () => axes[0] - random.oneOf([0, shape.length]);
  const axis = axes === all ? undefined : axes.length === 1 ? single() : list(axes);
  const kept = shape.map((length, i) => (axes.includes(i) ? 1 : length));
  return {
    options: { axis, keepDims: keepDims || undefined },
    shape: keepDims ? kept : shape.filter((_, i) => !axes.includes(i)),
    count: sizeOf(axes.map((i) => shape[i])),
  };
}

/** Real `x` within the range of small inputs. It may still hold NaNs. */
function clipped(b, x) {
  const bounds = x.dtype.startsWith('uint') ? '0, 9' : '-9, 9';
  const facts = { ...b.factsOf(x), hasNoNegativeZero: false };
  if (facts.bound < Infinity) facts.bound = smallWholes.bound;
  return b.define(`${x.text}.clip(${bounds})`, { shape: x.shape, dtype: x.dtype, facts });
}

/** `x`, or small whole numbers made of it, such that the sum of `count` of their `power`s is never rounded. */
function summable(b, x, count, power = 1) {
  const { bound } = b.factsOf(x);
  if (addsExactly(bound ** power, count) || x.dtype === 'bool') return x;
  const real = isComplex(x.dtype) ? apply(b, x, 'real') : x;
  const small = clipped(b, x.dtype.startsWith('uint') ? cast(b, real, 'int32') : real);
  if (bound < Infinity) return small;
  return apply(b, small, 'round', undefined, { facts: { ...unknown, bound: smallWholes.bound } });
}

/** `x` with no -0, which ties with 0, so that either could be the extreme. */
function ordered(b, x) {
  const real = isComplex(x.dtype) ? apply(b, x, 'imag') : x;
  const facts = b.factsOf(real);
  return facts.hasNoNegativeZero ? real : apply(b, real, 'add', 0, { facts: { ...facts, hasNoNegativeZero: true } });
}

const sumType = (dtype) => (isRounded(dtype) ? dtype : dtype.startsWith('uint') ? 'uint64' : 'int64');
const meanType = (dtype) => (isRounded(dtype) ? dtype : 'float64');
const method = (x, name, dtype, facts, options) => ({ callee: `${x.text}.${name}`, dtype, facts, options });

function sum(b, operand, { count }) {
  const x = isRounded(operand.dtype) ? summable(b, operand, count) : operand;
  const known = b.factsOf(x);
  const facts = { ...known, bound: known.bound * Math.max(count, 1), hasNoNegativeZero: false };
  if (isRounded(x.dtype) || b.random.chance(0.5)) return method(x, 'sum', sumType(x.dtype), facts);
  return method(x, 'sum', 'int32', facts, { dtype: "'int32'" });
}

function mean(b, x, { count }) {
  const exact = summable(b, x, count);
  return method(exact, 'mean', meanType(exact.dtype));
}

function extreme(b, operand, { count }) {
  if (count === 0) return undefined;
  const x = ordered(b, operand);
  return method(x, b.random.oneOf(['max', 'min']), x.dtype, b.factsOf(x));
}

function position({ random }, x, { count }) {
  if (count === 0) return undefined;
  const dtype = random.oneOf(['int32', 'int64']);
  return method(x, random.oneOf(['argmax', 'argmin']), dtype, ofNumber(count), { dtype: `'${dtype}'` });
}

const truth = ({ random }, x) => method(x, random.oneOf(['any', 'all']), 'bool');

function product(b, x) {
  if (!isRounded(x.dtype)) return method(x, 'prod', sumType(x.dtype));
  return isReal(x.dtype) && b.place.scope ? method(x, 'sign().prod', x.dtype) : undefined;
}

function norm(b, x, { count }) {
  const exact = summable(b, isComplex(x.dtype) ? apply(b, x, 'real') : x, count, 2);
  return method(exact, 'norm', meanType(exact.dtype));
}

function checksum(b, x) {
  return { callee: 'checksum', operands: [cast(b, x, 'int64')], dtype: 'int64' };
}

function sumOfProducts(b, x, { count }) {
  const operands = [x, b.partner(x.shape, { mustFit: true })].map((each) =>
    summable(b, cast(b, each, 'float32'), count, 2),
  );
  return { callee: 'sumOfProducts', operands, dtype: 'float32' };
}

const exactReductions = [
  [8, sum],
  [3, mean],
  [5, extreme],
  [3, position],
  [1, truth],
  [1, product],
  [1, norm],
  [1, checksum],
  [1, sumOfProducts],
];

/** Writes one reduction of `x`, into `out` if that is given and suits. Gives its new result, if it has one. */
function reduceOver(b, x, axes, chooseOut) {
  const call = b.random.weighted(exactReductions)(b, x, axes);
  if (!call) return undefined;
  const { callee, operands = [], dtype, facts = unknown, options } = call;
  const out = chooseOut?.(dtype);
  const expression = `${callee}(${b.args(operands, { ...axes.options, ...options, out: out?.text })})`;
  if (!out) return b.define(expression, { shape: axes.shape, dtype, facts });
  b.emit(`${expression};`);
  b.wrote(out, storedAs(dtype, facts));
  return undefined;
}

export function reduce(b) {
  const x = b.any();
  const result = reduceOver(b, x, chooseAxes(b, x.shape));
  if (result?.shape.length > 0 && b.random.chance(0.25)) reduceOver(b, result, chooseAxes(b, result.shape));
}

export function reduceInto(b) {
  const x = b.any();
  const axes = chooseAxes(b, x.shape);
  reduceOver(b, x, axes, (dtype) => {
    const suits = (value) => value.dtype === dtype && isSameShape(value.shape, axes.shape);
    return b.target(suits) ?? partOf(b, x, axes.shape, dtype) ?? b.input(axes.shape, dtype);
  });
}

/** A corner of `x` with the shape of a reduction that kept its axes, so that the result overlaps the operand. */
function partOf(b, x, shape, dtype) {
  if (!canWrite(x) || x.dtype !== dtype || shape.length !== x.shape.length || sizeOf(x.shape) === 0) return undefined;
  return b.view(x, `${x.text}.slice(${shape.map((length) => list([0, length])).join(', ')})`, { shape });
}

/** Several reductions over the same axes, of an array and of what is computed from it. */
export function siblings(b) {
  const x = b.any();
  const axes = chooseAxes(b, x.shape);
  for (let count = b.random.between(2, 3); count > 0; count--) {
    const other = b.random.chance(0.4) && map(b, x);
    reduceOver(b, other && isSameShape(other.shape, x.shape) ? other : x, axes);
  }
}

/** Reductions that are broadcast back onto their operand, one after another, mostly over the same axes. */
export function normalize(b) {
  const { random } = b;
  let x = b.any();
  let axes = chooseAxes(b, x.shape, true);
  for (let count = random.between(1, 3); count > 0; count--) {
    const reduced = reduceOver(b, x, axes);
    if (!reduced) return;
    const adjusted = random.chance(0.3) ? apply(b, reduced, random.oneOf(['add', 'mul']), 2) : reduced;
    x = apply(b, x, random.oneOf(['sub', 'sub', 'add', 'mul', 'div', 'maximum', 'eq']), adjusted);
    if (random.chance(0.2)) axes = chooseAxes(b, x.shape, true);
  }
}

/** A user's reduction with two results. */
export function extent(b) {
  const x = cast(b, b.any(), 'int32');
  const { options, shape } = chooseAxes(b, x.shape);
  const defines = [0, 1].map(() => b.declare({ shape, dtype: 'int32' }).text);
  b.emit(`({ low: ${defines[0]}, width: ${defines[1]} } = extent(${b.args([x], options)}));`, { defines });
}

export function dot(b) {
  const found = b.find(({ shape, dtype }) => shape.length > 0 && dtype !== 'bool');
  if (!found) return;
  const count = found.shape.at(-1);
  const partner = b.find(({ shape }) => isSameShape(shape, [count])) ?? b.input([count]);
  const [x, y] = [found, partner].map((each) => summable(b, each, 2 * count, 2));
  const [dtype] = b.dtypesOf(`${x.text}.mul(${y.text})`);
  b.define(`${x.text}.dot(${b.args([y])})`, { shape: x.shape.slice(0, -1), dtype });
}

/** Programs that round as they add. Each is well conditioned for elements from -9 to 9. */
const roundedPrograms = [
  function softmax(step, x, over) {
    const powers = step(`${step(`${x}.sub(${over(x, 'max')})`)}.exp()`);
    return step(`${powers}.div(${over(powers, 'sum')})`);
  },
  function logSoftmax(step, x, over) {
    const shifted = step(`${x}.sub(${over(x, 'max')})`);
    return step(`${shifted}.sub(${over(step(`${shifted}.exp()`), 'mean', '.log()')})`);
  },
  function layerNorm(step, x, over) {
    return step(`${step(`${x}.sub(${over(x, 'mean')})`)}.div(${over(x, 'var', '.add(1).sqrt()')})`);
  },
  function standardize(step, x, over) {
    const centred = step(`${x}.sub(${over(x, 'mean')})`);
    return step(`${centred}.div(${over(step(`${centred}.square()`), 'mean', '.add(1).sqrt()')})`);
  },
  (_, x, over) => over(x, 'var'),
  (_, x, over) => over(x, 'std'),
  (_, x, over) => over(x, 'mean'),
  (_, x, over) => over(x, 'norm'),
  (_, x, over) => over(x, 'logSumExp'),
  (step, x, _, along) => step(`${x}.softmax(${along})`),
  (step, x, _, along) => step(`${x}.logSoftmax(${along})`),
];

export function rounded(b) {
  const found = b.find(({ shape }) => sizeOf(shape) > 0);
  if (!found || !b.place.scope) return;
  const real = isReal(found.dtype) ? found : cast(b, found, 'float32');
  const x = b.factsOf(real).bound <= smallWholes.bound && b.factsOf(real).isAllFinite ? real : clipped(b, real);
  const axes = chooseAxes(b, x.shape, true);
  // A sum of many float16 may overflow in one order only.
  if (x.dtype === 'float16' && axes.count > 60_000) return;
  const define = (expression, shape) =>
    b.define(expression, { shape, dtype: x.dtype, tolerance: tolerances[x.dtype] }).text;
  const over = (name, reduction, after = '') =>
    define(`${name}.${reduction}(${b.args([], axes.options)})${after}`, axes.shape);
  const along = b.args([], { axis: axes.options.axis });
  b.random.oneOf(roundedPrograms)((expression) => define(expression, x.shape), x.text, over, along);
}
