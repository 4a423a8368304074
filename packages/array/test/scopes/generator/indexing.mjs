// Joins, gathers, and the calls that the compiler cannot look into.

import { apply, cast, map } from './elementwise.mjs';
import { either, ofNumber } from './facts.mjs';
import { isSameShape, list, sizeOf } from './shapes.mjs';
import { flip } from './views.mjs';

export function join(b) {
  const { random } = b;
  const first = b.any();
  const isStack = first.shape.length === 0 || (first.shape.length < 4 && random.chance(0.35));
  const axis = random.between(0, first.shape.length - (isStack ? 0 : 1));
  const rest = (shape) => (isStack ? shape : shape.toSpliced(axis, 1));
  const fits = ({ shape }) => shape.length === first.shape.length && isSameShape(rest(shape), rest(first.shape));

  const pieces = [first];
  for (let count = random.oneOf([1, 2, 2, 2, 2, 3, 3, 4, 7, 10]); count > 1; count--) {
    const fresh = () => b.input(isStack ? first.shape : first.shape.with(axis, random.between(0, 4)));
    const piece = random.oneOf([() => b.find(fits), () => b.find(fits), () => map(b, first), fresh])();
    const next = piece && fits(piece) ? piece : flip(b, first);
    if ([...pieces, next].reduce((sum, { shape }) => sum + sizeOf(shape), 0) > b.style.maxSize) break;
    pieces.splice(random.between(0, pieces.length), 0, next);
  }

  const names = list(pieces.map(({ text }) => text));
  const [dtype] = b.dtypesOf(`cu.concatenate(${names})`);
  const length = pieces.reduce((sum, { shape }) => sum + (isStack ? 1 : shape[axis]), 0);
  const shape = rest(first.shape).toSpliced(axis, 0, length);
  const facts = either(...pieces.map((piece) => b.factsOf(piece)));
  b.define(`cu.${isStack ? 'stack' : 'concatenate'}(${b.args([names], { axis })})`, { shape, dtype, facts });
}

/** Indices of about this shape into `length` elements, and their mode. A few on the device are out of range. */
function indicesInto(b, length, shape, { keepsShape = false } = {}) {
  const { random } = b;
  const mode = random.oneOf([undefined, undefined, "'raise'", "'wrap'", "'clip'"]);
  const isChecked = mode === undefined || mode === "'raise'";
  const reach = isChecked ? length : 2 * length + 1;

  if (shape.length === 1 && shape[0] > 0 && shape[0] <= 8 && random.chance(0.4)) {
    return { mode, shape, text: list(Array.from({ length: shape[0] }, () => random.between(-reach, reach - 1))) };
  }
  const limit = Math.floor(b.style.maxSize ** 0.5);
  const source = b.find((value) => (keepsShape ? isSameShape(value.shape, shape) : sizeOf(value.shape) <= limit));
  if (source && source.shape.length < 4 && random.chance(0.4)) {
    const whole = cast(b, source, random.oneOf(['int32', 'int64']));
    return { ...(isChecked && random.chance(0.85) ? apply(b, whole, 'mod', length) : whole), mode };
  }
  const dtype = random.oneOf(['int32', 'int64', 'int64', 'uint32', ...(reach < 100 ? ['int8', 'uint8'] : [])]);
  const low = dtype.startsWith('uint') ? 0 : -reach;
  const high = reach + (isChecked && random.chance(0.3) ? Math.ceil(length / 2) + 1 : 0);
  const expression = `indices(${list(shape)}, '${dtype}', ${low}, ${high})`;
  return { ...b.anywhere(() => b.define(expression, { shape, dtype, facts: ofNumber(high) })), mode };
}

const hasElements = ({ shape }) => sizeOf(shape) > 0;
const hasAxes = ({ shape }) => shape.length > 0;

export function take(b) {
  const { random } = b;
  const x = b.find(hasElements);
  if (!x) return;
  const axis = hasAxes(x) && random.chance(0.75) ? random.between(0, x.shape.length - 1) : undefined;
  const length = axis === undefined ? sizeOf(x.shape) : x.shape[axis];
  const indices = indicesInto(b, length, random.oneOf([[length], [length], [3], [4], [2, 2], [1], [], [0]]));
  const shape = axis === undefined ? indices.shape : x.shape.toSpliced(axis, 1, ...indices.shape);
  if (sizeOf(shape) > b.style.maxSize || shape.length > 5) return;
  const expression = `${x.text}.take(${b.args([indices], { axis, mode: indices.mode })})`;
  b.define(expression, { shape, dtype: x.dtype, facts: b.factsOf(x) });
}

export function takeAlongAxis(b) {
  const { random } = b;
  const x = b.find((value) => hasElements(value) && hasAxes(value));
  if (!x) return;
  const axis = random.between(0, x.shape.length - 1);
  const shape = x.shape.with(axis, random.oneOf([1, 2, x.shape[axis]]));
  const own = shape.map((length, i) => (i !== axis && random.chance(0.2) ? 1 : length));
  const best = () => b.define(`${x.text}.argmax({ axis: ${axis}, keepDims: true })`, { shape, dtype: 'int64' });
  const indices =
    shape[axis] === 1 && random.chance(0.6) ? best() : indicesInto(b, x.shape[axis], own, { keepsShape: true });
  const expression = `${x.text}.takeAlongAxis(${b.args([indices], { axis, mode: indices.mode })})`;
  b.define(expression, { shape, dtype: x.dtype, facts: b.factsOf(x) });
}

export function put(b) {
  const target = b.target(hasElements);
  if (!target) return;
  const indices = indicesInto(b, sizeOf(target.shape), [b.random.between(1, 5)]);
  const values = b.find((value) => value.dtype === target.dtype && hasElements(value));
  b.emit(`${target.text}.put(${b.args([indices, values], { mode: indices.mode })});`);
  b.wrote(target, b.factsOf(values));
}

export function sort(b) {
  const x = b.find((value) => hasAxes(value) && sizeOf(value.shape) <= 6000);
  if (!x) return;
  const args = b.args([], { axis: b.random.between(0, x.shape.length - 1) });
  if (b.random.chance(0.3)) b.define(`${x.text}.argsort(${args})`, { shape: x.shape, dtype: 'int64' });
  else b.define(`${x.text}.sort(${args})`, { shape: x.shape, dtype: x.dtype, facts: b.factsOf(x) });
}

export function cumsum(b) {
  const x = b.find(hasAxes);
  if (!x) return;
  const [dtype] = b.dtypesOf(`${x.text}.cumsum({ axis: 0 })`);
  const axis = b.random.between(0, x.shape.length - 1);
  b.define(`${x.text}.cumsum(${b.args([], { axis })})`, { shape: x.shape, dtype });
}
