// Elementwise operations, into new arrays or in place.

import { either, isComplex, isInteger, isReal, isRounded, ofNumber, ofOperation, storedAs, unknown } from './facts.mjs';
import { broadcast, list, narrowed, sizeOf, tinyShape } from './shapes.mjs';

const words = (text) => text.split(/\s+/);

/** `[weight, [count of operands, methods]]` */
const methods = [
  [30, [2, words('add add sub mul mul rsub')]],
  [10, [2, words('div div div rdiv minimum maximum minimum maximum floorDiv mod fmod pow')]],
  [6, [2, words('eq ne lt le gt ge logicalAnd logicalOr logicalXor')]],
  [3, [2, words('bitwiseAnd bitwiseOr bitwiseXor leftShift rightShift atan2 hypot ldexp rpow')]],
  [10, [1, words('neg abs square copy sign floor ceil trunc round sqrt rsqrt exp reciprocal sigmoid')]],
  [3, [1, words('real imag conj angle isNaN isInf isFinite logicalNot bitwiseNot')]],
  [3, [1, words('exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh erf')]],
  [2, [1, words('frexp modf')]],
  [2, [3, ['clip']]],
];

const functions = [
  [6, [3, 'cu.where']],
  [1, [2, 'cu.complex']],
  [1, [2, 'leaky']],
  [2, [1, 'plusIndex']],
  [1, [2, 'sumAndLess']],
  [1, [1, 'oddSum']],
];

/** Most of these exponents have code of their own. */
const smallPowers = [-2, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4, 5];

/** A host item that suits `dtype`, mostly. */
export function hostItem({ random }, dtype) {
  if (dtype === 'bool' && random.chance(0.7)) return { text: random.oneOf(['true', 'false']), facts: ofNumber(1) };
  if (isComplex(dtype) && random.chance(0.4)) return { text: '{ re: 2, im: -1 }', facts: ofNumber(2) };
  if (isInteger(dtype) && random.chance(0.15)) return { text: '3n', facts: ofNumber(3) };
  const odd = isReal(dtype) ? [0.5, 0.1, -1.7, 1 / 3, 1e-3, 1e4, -0, Infinity, NaN] : [0.5, 100];
  const whole = dtype.startsWith('uint') ? [0, 1, 2, 3, 7] : [0, 1, 2, 2, 3, 7, -1, -2];
  const number = random.oneOf(random.chance(isReal(dtype) ? 0.35 : 0.08) ? odd : whole);
  return { text: Object.is(number, -0) ? '-0' : String(number), facts: ofNumber(number) };
}

/** A call on `first` and others: how to write it with given options, its shape, and what is known of its elements. */
function callOn(b, first, fitted) {
  const { random } = b;
  const operands = [first];
  const shape = () => broadcast(...operands.map((operand) => operand.shape ?? []));
  const extendTo = (count) => {
    while (operands.length < count) {
      const not = random.chance(0.8) ? first : undefined;
      const partner = () => b.partner(fitted ?? shape(), { mustFit: fitted !== undefined, not });
      operands.push(random.chance(0.35) ? hostItem(b, first.dtype) : partner());
    }
    return operands.map((operand) => b.factsOf(operand));
  };

  if (random.chance(0.1)) {
    const dtype = `'${b.dtype()}'`;
    const write = (options) => `${first.text}.astype(${b.args([dtype], options)})`;
    return { write, shape: first.shape, facts: b.factsOf(first) };
  }
  if (random.chance(0.04)) {
    const exponent = random.oneOf(isRounded(first.dtype) ? smallPowers : smallPowers.filter((each) => each >= 0));
    const write = (options) => `${first.text}.pow(${b.args([String(exponent)], options)})`;
    return { write, shape: first.shape, facts: unknown };
  }
  if (random.chance(0.15)) {
    const [count, name] = random.weighted(functions);
    const known = extendTo(count);
    if (name === 'cu.where') operands.reverse();
    const facts = name === 'cu.where' ? either(...known) : unknown;
    return { write: (options) => `${name}(${b.args(operands, options)})`, shape: shape(), facts };
  }
  const [count, names] = random.weighted(methods);
  const name = random.oneOf(names);
  const facts = ofOperation(name, extendTo(count));
  return { write: (options) => `${first.text}.${name}(${b.args(operands.slice(1), options)})`, shape: shape(), facts };
}

/** Gives the first result, or nothing if the operation that was drawn does not take these dtypes. */
export function map(b, first = b.any()) {
  const { write, shape, facts } = callOn(b, first);
  const expression = write();
  const dtypes = b.dtypesOf(expression);
  if (!dtypes) return undefined;
  if (dtypes.length === 1) return b.define(expression, { shape, dtype: dtypes[0], facts });
  const results = dtypes.map((dtype) => b.declare({ shape, dtype }));
  const defines = results.map(({ text }) => text);
  b.emit(`${list(defines)} = ${expression};`, { defines });
  return results[0];
}

/** An operation with `{ out }`, whose first operand is often the target itself. */
export function mapInto(b, target, first) {
  const operand = first ?? (b.random.chance(0.5) ? target : b.partner(target.shape, { mustFit: true }));
  const { write, facts } = callOn(b, operand, target.shape);
  const dtypes = b.dtypesOf(write());
  if (!dtypes) return;
  const isPair = dtypes.length === 2;
  const pair = b.random.shuffled([target.text, undefined]);
  const expression = write({ out: isPair ? list(pair) : target.text });
  // The other result of a pair would leak outside a scope.
  if ((isPair && !b.place.scope) || !b.dtypesOf(expression)) return;
  b.emit(`${expression};`);
  b.wrote(target, isPair ? unknown : storedAs(dtypes[0], facts));
}

/** A method with one argument or none, for the generator's own idioms. */
export function apply(b, x, name, operand, changes) {
  const operands = operand === undefined ? [] : [typeof operand === 'number' ? literal(operand) : operand];
  const expression = `${x.text}.${name}(${b.args(operands)})`;
  const dtypes = b.dtypesOf(expression);
  if (!dtypes) return x;
  const known = [x, ...operands].map((each) => b.factsOf(each));
  const shape = broadcast(x.shape, operand?.shape ?? []);
  return b.define(expression, { shape, dtype: dtypes[0], facts: ofOperation(name, known), ...changes });
}

const literal = (number) => ({ text: String(number), facts: ofNumber(number) });

/** `x` as `dtype`. A complex number gives its real part. */
export function cast(b, x, dtype) {
  if (x.dtype === dtype) return x;
  const source = isComplex(x.dtype) && !isComplex(dtype) ? apply(b, x, 'real') : x;
  return b.define(`${source.text}.astype('${dtype}')`, { shape: x.shape, dtype, facts: b.factsOf(source) });
}

/** Constants and ranges. */
export function create(b) {
  const { random } = b;
  const dtype = b.dtype();
  const shape = random.chance(0.1) ? tinyShape(random) : narrowed(random, b.any().shape);
  const count = random.oneOf([shape.at(-1) ?? 1, sizeOf(shape)]);
  const item = hostItem(b, dtype);
  const step = random.oneOf([1, 2, 3, -1]);
  const side = Math.min(count, 8);
  const [name, args, description] = random.oneOf([
    [random.oneOf(['zeros', 'ones']), [list(shape)], { shape, facts: ofNumber(1) }],
    ['full', [list(shape), item], { shape, facts: item.facts }],
    ['arange', [count], { shape: [count], facts: ofNumber(count) }],
    ['arange', [2, 2 + count * step, step], { shape: [count], facts: ofNumber(2 + 3 * count) }],
    ['linspace', [0, random.oneOf([1, 7.3]), count], { shape: [count] }],
    ['eye', [side], { shape: [side, side], facts: ofNumber(1) }],
  ]);
  const isRange = name === 'arange' || name === 'linspace';
  const fits = isRange
    ? isReal(dtype) || /^int(32|64)/.test(dtype)
    : b.dtypesOf(`cu.full(0, ${item.text}, '${dtype}')`);
  if (fits) b.define(`cu.${name}(${b.args([...args, `'${dtype}'`])})`, { dtype, ...description });
}

/** More operations in a row than one kernel or one window of the compiler is likely to take. */
export function longChain(b) {
  const small = b.find(({ shape }) => sizeOf(shape) <= 64);
  if (!small || !b.place.scope) return;
  const start = cast(b, small, 'int32');
  const other = b.partner(start.shape, { mustFit: true, dtype: 'int32' }).text;
  const { text: x } = b.declare({ shape: start.shape, dtype: 'int32' });
  const steps = [
    `${x} = ${x}.mul(3).add(i);`,
    `${x} = ${x}.flip().add(${other}).bitwiseXor(i);`,
    `${x} = ${x}.add(${x}.rightShift(1)).add(1);`,
    `${x} = ${x}.add(${x}.sum({ dtype: 'int32' })).add(i);`,
    `${x}.add(${other}, { out: ${x} }).bitwiseXor(i, { out: ${x} });`,
  ];
  const step = b.random.oneOf(steps);
  const loop = (count) => `${x} = ${start.text}.copy(); for (let i = 0; i < ${count}; i++) ${step}`;
  b.emit(loop(b.random.between(301, 400)), { defines: [x], simpler: [1, 2, 4, 8, 16, 32, 64, 128, 256].map(loop) });
}
