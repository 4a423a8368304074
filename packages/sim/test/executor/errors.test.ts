import { onGpu } from '@cu/testing';
import { describe, expect, test } from 'vitest';
import { entry, fixture, HEADER, type LaunchSize, Rig, range, sharedRig } from './rig.ts';

const failure = (code: string, message?: RegExp) =>
  expect.objectContaining({ code, ...(message && !onGpu && { message: expect.stringMatching(message) }) });

describe('loading', () => {
  const rig = sharedRig();

  test.each([
    ['an unknown opcode', 'frobnicate.u32 %r0, %r1;', '', /line 8.*frobnicate/],
    ['an opcode that every object has', 'constructor %r0;', '', /constructor/],
    ['too few operands', 'add.u32 %r0, %r1;', '', /3 operands/],
    ['an undeclared register', 'mov.u32 %r16, 0;', '', /%r16/],
    ['a register outside its scope', '{ .reg .b32 inner; } mov.u32 inner, 0;', '', /inner/],
    ['an undeclared guard', '@%q ret;', '', /%q/],
    ['an undeclared label', 'bra nowhere;', '', /nowhere/],
    ['a label that is declared twice', 'twice: ret; twice: ret;', '', /twice/],
    ['an undeclared variable', 'ld.global.u32 %r0, [missing];', '', /missing/],
    ['a call of a function that is defined nowhere', 'call absent;', '.extern .func absent();', /absent/],
    ['an initialiser that is too long', 'ret;', '.global .u8 pair[2] = {1, 2, 3};', /pair/],
    ['too much shared memory', '.shared .b8 big[300000]; st.volatile.shared.u8 [big], tid;', '', /300000/],
    ['too much constant memory', 'ret;', '.visible .const .b8 big[65537];', /constant memory/],
  ])('refuses %s', (_, body, declarations, message) => {
    expect(() => rig().load(entry(body, declarations))).toThrow(failure('CUDA_ERROR_INVALID_PTX', message));
  });

  test.skipIf(onGpu).each([
    ['an opcode', 'pmevent 1;', /pmevent \(PTX line 8\)/],
    ['a modifier', 'vadd.s32.s32.s32.sat %r0, %r1, %r2;', /vadd\.s32\.s32\.s32\.sat/],
    ['a special register', 'mov.u32 %r0, %pm0;', /%pm0/],
  ])('names %s that is not simulated, and runs the other kernels', (_, body, message) => {
    const other = '.entry other(.param .u64 p) { .reg .b64 a; ld.param.u64 a, [p]; st.u32 [a], 5; }';
    const module = rig().load(entry(body, other));
    const run = (name: string, data: Int32Array) => rig().run(rig().cu.cuModuleGetFunction(module, name), {}, data);
    const data = new Int32Array(1);
    expect(() => run('test', data)).toThrow(failure('CU_SIM_UNSUPPORTED', message));
    run('other', data);
    expect(data[0]).toBe(5);
  });
});

// A fault would end CUDA for the whole process, so each of these has a simulated machine of its own.
describe.skipIf(onGpu)('a fault', () => {
  const endless = '.func again() { call again; }';

  test.each([
    ['a misaligned store', 'st.u32 [data+2], 0;', 'MISALIGNED_ADDRESS', /wrote 4 bytes.*multiple of 4/],
    [
      'a misaligned vector',
      '.shared .align 16 .b8 s[32]; ld.shared.v2.u32 {%r0, %r1}, [s+4];',
      'MISALIGNED_ADDRESS',
      /of 8/,
    ],
    ['a null pointer', 'mov.u64 %rd0, 0; ld.u32 %r0, [%rd0];', 'ILLEGAL_ADDRESS', /test/],
    ['a trap', 'setp.eq.u32 %p0, tid, 2; @%p0 trap;', 'LAUNCH_FAILED', /Thread \(2, 0, 0\).*line 8/],
    ['endless recursion', 'call again;', 'ILLEGAL_ADDRESS', /stack/],
    ['a call of data', 'type: .callprototype _ (); call data, type;', 'INVALID_PC', /no function/],
  ])('is reported for %s', (_, body, code, message) => {
    expect(() => new Rig().runBody(body, { block: 4 }, 4, endless)).toThrow(failure(`CUDA_ERROR_${code}`, message));
  });

  test('is reported for a failed assertion, with its text and place', () => {
    const rig = new Rig();
    expect(() => rig.run(rig.kernel(fixture('language'), 'insist'), {}, -1)).toThrow(
      failure('CUDA_ERROR_ASSERT', /`count >= 0`.*language\.cu:\d+, in void insist\(int\)/s),
    );
  });
});

describe.skipIf(onGpu)('a finding', () => {
  const rig = sharedRig();

  test.each<[string, string, LaunchSize, RegExp]>([
    [
      'after shared memory',
      '.shared .b8 s[10]; st.shared.u8 [s+10], tid;',
      {},
      /offset 10 of the 10-byte shared variable s/,
    ],
    ['before shared memory', '.shared .b32 s; cvta.shared.u64 %rd0, s; ld.u32 %r0, [%rd0+-4];', {}, /offset -4/],
    ['after dynamic shared memory', 'st.shared.u32 [extra+8], tid;', { sharedBytes: 11 }, /launch's 11 bytes/],
    ['after local memory', '.local .b32 own[2]; ld.local.u32 %r0, [own+8];', {}, /offset 8 of the function's 8 bytes/],
  ])('is made of an access just %s', (_, body, shape, message) => {
    const run = () => rig().runBody(body, shape, 1, '.extern .shared .align 4 .b8 extra[];');
    expect(run).toThrow(failure('CU_SIM_OUT_OF_BOUNDS', message));
  });

  test('is made of the one step of a loop that leaves an allocation', () => {
    const body =
      'again: st.global.u32 [mine], tid; add.u64 mine, mine, 4; add.u32 tid, tid, 1; setp.le.u32 %p0, tid, 5; @%p0 bra again;';
    expect(() => rig().runBody(body, {}, 5)).toThrow(failure('CU_SIM_OUT_OF_BOUNDS'));
  });

  test('is made of threads that wait for each other in different places', () => {
    const ptx = `${HEADER}.entry test() {
      .reg .pred p; .reg .b32 tid; mov.u32 tid, %tid.x; setp.lt.u32 p, tid, 8;
      @p bar.warp.sync -1;
      barrier.sync 0;
    }`;
    expect(() => rig().run(rig().kernel(ptx), { block: 64 })).toThrow(
      failure('CU_SIM_DEADLOCK', /line 6, waits at bar.warp.sync .* 7 more.*line 7, waits at bar.sync, with 55 more/s),
    );
  });
});

// An instruction remembers the range and the page that its last thread touched. One with an index into an argument is
// compiled apart from one with any other address, and late in a long kernel each takes a more compact form.
describe.skipIf(onGpu).each([
  ['an index into an argument', '', ''],
  ['any other address', 'xor.b64 data, data, 0;', ''],
  ['an index, in a long kernel', '', 'ld.global.u32 %r9, [data+280];'.repeat(150)],
  ['any other address, in a long kernel', 'xor.b64 data, data, 0;', 'ld.global.u32 %r9, [data+280];'.repeat(150)],
])('among good accesses by %s', (_, disguise, padding) => {
  describe.each(['st.global', 'st'])('%s finds', (store) => {
    test.each([
      ['a store just after the allocation', 71, 4, 'CU_SIM_OUT_OF_BOUNDS'],
      ['a store just before the allocation', -1, 4, 'CU_SIM_OUT_OF_BOUNDS'],
      ['a store 4 GiB away', 2 ** 30 + 5, 4, 'CUDA_ERROR_ILLEGAL_ADDRESS'],
      ['a misaligned store', 11, 2, 'CUDA_ERROR_MISALIGNED_ADDRESS'],
      ['a race in a warp', 6, 4, 'CU_SIM_DATA_RACE'],
      ['a race between warps', 40, 4, 'CU_SIM_DATA_RACE'],
    ])('%s', (_, index, scale, code) => {
      const bodyWith = (indexOfThread5: number) => `${disguise}${padding}
        mul.lo.s32 %r0, tid, ${4 / scale}; setp.eq.u32 %p0, tid, 5; selp.s32 %r0, ${indexOfThread5}, %r0, %p0;
        mad.wide.s32 %rd0, %r0, ${scale}, data; ${store}.u32 [%rd0], tid;`;
      const rig = new Rig();
      expect(rig.runBody(bodyWith(20 / scale), { block: 64 }, 71).slice(0, 64)).toEqual(range(64));
      expect(() => rig.runBody(bodyWith(index), { block: 64 }, 71)).toThrow(failure(code));
    });
  });
});

test.skipIf(onGpu)('with checks off, a stray read of shared memory gives zero', () => {
  using rig = new Rig({ checks: false });
  const body = '.shared .b32 s; st.shared.b32 [s+4], 9; ld.shared.b32 %r0, [s+4]; st.b32 [data], %r0;';
  expect(rig.runBody(body, {}, [1])).toEqual([0]);
});
