import { DeviceBuffer } from '@cu/context';
import {
  blockIdx,
  breakLoop,
  constant,
  continueLoop,
  exit,
  loopWhile,
  range,
  select,
  target,
  tile,
  tileKernel,
  variable,
  when,
} from '@cu/kernel';
import { test } from '@cu/test/vitest';
import { describe, expect } from 'vitest';
import { describeBuilds, made } from './support/assembly.ts';
import { testOnEach } from './support/devices.ts';
import { matrix, pattern, productOf, tabulate } from './support/matrices.ts';

const everywhere = (name, fn) => testOnEach(['sm_75', 'sm_80', 'sm_100'], name, fn);

const [p, q] = [pattern(1), pattern(2)];
const listOf = (length, at) => Array.from({ length }, (_, index) => at(index) + 0);
const sumOf = (length, at) => listOf(length, at).reduce((a, b) => a + b, 0);
const [output, input] = ['float32[][]', 'const float32[][]'];
const square = [16, 16];

/** A kernel that is also assembled at the end, unless the test repeats another on some profile. */
function define(params, body, options) {
  const kernel = tileKernel('tiles', params, body, options);
  if (!/, on sm_\d+$/.test(expect.getState().currentTestName)) made.push(kernel);
  return kernel;
}

/** Calls `body` for each tile of a matrix. */
const overTiles = (x, [rows, columns], body) =>
  tile.forEach([tile.count(x.shape[0], rows), tile.count(x.shape[1], columns)], body);

/** Launches a kernel whose first parameter is its result, and which must then hold `expected`. */
function expectResult(kernel, expected, args, { type = 'float32', layout = 'rows', grid = 2 } = {}) {
  using result = matrix(type, [expected.length, expected[0].length], undefined, layout);
  kernel.launch({ grid }, result, ...args);
  expect(result.read(), `${type} ${layout}`).toEqual(expected);
}

describe('functions of elements', () => {
  everywhere('broadcast rows, columns and single values, and are told positions', () => {
    const kernel = define([output, input, input, 'const float32[]', 'float32'], (y, x, column, row, scale) =>
      overTiles(y, [32, 32], (i, j) => {
        const tiles = [x.load([i, j], [32, 32]), column.load([i, 0], [32, 1]), row.load([j], [1, 32])];
        const mixed = tile.map(tiles, (a, b, c, down, across) =>
          a.mulAdd(b, c).add(down.mulAdd(2, across).to('float32')),
        );
        const sum = tile.variable('float32', [32, 32], tiles[2]);
        sum.set(sum.add(mixed).sub(tile.from([1, 1], () => scale)));
        y.store([i, j], sum.mul(scale).div(2).maximum(-5).minimum(tiles[1].add(tiles[2]).add(100)));
      }),
    );
    const expected = tabulate(40, 35, (i, j) => {
      const sum = p(i, j) * q(i, 0) + 2 * q(0, j) + 2 * (i % 32) + (j % 32) - 3;
      return Math.min(Math.max(1.5 * sum, -5), q(i, 0) + q(0, j) + 100);
    });
    using column = matrix('float32', [40, 1], q);
    using row = DeviceBuffer.from(Float32Array.from(listOf(35, (j) => q(0, j))));
    for (const layout of ['rows', 'spread']) {
      using x = matrix('float32', [40, 35], p, layout);
      expectResult(kernel, expected, [x, column, row, 3], { layout });
    }
  });

  everywhere('may branch, loop, call math functions and gather with at()', () => {
    const kernel = define([output, input], (y, x) =>
      overTiles(y, square, (i, j) => {
        const gather = (value, row, column) => {
          const sum = variable('float32', value.abs().exp2().round());
          when(value.gt(0), () =>
            range(column.rem(3), (k) => sum.set(sum.add(x.at(row.add(5), k.to('int32').sub(1))))),
          );
          return sum;
        };
        y.store([i, j], x.load([i, j], square).map(gather));
      }),
    );
    using x = matrix('float32', [20, 16], p);
    const gathered = (i, j) => sumOf(j % 3, (k) => (k > 0 && (i % 16) + 5 < 20 ? p((i % 16) + 5, k - 1) : 0));
    const expected = tabulate(20, 16, (i, j) => 2 ** Math.abs(p(i, j)) + (p(i, j) > 0 ? gathered(i, j) : 0));
    expectResult(kernel, expected, [x]);
  });

  test('run once for each element, also where blocks would go in pairs', () => {
    const body = (counts, x) =>
      tile.forEach([3], (i) => {
        tile.map([x.load([i, 0], [32, 32]), x.load([0, 0], [32, 32])], (a) =>
          counts.atomicAdd(a.add(3).to('uint32'), 1),
        );
      });
    using x = matrix('float32', [96, 32], p);
    using counts = DeviceBuffer.zeros(7, 'uint32');
    define(['uint32*', input], body, { multicast: true }).launch({ grid: 2 }, counts, x);
    const values = tabulate(96, 32, p).flat();
    expect([...counts.dataSync()]).toEqual(listOf(7, (bin) => values.filter((value) => value + 3 === bin).length));
  });
});

test('the function of a thin tile, which threads repeat, may set a flag', () => {
  const kernel = define(['uint32*'], (flag) => {
    tile.from([1, 1], (row) => {
      flag.set(0, 1, { order: 'relaxed' });
      return row;
    });
  });
  using flag = DeviceBuffer.zeros(1, 'uint32');
  kernel.launch({ grid: 2 }, flag);
  expect(flag.dataSync()[0]).toBe(1);
});

describe('reductions', () => {
  for (const [shape, warps] of [[[64, 32]], [[32, 64], 8]]) {
    everywhere(`of columns go across the warps that have a tile of ${shape}`, () => {
      const body = (y, x) => {
        const loaded = x.load([0, 0], shape);
        const squares = loaded.mul(loaded).reduce(0, (a, b) => a.add(b));
        for (const [row, result] of [loaded.sum(0), loaded.add(squares).min(0).max(0)].entries())
          y.store([row, 0], result);
      };
      const at = (i, j) => p(i, j) * (i + 1);
      using x = matrix('float32', shape, at);
      const columns = listOf(shape[1], (j) => j).map((j) => listOf(shape[0], (i) => at(i, j)));
      const expected = [
        columns.map((column) => sumOf(shape[0], (i) => column[i])),
        columns.map((column) => Math.min(...column) + sumOf(shape[0], (i) => column[i] ** 2)),
      ];
      expectResult(define([output, input], body, { warps }), expected, [x], { grid: 1 });
    });
  }

  everywhere('of rows, and of both axes in either order, repeat in a loop', () => {
    const kernel = define([output, input], (y, x) =>
      tile.forEach([3], (i) => {
        const loaded = x.load([i, 0], [32, 48]);
        y.store([i, 0], loaded.sum(1).add(loaded.sum(0).sum(1).mul(100)).add(loaded.max(1).sum(0)));
      }),
    );
    const at = (i, j) => p(i, j) + (i === j ? i : 0);
    using x = matrix('float32', [96, 48], at);
    const rows = tabulate(96, 48, at);
    const rowSum = (i) => sumOf(48, (j) => rows[i][j]);
    const ofTile = (top) => sumOf(32, (i) => 100 * rowSum(top + i) + Math.max(...rows[top + i]));
    const expected = tabulate(96, 1, (i) => rowSum(i) + ofTile(i - (i % 32)));
    expectResult(kernel, expected, [x], { grid: 1 });
  });
});

describe('transposing', () => {
  everywhere('works on loaded tiles and on those in registers, in every layout', () => {
    const kernel = define([output, input], (y, x) =>
      overTiles(x, [32, 16], (i, j) => {
        const loaded = x.load([i, j], [32, 16]);
        const [doubled, sums] = [loaded.mul(2), loaded.transpose().transpose().sum(0)];
        y.store([j, i], loaded.transpose().add(doubled.transpose()).add(sums.transpose()));
      }),
    );
    const sumAt = (i, j) => sumOf(i < 32 ? 32 : 8, (k) => p(i - (i % 32) + k, j));
    const expected = tabulate(20, 40, (j, i) => 3 * p(i, j) + sumAt(i, j));
    for (const layout of ['rows', 'columns', 'odd']) {
      using x = matrix('float32', [40, 20], p, layout);
      expectResult(kernel, expected, [x], { layout });
    }
  });

  for (const type of ['int8', 'float16', 'int64', 'float64']) {
    testOnEach(['sm_80'], `and reducing keep elements of ${type}`, () => {
      const kernel = define([`${type}[][]`, `const ${type}[][]`], (y, x) =>
        overTiles(x, [32, 32], (i, j) => {
          const loaded = x.load([i, j], [32, 32]);
          const [rows, columns] = [loaded.max(1), loaded.max(0)];
          const bounds = rows.transpose().minimum(columns.transpose());
          y.store(
            [j, i],
            tile.map([loaded.transpose(), bounds], (a, b, row) => select(row.lt(16), a, b)),
          );
        }),
      );
      const at = (i, j) => ((i * 5 + j * 3) % 61 === 0 ? i + j : 0);
      const bound = (i, j) =>
        Math.min(Math.max(...listOf(32, (k) => at(i, k))), Math.max(...listOf(32, (k) => at(k, j))));
      using x = matrix(type, [32, 32], at);
      const expected = tabulate(32, 32, (j, i) => (j < 16 ? at(i, j) : bound(i, j)));
      expectResult(kernel, expected, [x], { type, grid: 1 });
    });
  }
});

describe('arrays', () => {
  everywhere('that are truncated give zeros for the NaNs after the cut, and keep what is there', () => {
    const kernel = define([output, 'const float16[][]', 'int32', 'int64'], (y, whole, rows, columns) => {
      const x = whole.truncate(0, rows).truncate(-1, columns);
      tile.forEach([2], (i) => {
        const sum = tile.variable('float32', [64, 16], x.at(rows, 0).to('float32'));
        range(3, (k) => sum.addProduct(x.load([i, k], [64, 16]), x.load([0, k], square).transpose()));
        y.truncate(1, 13).store([i, 0], sum);
      });
    });
    for (const [rows, columns, layout] of [
      [70, 21, 'rows'],
      [200, 32, 'rows'],
      [-1, 40, 'rows'],
      [9, 35, 'columns'],
    ]) {
      const cut = (outside) => (i, j) => (i < rows && j < columns ? p(i, j) : outside);
      using x = matrix('float16', [72, 40], cut(Number.NaN), layout);
      const product = productOf([72, 16, 40], cut(0), (k, j) => cut(0)(j, k));
      const expected = tabulate(72, 16, (i, j) => (j < 13 ? product[i][j] : 77));
      expectResult(kernel, expected, [x, rows, BigInt(columns)]);
    }
  });

  everywhere('give zeros, and take nothing, at indexes that are negative or huge', () => {
    const kernel = define([output, input, 'int64'], (y, x, index) => {
      const outside = [x.load([index, 0], square), x.load([0, index], [1, 16]), x.load([-1, 0], square).transpose()];
      const sum = outside.reduce((a, b) => a.add(b)).add(x.at(index, 0));
      y.store([0, 0], sum.add(x.load([0, 0], square)));
      y.store([0, index], sum);
    });
    using x = matrix('float32', square, p);
    for (const index of [-1n, 1n << 28n, 1n << 32n, -(1n << 32n)])
      expectResult(kernel, tabulate(16, 16, p), [x, index], { grid: 1 });
  });

  everywhere('of one axis are rows, with any stride', () => {
    const kernel = define(['float32[]', 'const float32[]'], (y, x) =>
      tile.forEach([tile.count(x.shape[0], 64)], (i) => {
        const row = x.load([i], [1, 64]);
        y.store(
          [i],
          row
            .transpose()
            .mul(2)
            .transpose()
            .add(row.max(1))
            .add(x.load([i], [16, 64]).sum(0)),
        );
      }),
    );
    using x = DeviceBuffer.from(Float32Array.from({ length: 400 }, (_, i) => i));
    for (const stride of [1, 4]) {
      using y = DeviceBuffer.alloc(100, 'float32');
      kernel.launch({ grid: 1 }, y, { buffer: x, shape: [100], strides: [stride] });
      expect([...y.dataSync()]).toEqual(listOf(100, (i) => stride * (3 * i + (i < 64 ? 63 : 99))));
    }
  });

  for (const outer of [[3], [2, 3], [2, 1, 3]]) {
    everywhere(`of ${outer.length + 2} axes count elements along all but the last two`, () => {
      const type = `float32${'[]'.repeat(outer.length + 2)}`;
      const kernel = define([type, `const ${type}`], (y, x) =>
        tile.forEach([...y.shape.slice(0, -2), 2, 1], (...index) => {
          const next = index.with(-3, index.at(-3).add(1));
          y.store(index, x.load(index, square).add(x.truncate(-3, 2).load(next, square)));
        }),
      );
      const [shape, size] = [[...outer, 18, 8], 18 * 8];
      const length = shape.reduce((a, b) => a * b);
      using x = DeviceBuffer.from(Float32Array.from({ length }, (_, i) => i));
      using y = DeviceBuffer.alloc(length, 'float32');
      kernel.launch({ grid: 2 }, { buffer: y, shape }, { buffer: x, shape });
      expect([...y.dataSync()]).toEqual(listOf(length, (i) => (Math.floor(i / size) % 3 === 0 ? 2 * i + size : i)));
    });
  }
});

describe('in place', () => {
  /** Each row of tiles adds the last one's result, transposed, and that one's first row. */
  const accumulate = (y, x) =>
    range(1, 4, (i) => {
      const last = i.sub(1);
      const sum = x.load([i, 0], [32, 32]).add(x.load([last, 0], [32, 32]).transpose());
      y.store([i, 0], sum.add(x.load([last.mul(32), 0], [1, 32])));
    });
  const accumulated = (i, j) => {
    const top = i - (i % 32) - 32;
    return i < 32 ? p(i, j) : p(i, j) + accumulated(top + j, i % 32) + accumulated(top, j);
  };

  everywhere('a load sees the stores before it', () => {
    using x = matrix('float32', [128, 32], p);
    define([output], (y) => accumulate(y, y)).launch({ grid: 1 }, x);
    expect(x.read()).toEqual(tabulate(128, 32, accumulated));
  });

  everywhere('that holds too when two arguments are the same memory', () => {
    using x = matrix('float32', [128, 32], p);
    define([output, input], accumulate).launch({ grid: 1 }, x, x);
    expect(x.read()).toEqual(tabulate(128, 32, accumulated));
  });

  everywhere('the last store to a place wins, whichever argument or shape it has', () => {
    const filled = (shape, value) => tile.from(shape, () => value.to('float32'));
    const kernel = define([output, output], (y, z) => {
      range(3, (k) => y.store([0, 0], filled([32, 32], k)));
      z.store([1, 0], filled([1, 32], constant('int32', 9)));
    });
    using y = matrix('float32', [32, 32]);
    using z = matrix('float32', [32, 32]);
    kernel.launch({ grid: 1 }, y, z);
    expect(y.read()).toEqual(tabulate(32, 32, () => 2));
    kernel.launch({ grid: 1 }, z, z);
    expect(z.read()).toEqual(tabulate(32, 32, (i) => (i === 1 ? 9 : 2)));
  });

  test('a pair of blocks adds to an odd count of rows of tiles', () => {
    const body = (y, x) =>
      tile.forEach([3], (i) => {
        const shifted = tile.from(square, (row, column) => y.at(i.mulAdd(16, row), column.add(1)));
        y.store(
          [i, 0],
          y
            .load([i, 0], square)
            .add(shifted)
            .add(x.load([0, 0], square)),
        );
      });
    const kernel = define([output, input], body, { multicast: true });
    expect(kernel.ptxFor('sm_90')).toContain('multicast');
    using y = matrix('float32', [48, 16], p);
    using x = matrix('float32', square, q);
    kernel.launch({ grid: 2 }, y, x);
    expect(y.read()).toEqual(tabulate(48, 16, (i, j) => p(i, j) + (j < 15 ? p(i, j + 1) : 0) + q(i % 16, j)));
  });
});

describe('control flow', () => {
  const tileAt = (k) => (i, j) => p(16 * k + i, j);
  const weighted = (weights) => (i, j) => sumOf(weights.length, (k) => weights[k] * tileAt(k)(i, j));

  for (const stages of [1, 3]) {
    everywhere(`loads may be skipped, unused, or left by a jump, with ${stages} stages`, () => {
      const body = (y, x) =>
        tile.forEach([4], (i) => {
          when(i.eq(1), continueLoop);
          const sum = tile.variable('float32', square, 0);
          const add = (loaded, weight) => sum.set(sum.add(loaded.mul(weight)));
          range(8, (k) => {
            const [loaded, rare] = [x.load([k, 0], square), x.load([k, 0], square)];
            x.load([k, 0], square);
            when(k.eq(1), continueLoop);
            when(k.gt(i.add(2)), breakLoop);
            when(
              k.eq(2),
              () => range(2, () => add(rare, 50)),
              () => add(x.load([k, 0], square), 10),
            );
            add(loaded, 1);
          });
          y.store([i, 0], sum);
        });
      using x = matrix('float32', [128, 16], p);
      const weights = [11, 0, 101, 11, 11, 11];
      const at = (i, j) => (i >> 4 === 1 ? 77 : weighted(weights.slice(0, (i >> 4) + 3))(i % 16, j));
      expectResult(define([output, input], body, { stages }), tabulate(64, 16, at), [x]);
    });
  }

  everywhere('a kernel without forEach has a grid, follows indexes that it reads, and may exit', () => {
    const kernel = define([output, input, 'const int32[]', 'const int32*'], (y, x, next, starts) => {
      const block = blockIdx.y.mulAdd(2, blockIdx.x);
      const k = variable('int32', starts.at(block));
      const sum = tile.variable('float32', square, 0);
      loopWhile(
        () => k.ge(0),
        () => {
          const loaded = x.load([k, 0], square);
          when(k.eq(4), exit);
          sum.set(sum.add(loaded));
          y.store([block, 0], sum);
          k.set(next.at(k));
        },
      );
    });
    using x = matrix('float32', [80, 16], p);
    using next = DeviceBuffer.from(Int32Array.of(2, 4, 3, -1, 0));
    using starts = DeviceBuffer.from(Int32Array.of(0, 1, -1, 3));
    const blocks = [weighted([1, 0, 1, 1]), tileAt(1), () => 77, tileAt(3)];
    const expected = tabulate(64, 16, (i, j) => blocks[i >> 4](i % 16, j));
    expectResult(kernel, expected, [x, next, starts], { grid: [2, 2] });
  });

  test('forEach visits each index once, for any grid and band', () => {
    for (const band of [1, 2, 16]) {
      const kernel = tileKernel('visit', ['int32[][][]'], (y) => {
        const visit = (...index) => y.store(index, y.load(index, [1, 1]).add(1));
        tile.forEach(y.shape, visit, { band });
      });
      using buffer = DeviceBuffer.zeros(30, 'int32');
      for (const grid of [1, 4, 31, undefined]) kernel.launch({ grid }, { buffer, shape: [2, 5, 3] });
      expect([...buffer.dataSync()]).toEqual(Array(30).fill(4));
    }
  });

  test('a sum over the tiles of a block has each once, also where blocks would go in pairs', () => {
    const body = (y, x) => {
      const sum = tile.variable('float32', square, 0);
      tile.forEach([3], (i) => sum.set(sum.add(x.load([i, 0], square)).add(x.load([3, 0], square))));
      y.store([blockIdx.x, 0], sum);
    };
    using x = matrix('float32', [64, 16], p);
    using y = matrix('float32', [32, 16]);
    define([output, input], body, { multicast: true }).launch({ grid: 2 }, y, x);
    const parts = y.read();
    expect(tabulate(16, 16, (i, j) => parts[i][j] + parts[16 + i][j])).toEqual(
      tabulate(16, 16, weighted([1, 1, 1, 3])),
    );
  });

  everywhere('target() may choose the size of tiles', () => {
    const kernel = define([output, input], (y, x) => {
      const shape = [target().arch >= 90 ? 32 : 16, 16];
      overTiles(y, shape, (i, j) => y.store([i, j], x.load([i, j], shape)));
    });
    using x = matrix('float32', [40, 16], p);
    expectResult(kernel, tabulate(40, 16, p), [x]);
  });
});

describe('factors in registers', () => {
  for (const type of ['float16', 'float32', 'int8']) {
    everywhere(`multiply on either side, in ${type}`, () => {
      const sums = type === 'int8' ? 'int32' : 'float32';
      const kernel = define([`${sums}[][]`, `const ${type}[][]`, `const ${type}[][]`], (c, a, b) =>
        tile.forEach([2], (i) => {
          const [left, right] = [a.load([i, 0], [64, 32]), b.load([0, 0], [32, 16])];
          const sum = tile.variable(sums, [64, 16], tile.dot(left.add(1), right));
          sum.addProduct(left, b.load([0, 0], [32, 16]).mul(2));
          c.store([i, 0], sum);
        }),
      );
      using a = matrix(type, [70, 32], p);
      using b = matrix(type, [32, 16], q, 'columns');
      const expected = productOf([70, 16, 32], (i, k) => 3 * p(i, k) + 1, q);
      expectResult(kernel, expected, [a, b], { type: sums, grid: 1 });
    });
  }

  everywhere('may be an earlier product, or the sum itself', () => {
    const kernel = define([output, 'const bfloat16[][]'], (c, a) => {
      const [left, right] = [a.load([0, 0], [64, 16]), a.load([0, 0], square)];
      const signs = tile.dot(left, right.transpose()).maximum(-1).minimum(1);
      const sum = tile.variable('float32', [64, 16], tile.dot(signs.to('bfloat16'), right));
      sum.addProduct(sum, tile.dot(left.transpose(), left));
      c.store([0, 0], sum);
    });
    using a = matrix('bfloat16', [64, 16], p);
    const transposed = (i, j) => p(j, i);
    const scores = productOf([64, 16, 16], p, transposed);
    const sum = productOf([64, 16, 16], (i, k) => Math.sign(scores[i][k]), p);
    const gram = productOf([16, 16, 64], transposed, p);
    const expected = tabulate(64, 16, (i, j) => sum[i][j] + sumOf(16, (k) => sum[i][k] * gram[k][j]));
    expectResult(kernel, expected, [a], { grid: 1 });
  });
});

describeBuilds();
