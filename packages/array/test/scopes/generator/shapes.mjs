export const sizeOf = (shape) => shape.reduce((size, length) => size * length, 1);
export const axesOf = (shape) => shape.map((_, axis) => axis);
export const isSameShape = (a, b) => a !== undefined && String(a) === String(b);

/** The source of a list. */
export const list = (items) => `[${items.map(String).join(', ')}]`;

/** The shape that all broadcast to, if there is one. */
export function broadcast(...shapes) {
  const ndim = Math.max(0, ...shapes.map(({ length }) => length));
  const result = [];
  for (let axis = -ndim; axis < 0; axis++) {
    const lengths = new Set(shapes.map((shape) => shape.at(axis) ?? 1).filter((length) => length !== 1));
    if (lengths.size > 1) return undefined;
    result.push([...lengths][0] ?? 1);
  }
  return result;
}

export function tinyShape(random) {
  const ndim = random.oneOf([0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4]);
  const lengths = [[], [1, 3, 4, 7, 8, 16, 33], [1, 2, 3, 3, 4, 4, 5, 8], [1, 2, 2, 3, 4], [1, 2, 2, 3]][ndim];
  return Array.from({ length: ndim }, () => (random.chance(0.015) ? 0 : random.oneOf(lengths)));
}

/** A shape of just over `size` elements, with rows that are short or long, and that suit vectors or do not. */
export function shapeOver(random, size) {
  const rowLengths = [3, 4, 8, 16, 33, 64, 100, 127, 256, 1000, 1024, 1025, 4096, 5000, 20_000];
  const row = random.oneOf(rowLengths.filter((length) => length <= size * 1.25));
  const rows = Math.floor(size / row) + random.between(1, 2);
  const half = Math.ceil(rows / 2);
  return random.oneOf([
    [rows * row],
    [rows, row],
    [rows, row],
    [rows, row],
    [row, rows],
    [2, half, row],
    [half, row, 2],
  ]);
}

/** A shape that broadcasts to `shape`. */
export function narrowed(random, shape) {
  if (random.chance(0.6)) return shape;
  return shape.slice(random.oneOf([0, 0, 1])).map((length) => (random.chance(0.35) ? 1 : length));
}

/** Another shape of the same size, with axes merged, split or both. */
export function regrouped(random, shape) {
  let result = [...shape];
  for (let step = random.between(1, 2); step > 0; step--) {
    const axis = random.between(0, Math.max(result.length - 1, 0));
    const [length = 1, next] = result.slice(axis);
    const factors = [2, 3, 4, 5, 8].filter((factor) => length % factor === 0 && factor < length);
    if (next !== undefined && (result.length > 3 || factors.length === 0 || random.chance(0.5))) {
      result = result.toSpliced(axis, 2, length * next);
    } else {
      const factor = random.oneOf(factors) ?? 1;
      result = result.toSpliced(axis, 1, ...random.shuffled([factor, length / factor]));
    }
  }
  return result;
}
