// Writes in place.

import { canWrite } from './builder.mjs';
import { apply, hostItem, map, mapInto } from './elementwise.mjs';
import { unknown } from './facts.mjs';
import { axesOf, broadcast, isSameShape } from './shapes.mjs';
import { flip, transpose, view, window } from './views.mjs';

/** An array to write to, or a new view of one. */
function chooseTarget(b) {
  const base = b.target();
  const part = base && b.random.chance(0.4) && view(b, base);
  return [part, base].find((value) => value && canWrite(value));
}

function store(b, target, source, where) {
  if (source.shape && !isSameShape(broadcast(source.shape, target.shape), target.shape)) return;
  const statement = `${target.text}.assign(${b.args([source], { where: where?.text })})`;
  if (!b.dtypesOf(statement)) return;
  b.emit(`${statement};`);
  b.wrote(target, b.factsOf(source));
}

function assign(b, target) {
  const { random } = b;
  const where = random.chance(0.3) ? b.partner(target.shape, { mustFit: true, dtype: 'bool' }) : undefined;
  const source = random.chance(0.2)
    ? hostItem(b, target.dtype)
    : b.partner(target.shape, { mustFit: true, not: target });
  store(b, target, source, where);
}

function fill(b, target) {
  const item = hostItem(b, target.dtype);
  const statement = `${target.text}.fill(${b.args([item])})`;
  if (!b.dtypesOf(statement)) return;
  b.emit(`${statement};`);
  b.wrote(target, item.facts);
}

/** `x[...] = f(x)`, sometimes only where `x` passes a test. */
function update(b, target) {
  const where = b.random.chance(0.3) ? apply(b, target, 'gt', 0) : undefined;
  const source = map(b, target);
  if (source) store(b, target, source, where);
}

/** Writes an array with its own elements in another order. */
function permute(b, target) {
  const turned = b.random.chance(0.5) && transpose(b, target);
  const source = turned && isSameShape(turned.shape, target.shape) ? turned : flip(b, target);
  if (b.random.chance(0.5)) mapInto(b, target, source);
  else store(b, target, source);
}

/** Views of the same shape that lie `distance` apart along an axis of `x`. */
function windows(b, x, count, distanceOf) {
  const axis = b.random.oneOf(axesOf(x.shape).filter((each) => x.shape[each] >= count));
  if (axis === undefined) return undefined;
  const distance = distanceOf(x.shape[axis]);
  const length = x.shape[axis] - (count - 1) * distance;
  return Array.from({ length: count }, (_, i) => window(b, x, axis, i * distance, length));
}

/** Neighbours are combined, and with `isInPlace` the result is stored between them. */
export function stencil(b, x = b.any(), isInPlace = false) {
  const [left, middle, right] = windows(b, x, 3, () => 1) ?? [];
  if (!left) return;
  const source = (b.random.chance(0.3) && map(b, left)) || left;
  const sum = apply(b, isSameShape(source.shape, left.shape) ? source : left, 'add', right);
  if (isInPlace) store(b, middle, sum);
  else apply(b, sum, 'mul', middle);
}

function shift(b, x) {
  const [target, source] = b.random.shuffled(windows(b, x, 2, () => 1) ?? []);
  if (!target) return;
  if (b.random.chance(0.5)) mapInto(b, target, source);
  else store(b, target, source);
}

/** Exchanges two arrays, or the halves of one, through a copy. */
function swap(b, x) {
  const other = b.target((value) => value !== x && isSameShape(value.shape, x.shape));
  const [first, second] = other ? [x, other] : (windows(b, x, 2, (length) => Math.ceil(length / 2)) ?? []);
  if (!first) return;
  const saved = apply(b, first, 'copy');
  store(b, first, second);
  store(b, second, saved);
}

/** Computes from an array, overwrites the array, and only then uses the result. */
function overwriteOperand(b, x) {
  const before = map(b, x);
  b.random.oneOf([assign, fill, mapInto])(b, x);
  if (before) map(b, before);
}

/** An operation with two results, both in place. */
function pairInto(b, x) {
  const mask =
    b.target(({ shape, dtype }) => dtype === 'bool' && isSameShape(shape, x.shape)) ?? b.input(x.shape, 'bool');
  const other = b.partner(x.shape, { mustFit: true });
  const statement = `sumAndLess(${b.args([x, other], { out: `[${x.text}, ${mask.text}]` })})`;
  if (!b.dtypesOf(statement)) return;
  b.emit(`${statement};`);
  b.wrote(x, unknown);
}

const writes = [
  [5, assign],
  [2, fill],
  [6, mapInto],
  [3, update],
  [2, permute],
  [2, (b, x) => stencil(b, x, true)],
  [2, shift],
  [2, swap],
  [3, overwriteOperand],
  [1, pairInto],
];

export function write(b) {
  const target = chooseTarget(b);
  if (!target) return;
  do b.random.weighted(writes)(b, target);
  while (b.random.chance(0.2));
}
