import { FunctionAttribute } from '@cu/driver';
import { expect, test } from 'vitest';
import { entry, range, sharedRig } from './rig.ts';

const rig = sharedRig();

test('a narrow load fills its register as its type says', () => {
  const body = `
    ld.global.s8 %r0, [data]; ld.global.u8 %r1, [data]; ld.global.s16 %r2, [data]; ld.global.u16 %r3, [data];
    ld.global.s32 %rd0, [data+4]; ld.global.u32 %rd1, [data+4];
    st.global.v4.b32 [data], {%r0, %r1, %r2, %r3}; st.global.v2.b64 [data+16], {%rd0, %rd1};`;
  expect(rig().runBody(body, {}, [0x80fe, -5, 0, 0, 0, 0, 0, 0])).toEqual([-2, 254, -0x7f02, 0x80fe, -5, -1, -5, 0]);
});

test('a narrow store leaves its neighbours alone', () => {
  const body = 'mov.b32 %r0, 0x1234; add.u64 %rd0, data, 8; st.global.u8 [%rd0+-7], %r0; st.global.u16 [data+6], %r0;';
  expect(rig().runBody(body, {}, [-1, -1])).toEqual([0xffff34ff | 0, 0x1234ffff]);
});

test('a vector register is loaded whole and used by part', () => {
  const body = '.reg .v2 .u32 v; ld.global.v2.u32 v, [data]; add.u32 v.x, v.x, v.y; st.global.v2.u32 [data], v;';
  expect(rig().runBody(body, {}, [3, 4])).toEqual([7, 4]);
});

test('one generic load reaches global, constant, shared and local memory in turn', () => {
  const body = `
    .shared .b32 common; .local .align 8 .b64 addresses[4]; .local .b32 own;
    st.shared.b32 [common], 300; st.local.b32 [own], 4000;
    cvta.const.u64 %rd1, fixed; cvta.shared.u64 %rd2, common; cvta.local.u64 %rd3, own;
    st.local.b64 [addresses], data; st.local.b64 [addresses+8], %rd1;
    st.local.b64 [addresses+16], %rd2; st.local.b64 [addresses+24], %rd3;
    mov.b32 %r0, 0; mov.b32 %r1, 0; mov.b32 %r3, 0; mov.u64 %rd4, addresses;
  again:
    and.b32 %r4, %r1, 3; mad.wide.u32 %rd5, %r4, 8, %rd4; ld.local.b64 %rd0, [%rd5];
    ld.b32 %r2, [%rd0]; add.u32 %r0, %r0, %r2;
    isspacep.shared %p1, %rd0; @%p1 add.u32 %r3, %r3, 1;
    add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 8; @%p0 bra again;
    st.global.v2.b32 [data], {%r0, %r3};`;
  expect(rig().runBody(body, {}, [1, 0], '.const .b32 fixed = 20;')).toEqual([2 * 4321, 2]);
});

test('each thread has its own local memory, across a barrier', () => {
  const body = '.local .b32 own; st.local.b32 [own], tid; bar.sync 0; ld.local.b32 %r0, [own]; st.b32 [mine], %r0;';
  expect(rig().runBody(body, { block: 70 }, 70)).toEqual(range(70));
});

test('dynamic shared memory lies beside the static, and its arrays share an address', () => {
  const declarations = '.extern .shared .align 16 .b8 first[]; .extern .shared .align 16 .b8 second[];';
  const body = `
    .shared .b32 fixed[3];
    st.shared.b32 [fixed], 1; st.shared.b32 [first], 2; st.shared.b32 [first+60], 3;
    ld.shared.b32 %r0, [fixed]; ld.shared.b32 %r1, [second]; ld.shared.b32 %r2, [second+60];
    mov.u32 %r3, %dynamic_smem_size; st.v4.b32 [data], {%r0, %r1, %r2, %r3};`;
  expect(rig().runBody(body, { sharedBytes: 64 }, 4, declarations)).toEqual([1, 2, 3, 64]);
});

test("a kernel's static shared memory is that which it uses", () => {
  const declarations = '.shared .align 4 .b8 used[400]; .shared .align 4 .b8 unused[800];';
  const body = 'st.shared.b32 [used], tid; bar.sync 0; ld.shared.b32 %r0, [used+4]; st.b32 [mine], %r0;';
  const kernel = rig().kernel(entry(body, declarations));
  expect(rig().cu.cuFuncGetAttribute(FunctionAttribute.SHARED_SIZE_BYTES, kernel)).toBe(400);
});

test('initialisers give numbers, addresses and bytes of addresses, and zeros for the rest', () => {
  const masks = range(8).map((byte) => `0xFF${'00'.repeat(byte)}(generic(grid)+4)`);
  const declarations = `
    .global .s32 grid[3][2] = {{1, -2}, {3}};
    .global .f32 half = 0.5;
    .global .u64 pointer = generic(grid)+8;
    .global .align 8 .u8 bytes[] = {${masks}};`;
  const body = `
    ld.global.u64 %rd0, [pointer]; ld.b32 %r0, [%rd0]; ld.b32 %r1, [%rd0+4];
    ld.global.u64 %rd1, [bytes]; ld.b32 %r2, [%rd1];
    ld.global.b32 %r3, [half]; st.v4.b32 [data], {%r0, %r1, %r2, %r3};`;
  expect(rig().runBody(body, {}, 4, declarations)).toEqual([3, 0, -2, 0x3f000000]);
});

test('a function may have a constant of its own', () => {
  const body = '.const .u32 own[2] = {6, 7}; ld.const.u32 %r0, [own+4]; st.b32 [data], %r0;';
  expect(rig().runBody(body, {}, 1)).toEqual([7]);
});

test('a name in an inner scope hides the outer one, and names mean nothing to JavaScript', () => {
  const body = `
    .reg .b32 constructor, __proto__, $1, t;
    mov.b32 constructor, 1; mov.b32 __proto__, 2; mov.b32 $1, 3; mov.b32 t, 4;
    { .reg .b32 t; mov.b32 t, 50; bra done; mov.b32 t, 60; done: add.u32 $1, $1, t; }
    { bra done; mov.b32 t, 70; done: }
    st.v4.b32 [data], {constructor, __proto__, $1, t};`;
  expect(rig().runBody(body, {}, 4)).toEqual([1, 2, 53, 4]);
});

test('an atomic counter gives every thread of a grid its own ticket', () => {
  const body = 'atom.add.u32 %r0, [data], 1; mad.wide.u32 %rd0, %r0, 4, data; red.add.u32 [%rd0+4], 1;';
  expect(rig().runBody(body, { grid: 37, block: 50 }, 1851)).toEqual([1850, ...range(1850, () => 1)]);
});

test('an address keeps the index that it was formed from', () => {
  const body = 'mov.u32 %r0, tid; mad.wide.u32 %rd0, %r0, 4, data; add.u32 %r0, %r0, 1; st.global.b32 [%rd0], %r0;';
  expect(rig().runBody(body, { block: 40 }, 41)).toEqual([...range(40, (index) => index + 1), 0]);
});

test('a negative index reaches back from a pointer', () => {
  const body = `
    neg.s32 %r0, tid; cvt.s64.s32 %rd0, %r0; shl.b64 %rd0, %rd0, 2; add.s64 %rd1, data, 156; add.s64 %rd1, %rd1, %rd0;
    st.global.b32 [%rd1], tid;`;
  expect(rig().runBody(body, { block: 40 }, 40)).toEqual(range(40).reverse());
});

test('a pointer that starts as an argument follows a loop, a branch and a guard that change it', () => {
  const body = `
    mov.b64 %rd0, data; mov.b64 %rd1, data; mov.b64 %rd2, data; mov.u32 %r0, 1; setp.eq.u32 %p1, tid, 0;
  again:
    st.global.b32 [%rd0], %r0; add.s64 %rd0, %rd0, 4;
    add.u32 %r0, %r0, 1; setp.le.u32 %p0, %r0, 3; @%p0 bra again;
    @!%p1 bra joined; add.s64 %rd1, %rd1, 12;
  joined:
    @!%p1 add.s64 %rd2, %rd2, 4;
    st.global.b32 [%rd1], 4; st.global.b32 [%rd2+16], 5;`;
  expect(rig().runBody(body, {}, 6)).toEqual([1, 2, 3, 4, 5, 0]);
});

test('an address that is used for an access can also be used as a number', () => {
  const body = 'st.global.b32 [mine], 0; sub.s64 %rd0, mine, data; cvt.u32.u64 %r0, %rd0; st.global.b32 [mine], %r0;';
  expect(rig().runBody(body, { block: 40 }, 40)).toEqual(range(40, (index) => 4 * index));
});
