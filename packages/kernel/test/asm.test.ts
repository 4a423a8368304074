import { asm, barrier, constant, kernel, pack, shared, threadIdx, variable } from '@cu/kernel';
import { Fragment } from '@cu/kernel/internal';
import { test } from '@cu/test/vitest';
import { errorOf } from '@cu/testing';
import { expect } from 'vitest';
import { describeBuilds } from './support/assembly.ts';
import { expectRefusals, on } from './support/devices.ts';
import { evaluate, run } from './support/evaluate.ts';

test('inline PTX has several results, of 16, 32 and 64 bits and predicates', () => {
  const got = evaluate(['uint64', 'int16', 'float64'], [[0x1_0000_0002n, -300, 1.5]], (x, short, real) =>
    asm(
      `mov.b64 {$low, $high}, $x;
       mul.lo.s16 $square, $short, $short; // 90,000 wraps
       neg.s16 $negated, $square;
       add.u16 $unsigned, $short, 0;
       add.s64 $long, $x, $step;
       setp.lt.s16 $isNegative|$isNot, $short, 0;
       cvt.rn.f16.f64 $half, $real;`,
      {
        in: { x, short, real, step: -(2n ** 40n) },
        out: {
          ...{ low: 'uint32', high: 'uint32', square: 'int16', negated: 'int16', unsigned: 'uint16' },
          ...{ long: 'int64', isNegative: 'bool', isNot: 'bool', half: 'float16' },
        },
      },
    ),
  );
  expect(got).toEqual({
    ...{ low: [2], high: [1], square: [24_464], negated: [-24_464], unsigned: [65_236] },
    ...{ long: [0x1_0000_0002n - 2n ** 40n], isNegative: [true], isNot: [false], half: [1.5] },
  });
});

test('inline PTX takes vectors, pairs of halves, and pointers to each space', () => {
  const got = run({ grid: 1, block: 1 }, 'float32', Float32Array.of(1, 2, 3, 4, 0, 0, 0, 0), (p) => {
    const tile = shared('float32', 8).offset(4);
    const { four } = asm('ld.global.v4.f32 $four, [$p];', { in: { p }, out: { four: ['float32', 4] } });
    asm('st.shared.v4.f32 [$tile], $reversed;', { in: { tile, reversed: four.toReversed() } });
    const pair = pack('float16x2', four[2], four[3]);
    const { squares } = asm('mul.f16x2 $squares, $pair, $pair;', { in: { pair }, out: { squares: 'float16x2' } });
    const both = squares.unpack().map((half) => half.to('float32'));
    asm('st.v2.f32 [$end+$bytes], $both;', { in: { end: p.offset(4), bytes: 8, both } });
    p.store(0, tile.load(0, 4));
  });
  expect(got).toEqual([4, 3, 2, 1, 0, 0, 9, 16]);
});

test('inline PTX changes variables, under a guard too', () => {
  const got = evaluate(
    ['int16', 'bool'],
    [
      [32_767, true],
      [5, false],
    ],
    (x, flag) => {
      const [short, words] = [variable('int16', x), [variable('uint32', 1), variable('uint32', 2)]];
      asm('@$flag add.s16 $short, $short, 1; @!$flag mov.b64 $words, 0x700000008;', {
        in: { flag },
        inOut: { short, words },
      });
      return { short, low: words[0], high: words[1] };
    },
  );
  expect(got).toEqual({ short: [-32_768, 5], low: [1, 8], high: [2, 7] });
});

test('the registers and labels of inline PTX are its own each time', () => {
  const triangle = (n) =>
    asm(
      `.reg .u32 k<2>; .reg .pred more;
       mov.u32 k0, 0; mov.u32 $sum, 0;
       again: add.u32 $sum, $sum, k0; add.u32 k0, k0, 1;
       setp.le.u32 more, k0, $n; /* $gone is no operand */ @more bra again;`,
      { in: { n }, out: { sum: 'uint32' } },
    ).sum;
  const got = run({ block: 4, grid: 1 }, 'uint32', 4, (p) => {
    const { x } = asm('mov.u32 $x, %tid.x;', { out: { x: 'uint32' } });
    asm('bar.sync $id;', { in: { id: constant('uint32', 0) } });
    barrier();
    p.set(threadIdx.x, triangle(triangle(x)));
  });
  expect(got).toEqual([0, 1, 6, 21]);
});

test('inline PTX raises the target to what it says, or to what its instruction is known to need', () => {
  const headerOf = (...args) =>
    kernel('k', [], () => void asm(...args))
      .ptx.split('\n', 2)
      .join(' ');
  expect(headerOf('membar.gl;')).toBe('.version 8.0 .target sm_70');
  expect(headerOf('membar.gl;', { needs: 'sm_89', ptxVersion: '8.4' })).toBe('.version 8.4 .target sm_89');
  expect(headerOf('cp.async.wait_all;')).toBe('.version 8.0 .target sm_80');
  expect(headerOf('wgmma.fence.sync.aligned;')).toBe('.version 8.0 .target sm_90a');
  expect(headerOf('unheard.of;', { ptxVersion: '10.1' })).toBe('.version 10.1 .target sm_70');
});

test('an older device names the instruction that it lacks', on('sm_75'), () => {
  const error = errorOf(() => run({ grid: 1, block: 1 }, 'uint32', 1, () => void asm('cp.async.wait_all;')));
  expect(error.message).toMatch(/needs sm_80.*sm_75.*comes from cp\.async\.wait_all/s);
});

test('a function that is traced once hands its needs on, and cannot end the thread', () => {
  const fragment = (text) => new Fragment('part', [], () => Object.values(asm(text)));
  const waits = fragment('cp.async.wait_all;');
  expect(kernel('k', [], () => void waits.inline([])).ptx).toContain('.target sm_80');
  expect(errorOf(() => fragment('ret;')).message).toContain('ret cannot be used in an operation on arrays');
});

test('mistakes in inline PTX are refused as it is traced', () => {
  const out = { d: 'float32' };
  const withX = (text) => (_p, x) => void asm(text, { in: { x }, out });
  expectRefusals(
    ['float32*', 'float32', 'uint32'],
    [
      [withX('neg.f32 $d, $x'), /semicolon/],
      [withX('neg.f32 $d, $x;\nneg.f32 $d $x;'), /line 2, column 12.*neg\.f32 \$d \$x;\n\s+\^/s],
      [withX('neg.f32 $d, $x; } .entry other() {'), /pair the braces/],
      [withX('negate.f32 $d, $x;'), /no instruction named negate.*In: negate\.f32/s],
      [withX('add.f32 $d, $x, $y;'), /does not know \$y.*\$x, \$d/s],
      [withX('add.f32 $d, $x, %f0;'), /does not know %f0/],
      [withX('{ .reg .f32 t; } add.f32 $d, $x, t;'), /does not know t/],
      [withX('neg.f32 $x, $d;'), /writes \$x, which is an input/],
      [withX('mov.f32 $d, 0.0;'), /never uses its operand x/],
      [withX('st.global.v2.f32 [0], {$x, $d};'), /never writes its result d/],
      [withX('add.f32 $d, $x;'), /2 operands, and it takes 3/],
      [withX('neg.f64 $d, $x;'), /needs a \.f64 for operand 1.*float32/],
      [withX('add.s32 $d, $x, 1;'), /needs a \.s32/],
      [withX('@$x neg.f32 $d, $x;'), /bool for the guard/],
      [withX('.reg .f32 %f<2>; neg.f32 $d, $x;'), /cannot declare %f/],
      [withX('.shared .b8 tile[4]; neg.f32 $d, $x;'), /only registers.*shared\(\)/s],
      [withX('neg.f32 $d, −$x;'), /ASCII/],
      [() => void asm('neg.f32 $d, $one;', { in: { one: 1 }, out }), /is an integer.*constant\('float32'/s],
      [() => void asm('neg.f32 $d, $half;', { in: { half: 0.5 }, out }), /constant\('float32'/],
      [
        () => void asm('ld.f32 $d, [$p];', { in: { p: shared('float32', 1) }, out }),
        /to shared memory.*Write \.shared/s,
      ],
      [(p) => void asm('ld.shared.f32 $d, [$p];', { in: { p }, out }), /to global memory/],
      [(_p, x) => void asm('neg.f32 $x, $x;', { inOut: { x } }), /a variable\(\)/],
      [(_p, x) => void asm('neg.f32 $d, $d;', { in: { d: x }, out }), /two operands named d/],
      [(_p, x) => void asm('neg.f32 $d, $x;', { in: [x], out }), /an object of operands/],
      [() => void asm('mov.b32 $d, 0;', { out: { d: 'f32' } }), /needs a type/],
      [() => void asm('mov.b32 $d, 0;', { out: { d: ['uint16', 0] } }), /a length/],
      [() => void asm('mov.b16 $d, 0;', { out: { d: 'uint8' } }), /16 bits or more/],
      [() => void asm('membar.gl;', { needs: 'ampere' }), /an architecture/],
      [() => void asm('membar.gl;', { ptxVersion: 8.3 }), /a version such as/],
      [() => void asm(''), /PTX as a string/],
    ],
  );
});

describeBuilds();
