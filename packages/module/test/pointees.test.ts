// What a kernel without C++ types takes, by what its PTX does with each pointer.

import { DeviceBuffer, type DType } from '@cu/context';
import { Module } from '@cu/module';
import { errorOf } from '@cu/testing';
import { expect, test } from 'vitest';
import { one, sharedContext } from './fixture.ts';

const context = sharedContext();
const dtypes: DType[] = ['float16', 'bfloat16', 'float32', 'float64', 'uint8', 'int32', 'uint64'];

/** A kernel that has its parameters in `p` and `q`, and its thread's index in `i`. */
const moduleOf = (body: string): Module =>
  Module.fromPtx(`.version 8.0\n.target sm_80\n.address_size 64
    // An earlier .entry k was dropped.
    .func helper(.param .b64 pointer) { ret; }
    .entry before(.param .u64 x) { .reg .b64 p; .reg .f64 d; ld.param.u64 p, [x]; ld.f64 d, [p]; ret; }
    .visible .entry k(.param .u64 first, .param .u64 second) {
      .reg .b64 p, q, a, d; .reg .b32 i, x, y, z, w; .reg .b16 h; .reg .pred more;
      ld.param.u64 p, [first]; ld.param.u64 q, [second]; mov.u32 i, %tid.x;
      ${body}
      ret;
    }`);

function refusedBy(body: string): DType[] {
  using module = moduleOf(body);
  using second = DeviceBuffer.zeros(64, 'uint8', { context: context() });
  return dtypes.filter((dtype) => {
    using first = DeviceBuffer.zeros(64, dtype, { context: context() });
    try {
      module.kernel('k').launch(one, first, second);
      return false;
    } catch (error) {
      expect(error).toMatchObject({ code: 'CU_INVALID_ARGUMENT', message: expect.stringContaining('argument 1') });
      return true;
    }
  });
}

const notSingles = ['float16', 'bfloat16', 'float64'];
const at = (stride: number): string => `mad.wide.u32 a, i, ${stride}, p;`;
const doubled = (offset = 0): string => `ld.f32 x, [a+${offset}]; add.f32 x, x, x; st.f32 [a+${offset}], x;`;

test.for<[string, string, string[]]>([
  ['arithmetic on f32', at(4) + doubled(), notSingles],
  ['arithmetic on an untyped load', `${at(4)} ld.b32 x, [a]; mov.b32 y, x; mul.f32 z, y, y;`, notSingles],
  ['arithmetic on a vector', `${at(16)} ld.v4.f32 {x, y, z, w}, [a]; add.f32 x, y, z;`, notSingles],
  ['an atomic sum', 'red.add.f32 [p], 0f3f800000;', notSingles],
  ['a store of f64', `${at(8)} cvt.rn.f64.u32 d, i; st.b64 [a], d;`, ['float16', 'bfloat16', 'float32']],
  ['a conversion from f16', `${at(2)} ld.b16 h, [a]; cvt.f32.f16 x, h;`, ['bfloat16', 'float32', 'float64']],
  ['a copy of single f32', `${at(4)} ld.f32 x, [a]; st.f32 [q], x;`, ['float64']],
  [
    'an unrolled loop',
    `cvta.to.global.u64 a, p; cvta.global.u64 a, a; L: ${doubled()} ${doubled(4)} add.s64 a, a, 8; add.u32 i, i, 1; setp.lt.u32 more, i, 2; @more bra L;`,
    notSingles,
  ],
  ['a register that later holds another pointer', `${at(4)} ${doubled()} mov.b64 a, q; ld.u8 h, [a];`, notSingles],
  ['an untyped copy', `${at(4)} ld.b32 x, [a]; st.b32 [q], x;`, []],
  ['a copy of vectors', `${at(16)} ld.v4.f32 {x, y, z, w}, [a]; st.v4.f32 [q], {x, y, z, w};`, []],
  ['a copy of f64', `${at(8)} ld.f64 d, [a]; st.f64 [q], d;`, []],
  ['a struct with mixed fields', `${at(16)} ${doubled()} ld.f64 d, [a+8]; add.f64 d, d, d;`, []],
  ['one field of a struct', at(16) + doubled(), []],
  ['floats after a header', at(4) + doubled(8), []],
  ['floats at an unknown byte', at(1) + doubled(), []],
  ['halves of a double', `${at(8)} ld.f32 x, [a]; ld.f32 y, [a+4]; mov.b64 d, {x, y}; add.f64 d, d, d;`, []],
  ['bits as a float', `${at(4)} ld.b32 x, [a]; and.b32 y, x, 0xffff0000; add.f32 y, y, y;`, []],
  ['a register that later holds another number', 'ld.b32 x, [p]; st.b32 [q], x; mov.b32 x, i; add.f32 x, x, x;', []],
  ['one of two pointers', `setp.eq.u32 more, i, 1; selp.b64 a, p, q, more; ${doubled()}`, []],
  [
    'a pointer that is passed on',
    `${at(4)} ${doubled()} { .param .b64 t; st.param.b64 [t], p; call helper, (t); }`,
    [],
  ],
])('%s', ([, body, refused]) => {
  expect(refusedBy(body)).toEqual(refused);
});

test('the refusal names both types, also on a launch like the last, and when linked', () => {
  const module = moduleOf(at(4) + doubled());
  using right = DeviceBuffer.from(Float32Array.of(2), { context: context() });
  using wrong = DeviceBuffer.zeros(1, 'float64', { context: context() });
  module.kernel('k').launch(one, right, null);

  expect(right.dataSync()[0]).toBe(4);
  for (const each of [module, Module.link([module])]) {
    expect(errorOf(() => each.kernel('k').launch(one, wrong, null)).message).toMatch(
      /float32.*given a buffer of float64/,
    );
  }
});

test('a declared signature is held to the code, and void* takes any buffer', () => {
  const module = moduleOf(at(4) + doubled());
  using bits = DeviceBuffer.from(new Float64Array(Float32Array.of(2, 3).buffer), { context: context() });
  module.kernel('k', ['void*', 'void*']).launch({ grid: 1, block: 2 }, bits, null);

  expect([...new Float32Array(bits.dataSync().buffer)]).toEqual([4, 6]);
  expect(errorOf(() => module.kernel('k', ['double*', 'void*']))).toMatchObject({
    code: 'CU_WRONG_SIGNATURE',
    message: expect.stringContaining('takes its memory for float32'),
  });
});
