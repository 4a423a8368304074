// Views, each of which takes an array and gives another, or nothing if it does not apply.

import { bitsOf, isComplex, isInteger, isRounded, unknown } from './facts.mjs';
import { axesOf, list, regrouped, sizeOf } from './shapes.mjs';

/** `count` elements along one axis, from `first` on. */
export function window(b, x, axis, first, count, step = 1) {
  const indices = [...Array(axis).fill('[]'), rangeOf(first, count, step)];
  const isContiguous = x.isContiguous && axis === 0 && step === 1;
  return b.view(x, `${x.text}.slice(${indices.join(', ')})`, { shape: x.shape.with(axis, count), isContiguous });
}

function rangeOf(first, count, step) {
  const stop = first + count * step;
  return list([first, stop < 0 ? null : stop, ...(step === 1 ? [] : [step])]);
}

function slice(b, x) {
  const { random } = b;
  const shape = [];
  const indices = x.shape.map((length) => {
    if (length > 0 && random.chance(0.15)) return random.between(-length, length - 1);
    if (length === 0 || random.chance(0.35)) {
      shape.push(length);
      return '[]';
    }
    const step = random.oneOf([1, 1, 1, 2, 3, -1, -1, -2]);
    const skipped = Math.min(random.oneOf([0, 0, 1, 1, 2, 4]), length - 1);
    const most = Math.ceil((length - skipped) / Math.abs(step));
    shape.push(random.chance(0.02) ? 0 : Math.max(most - random.oneOf([0, 0, 1, 4]), 1));
    return rangeOf(step > 0 ? skipped : length - 1 - skipped, shape.at(-1), step);
  });
  return b.view(x, `${x.text}.slice(${indices.join(', ')})`, { shape });
}

function rows(b, x) {
  const [length] = x.shape;
  if (!length) return undefined;
  const first = b.random.between(0, Math.min(length - 1, 4));
  return window(b, x, 0, first, b.random.between(Math.ceil((length - first) / 2), length - first));
}

export function transpose(b, x) {
  if (x.shape.length < 2) return undefined;
  if (x.shape.length === 2) return b.view(x, `${x.text}.T`, { shape: x.shape.toReversed() });
  const axes = b.random.shuffled(axesOf(x.shape));
  return b.view(x, `${x.text}.transpose(${list(axes)})`, { shape: axes.map((axis) => x.shape[axis]) });
}

export function flip(b, x) {
  return b.view(x, `${x.text}.flip(${b.random.oneOf(['', ...axesOf(x.shape)])})`);
}

export function reshape(b, x, shape = regrouped(b.random, x.shape)) {
  const { isContiguous, isAligned } = x;
  return b.view(x, `${x.text}.reshape(${list(shape)})`, { shape, isContiguous, isAligned });
}

function ravel(b, x) {
  return b.view(x, `${x.text}.ravel()`, { shape: [sizeOf(x.shape)], isContiguous: x.isContiguous });
}

export function expandDims(b, x, axis = b.random.between(0, x.shape.length)) {
  if (x.shape.length > 4) return undefined;
  const shape = x.shape.toSpliced(axis, 0, 1);
  return b.view(x, `${x.text}.expandDims(${axis})`, { shape, isContiguous: x.isContiguous });
}

function squeeze(b, x) {
  if (!x.shape.includes(1)) return undefined;
  return b.view(x, `${x.text}.squeeze()`, { shape: x.shape.filter((length) => length !== 1) });
}

function broadcastTo(b, x) {
  const { random } = b;
  const padded = x.shape.length < 4 && (!x.shape.includes(1) || random.chance(0.3)) ? [1, ...x.shape] : x.shape;
  const shape = padded.map((length) => (length === 1 ? random.between(2, 4) : length));
  if (sizeOf(shape) > b.style.maxSize) return undefined;
  return b.view(x, `${x.text}.broadcastTo(${list(shape)})`, { shape, isWritable: false });
}

const punTypes = ['uint8', 'int16', 'float16', 'int32', 'uint32', 'float32', 'int64', 'float64', 'complex64'];

/** `view(dtype)`. A NaN's bits may differ between the runs, so floats that may be NaN are seen only as floats. */
function reinterpret(b, x) {
  const parts = { complex64: 'float32', complex128: 'float64', float32: 'complex64' };
  const isSafe = b.factsOf(x).isAllFinite && !b.place.capture && !x.tolerance;
  const dtype = isSafe || (isInteger(x.dtype) && !x.memory.isPunned) ? b.random.oneOf(punTypes) : parts[x.dtype];
  if (!dtype || x.tolerance || x.dtype === 'bool') return undefined;
  const ratio = bitsOf(x.dtype) / bitsOf(dtype);
  const last = x.shape.at(-1) * ratio;
  const needsAlignment = ratio < 1 || isComplex(dtype);
  if ((ratio !== 1 && !(x.isContiguous && last > 0 && Number.isInteger(last))) || (needsAlignment && !x.isAligned)) {
    return undefined;
  }
  const shape = ratio === 1 ? x.shape : x.shape.with(-1, last);
  if (sizeOf(shape) > b.style.maxSize) return undefined;
  if (parts[x.dtype] !== dtype) {
    x.memory.facts = unknown;
    x.memory.isPunned ||= isRounded(dtype) || isRounded(x.dtype);
  }
  return b.view(x, `${x.text}.view('${dtype}')`, { shape, dtype, isContiguous: x.isContiguous });
}

/** A view whose layout a reshape cannot keep, reshaped. */
function reshapeOfView(b, x) {
  const inner = b.random.oneOf([transpose, broadcastTo, slice, flip])(b, x);
  return inner && reshape(b, inner);
}

const views = [
  [6, slice],
  [2, rows],
  [4, transpose],
  [2, flip],
  [3, reshape],
  [3, reshapeOfView],
  [1, ravel],
  [2, expandDims],
  [1, squeeze],
  [2, broadcastTo],
  [2, reinterpret],
];

export function view(b, x = b.any()) {
  return b.random.weighted(views)(b, x);
}
