import { Device, DeviceBuffer } from '@cu/context';
import {
  barrier,
  breakLoop,
  constant,
  continueLoop,
  exit,
  kernel,
  pack,
  range,
  shared,
  threadIdx,
  tile,
  tileKernel,
  variable,
  warp,
  when,
} from '@cu/kernel';
import { test } from '@cu/test/vitest';
import { codeOf, errorOf } from '@cu/testing';
import { describe, expect } from 'vitest';
import { matrix } from './support/matrices.ts';

const params = ['float32[][]', 'const float32[][]', 'float32[]', 'float32*'];
const square = [16, 16];
const first = (x, shape = square) => x.load([0, 0], shape);
const copy = (y, x) => tile.forEach([1], (i) => y.store([i, 0], first(x)));

/** Each action must be refused with this code, and a message that matches. */
function expectErrors(code, cases, bind = (action) => action) {
  for (const [action, message] of cases) {
    const error = errorOf(bind(action));
    expect.soft(error.message, `${action}`).toMatch(message);
    expect.soft(error.code, `${action}`).toBe(code);
  }
}

const expectRefused = (code, cases) => expectErrors(code, cases, (body) => () => tileKernel('wrong', params, body));

/** What `make` gives inside a branch. */
function fromBranch(make) {
  let made: unknown;
  when(true, () => {
    made = make();
  });
  return made;
}

describe('a tile kernel is refused', () => {
  test('for bad parameters and options', () => {
    const withOptions = (options) => () => tileKernel('wrong', params, copy, options);
    expectErrors('CU_INVALID_ARGUMENT', [
      [() => tileKernel('a b', params, copy), /tileKernel needs a name/],
      [() => tileKernel('wrong', ['float32[][]'], copy), /a type for each of the 2 parameters/],
      [() => tileKernel('wrong', ['float32[][][][][][]'], () => {}), /up to 5 axes/],
      [() => tileKernel('wrong', ['float16x2[]'], () => {}), /a type for parameter 1/],
      [() => tileKernel('wrong', ['float32[4]'], () => {}), /a type for parameter 1/],
      [withOptions({ warps: 3 }), /1, 2, 4, 8 or 12 for "warps"/],
      [withOptions({ stages: 0 }), /from 1 to 16 for "stages"/],
      [withOptions({ blocksPerMultiprocessor: 5 }), /from 1 to 4 for "blocksPerMultiprocessor"/],
      [withOptions({ multicast: 1 }), /multicast/],
      [withOptions({ block: 32 }), /block/],
    ]);
  });

  test('for bad arguments of an operation', () => {
    expectRefused('CU_INVALID_ARGUMENT', [
      [
        (_, x) => first(x, [16, 24]),
        /array.load needs a tile's rows and columns, each 1 or a multiple of 16 up to 256/,
      ],
      [(_, x) => first(x, [512, 16]), /up to 256/],
      [(_, x) => x.load([0], square), /an index for each of the array's 2 axes/],
      [(_, x) => x.at(0), /array.at needs an index for each/],
      [(_, x) => x.load([x.at(0, 0), 0], square), /array.load needs integers/],
      [(_, x) => x.truncate(2, 5), /an axis from -2 to 1/],
      [(y) => y.store([0, 0], 1), /array.store needs a tile/],
      [(_, x) => first(x).sum(-1), /tile.sum needs the axis 0/],
      [(_, x) => first(x).map(), /tile.map needs a function/],
      [() => tile.from(square, () => 1), /returns a traced value.*\n.*Give a number a type/],
      [() => tile.map([], () => {}), /a list of tiles/],
      [(_, x) => tile.count(x.shape[0], x.shape[1]), /a constant side of at least 1/],
      [() => tile.variable('float16x2', square, 0), /the type of one number/],
      [(_, x) => tile.dot(first(x), first(x), { tf32: 1 }), /tf32/],
      [() => tile.forEach([], () => {}), /a count of tiles for each axis/],
      [() => tile.forEach([1]), /tile.forEach needs a function/],
      [() => tile.forEach([1], () => {}, { band: 0 }), /from 1 to 256 for "band"/],
    ]);
  });

  test('for types and shapes that do not fit', () => {
    expectRefused('CU_INVALID_TRACE', [
      [(_, x) => first(x).add(first(x, [32, 16])), /cannot broadcast tiles of the shapes \[16, 16\] and \[32, 16\]/],
      [(_, x) => first(x).add(first(x).to('int32')), /float32.*int32|int32.*float32/],
      [(_, x) => tile.variable('float32', [1, 16], first(x)), /cannot put a \[16, 16\] tile in a \[1, 16\] variable/],
      [(_, x) => first(x).reduce(0, (a, b) => a.lt(b)), /tile.reduce.*bool/],
      [(_, x) => first(x).map((a) => pack('float16x2', a, a)), /returns a pair of halves/],
      [(_, x) => tile.dot(first(x), first(x).to('float16')), /cannot multiply float32 by float16/],
      [(_, x) => tile.dot(first(x), first(x, [32, 16])), /as many columns as the second has rows/],
      [(_, x) => tile.dot(first(x), first(x, [16, 1])), /With a side of 1, use mul\(\) and sum\(\)/],
      [(_, x) => tile.dot(first(x).to('int64'), first(x).to('int64')), /integers of up to 32 bits/],
      [(_, x) => tile.variable('float16', square, 0).addProduct(first(x), first(x)), /product in float32 to a/],
      [(y, x) => y.store([0, 0], first(x).to('float16')), /cannot put float16 in an array of float32/],
      [(_, x, vector) => vector.store([0], first(x)), /cannot put a \[16, 16\] tile in a vector/],
      [(_, x) => x.store([0, 0], first(x)), /cannot write to a const array/],
    ]);
  });

  test('for tiles that are used in the wrong place', () => {
    expectRefused('CU_INVALID_TRACE', [
      [(_, x) => fromBranch(() => first(x)).sum(0), /a tile that was made inside a branch which has ended/],
      [(_, x) => fromBranch(() => first(x)).transpose(), /a tile that was made inside a branch which has ended/],
      [(_, x) => first(x).map(() => first(x)), /array.load was used in the function of tile.map/],
      [() => range(2, () => tile.forEach([1], () => {})), /tile.forEach was used in a loop or a branch/],
      [(y, x) => y.store([y.at(0, 0).to('int32'), 0], first(x)), /reads an array with at\(\) that it also stores to/],
    ]);
    expectErrors('CU_INVALID_TRACE', [
      [() => tile.variable('float32', square, 0), /tile.variable was used outside a kernel/],
      [() => kernel('wrong', [], () => tile.forEach([1], () => {})), /outside a tile kernel/],
    ]);
  });

  test('for code whose threads would go different ways, or repeat a write', () => {
    const count = (_, x) => {
      const positives = variable('uint32', 0);
      first(x).map((a) => {
        when(a.gt(0), () => positives.set(positives.add(1)));
        return a;
      });
    };
    const leak = (_, x) => {
      const seen = [];
      first(x).map((a) => seen[seen.push(a) - 1]);
      when(seen[0].gt(0), exit);
    };
    const jumping = (jump) => (a) => {
      when(a.gt(0), jump);
      return a;
    };
    expectRefused('CU_INVALID_TRACE', [
      [(_, x) => x.load([threadIdx.x, 0], square), /code for single threads, which gives "%tid.x"/],
      [() => barrier(), /code for single threads/],
      [() => warp.sync(), /code for single threads/],
      [() => shared('float32', 4), /code for single threads/],
      [(_y, _x, _vector, p) => p.set(0, 1), /code for single threads/],
      [(_, x) => first(x).map(jumping(barrier)), /code for single threads/],
      [count, /a function of elements sets a variable from outside it/],
      [leak, /its values are used outside it/],
      [(_, x) => range(2, () => first(x).map(jumping(breakLoop))), /for a loop outside it/],
      [(_, x) => range(2, () => first(x).map(jumping(continueLoop))), /for a loop outside it/],
      [(_, x) => first(x).map(jumping(exit)), /exit cannot be used/],
      [() => tile.forEach([9], (i) => when(i.eq(1), exit)), /leaves tile.forEach by exit\(\)/],
      [() => tile.forEach([9], (i) => when(i.eq(1), breakLoop)), /leaves tile.forEach by breakLoop\(\)/],
      [(_y, x, _vector, p) => first(x, [1, 16]).map((a) => p.atomicAdd(0, a)), /tile.map writes to memory/],
      [(_y, x, _vector, p) => first(x).reduce(0, (a, b) => p.atomicAdd(0, a).add(b)), /tile.reduce writes to memory/],
    ]);
  });

  test('for JavaScript that would trace another program', () => {
    const dropped = (y, x) => {
      const sum = tile.variable('float32', square, 0);
      range(4, (k) => {
        sum.add(x.load([k, 0], square));
      });
      y.store([0, 0], sum);
    };
    const counted = (y, x) => {
      let row = 0;
      tile.forEach([4], () => y.store([row++, 0], first(x)));
    };
    expectRefused('CU_INVALID_TRACE', [
      [(_, x) => first(x) + 1, /A tile was used as a JavaScript value/],
      [(y, x) => tile.forEach([4], (i) => i.lt(2) && y.store([i, 0], first(x))), /has JavaScript test a traced value/],
      [(y, x) => tile.forEach([2, 2], (i, j) => y.store([i, j === 0 ? 1 : 0], first(x))), /has JavaScript compare/],
      [(y, x) => x.truncate(0, 1).at(0, 0).gt(0) && y.store([0, 0], first(x)), /has JavaScript test a traced value/],
      [(_, x) => first(x).map((a) => (a.gt(0) ? a : constant('float32', 0))), /has JavaScript test a traced value/],
      [dropped, /drops the result of a call that changes nothing: `sum.add/],
      [counted, /changes a JavaScript variable or list inside tile.forEach\(\)/],
    ]);
  });

  test('where its tiles do not suit an architecture, or its function has changed', () => {
    const large = tileKernel('large', params, (y, x) => y.store([0, 0], first(x, [256, 128]).transpose()));
    let scale = 1;
    const changing = tileKernel('changing', params, (y, x) => y.store([0, 0], first(x).mul(scale)));
    scale = 2;
    expectErrors('CU_INVALID_TRACE', [
      [() => large.ptxFor('sm_75'), /need 128.* of shared memory, and on sm_75 a block has 64/],
      [() => tileKernel('wide', params, copy, { warps: 4 }).ptxFor('sm_80'), /cannot be dealt out to 4 warps/],
      [() => changing.ptxFor('sm_80'), /no longer gives the code that it gave at first/],
    ]);
  });
});

describe('a launch', () => {
  test('is refused for bad options and arguments', () => {
    const types = ['float32[][]', 'const float32[][]'];
    const copier = tileKernel('copier', types, copy);
    const gather = tileKernel('gather', types, (y, x) => y.store([x.at(0, 0).to('int32'), 0], first(x)));
    using y = matrix('float32', square);
    using x = matrix('float32', square);
    using integers = matrix('int32', square);
    const { buffer } = y;
    const into = (result) => () => copier.launch({}, result, x);
    expectErrors('CU_INVALID_ARGUMENT', [
      [() => copier.launch(), /needs options, which may be \{\}/],
      [() => copier.launch({ block: 32 }, y, x), /block/],
      [() => copier.launch({}, y), /needs 2 arguments after its options, and was given 1/],
      [() => copier.launch({ grid: [2, 2] }, y, x), /one count of at least 1 for "grid"/],
      [() => copier.launch({ grid: 0 }, y, x), /one count of at least 1 for "grid"/],
      [() => gather.launch({}, y, x), /needs \{ grid \}, since the kernel does not call tile.forEach/],
      [into(integers), /an NDArray of float32, or \{ buffer, shape \}.*argument 1/],
      [into(null), /an NDArray of float32/],
      [into(new Float32Array(4)), /an NDArray of float32/],
      [into(buffer), /a shape of 2 axes for argument 1/],
      [into({ buffer, shape: [2, 0.5] }), /a shape of 2 axes/],
      [into({ buffer, shape: [2, 2], strides: [-2, 1] }), /2 strides of at least 0/],
      [into({ buffer, shape: [100, 100] }), /it reaches 10000 elements, and its buffer has/],
      [into({ buffer, shape: [2 ** 31, 0] }), /an axis has at most/],
      [into({ buffer, shape: [2, 2], strides: [0, 1] }), /it is broadcast, and the kernel may write it/],
    ]);
    expect(() => gather.launch({ grid: 1 }, y, y)).toThrow(/also stores to, through another argument/);
    buffer.dispose();
    expect(codeOf(into(y))).toBe('CU_DISPOSED');
  });

  test('is built for the device of its buffers', { machine: { backend: 'sim', devices: ['sm_90', 'sm_75'] } }, () => {
    const count = tileKernel('count', ['uint32*'], (total) => {
      tile.from(square, () => total.atomicAdd(0, 1));
    });
    using context = Device.get(1).primaryContext();
    using total = DeviceBuffer.zeros(1, 'uint32', { context });
    count.launch({ grid: 1 }, total);
    expect(total.dataSync()[0]).toBe(256);
  });
});
