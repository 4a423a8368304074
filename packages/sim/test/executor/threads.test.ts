import { expect, test } from 'vitest';
import { range, sharedRig } from './rig.ts';

const rig = sharedRig();

/** What each thread of one block leaves in `%r0`, or -1 if it exits before. */
function perThread(threads: number, body: string, declarations?: string): number[] {
  return rig().runBody(
    `${body}\nst.b32 [mine], %r0;`,
    { block: threads },
    range(threads, () => -1),
    declarations,
  );
}

test('every thread of a grid of three dimensions knows its place', () => {
  const linear = (id: string, size: string, into: string) => `
    mov.u32 %r8, ${id}.z; mov.u32 %r9, ${size}.y; mov.u32 %r10, ${id}.y; mad.lo.u32 %r8, %r8, %r9, %r10;
    mov.u32 %r9, ${size}.x; mov.u32 %r10, ${id}.x; mad.lo.u32 ${into}, %r8, %r9, %r10;`;
  const body = `${linear('%tid', '%ntid', '%r0')} ${linear('%ctaid', '%nctaid', '%r1')}
    mad.lo.u32 %r0, %r1, 60, %r0; mad.wide.u32 %rd0, %r0, 4, data;
    mov.u32 %r2, %laneid; add.u32 %r2, %r2, 1; red.add.u32 [%rd0], %r2;`;
  const lanes = rig().runBody(body, { grid: [3, 4, 2], block: [5, 4, 3] }, 24 * 60);
  expect(lanes).toEqual(range(24 * 60, (index) => ((index % 60) % 32) + 1));
});

test.each([
  ['eq', (lane: number) => 2 ** lane],
  ['lt', (lane: number) => 2 ** lane - 1],
  ['le', (lane: number) => 2 ** (lane + 1) - 1],
  ['ge', (lane: number) => 2 ** 32 - 2 ** lane],
  ['gt', (lane: number) => 2 ** 32 - 2 ** (lane + 1)],
])('lanemask_%s has the lanes that compare so', (name, mask) => {
  expect(perThread(32, `mov.u32 %r0, %lanemask_${name};`)).toEqual(range(32, (lane) => mask(lane) | 0));
});

// The third operand is as CUDA's intrinsics give it for a width of 8.
test.each([
  ['up', 0x1800, (lane: number) => (lane % 8 >= 3 ? lane - 3 : undefined)],
  ['down', 0x181f, (lane: number) => (lane % 8 < 5 ? lane + 3 : undefined)],
  ['bfly', 0x181f, (lane: number) => lane ^ 3],
  ['idx', 0x181f, (lane: number) => lane - (lane % 8) + 3],
])('shfl.%s reads within a segment, and says whether it could', (mode, segments, source) => {
  const body = `shfl.sync.${mode}.b32 %r0|%p0, tid, 3, ${segments}, -1; @!%p0 add.u32 %r0, %r0, 1000;`;
  expect(perThread(64, body)).toEqual(range(64, (thread) => source(thread) ?? thread + 1000));
});

test('halves of a warp shuffle apart under their own masks', () => {
  const body = `
    setp.lt.u32 %p0, tid, 16; selp.b32 %r1, 0xffff, 0xffff0000, %p0; selp.b32 %r2, 5, 20, %p0;
    shfl.sync.idx.b32 %r0, tid, %r2, 31, %r1;`;
  expect(perThread(32, body)).toEqual(range(32, (lane) => (lane < 16 ? 5 : 20)));
});

test('lanes meet in a shuffle from two branches, one of them slow', () => {
  const body = `
    and.b32 %r1, tid, 1; setp.eq.u32 %p0, %r1, 0; @%p0 bra even;
    slow: add.u32 %r1, %r1, 2; setp.lt.u32 %p1, %r1, 2000; @%p1 bra slow;
    shfl.sync.bfly.b32 %r0, %r1, 1, 31, -1; bra done;
    even: shfl.sync.bfly.b32 %r0, tid, 1, 31, -1;
    done:`;
  expect(perThread(32, body)).toEqual(range(32, (lane) => (lane % 2 ? lane - 1 : 2001)));
});

test.each([
  ['all', [1, 0, 0]],
  ['any', [1, 1, 0]],
  ['uni', [1, 0, 1]],
])('vote.%s sums up a warp that is all true, mixed, and all false', (mode, outcomes) => {
  const body = `setp.ge.u32 %p0, tid, 40; vote.sync.${mode}.pred %p1, !%p0, -1; selp.b32 %r0, 1, 0, %p1;`;
  expect(perThread(96, body)).toEqual(range(96, (thread) => outcomes[thread >> 5] as number));
});

test('a ballot neither waits for nor counts lanes that have exited', () => {
  const body = 'setp.ge.u32 %p0, tid, 6; @%p0 exit; setp.ne.u32 %p1, tid, 1; vote.sync.ballot.b32 %r0, %p1, -1;';
  expect(perThread(32, body)).toEqual(range(32, (lane) => (lane < 6 ? 0b111101 : -1)));
});

test('activemask has the lanes that are there', () => {
  expect(perThread(40, 'activemask.b32 %r0;')).toEqual(range(40, (thread) => (thread < 32 ? -1 : 0xff)));
});

test.each([
  ['add.s32', 31 * 16 - 32 * 5],
  ['min.s32', -5],
  ['max.s32', 26],
  ['min.u32', 0],
  ['max.u32', -1],
  ['or.b32', -1],
])('redux.%s gives every lane the result', (mode, result) => {
  expect(perThread(32, `sub.s32 %r1, tid, 5; redux.sync.${mode} %r0, %r1, -1;`)).toEqual(range(32, () => result));
});

test('match finds the lanes with the same value', () => {
  const any = 'shr.u32 %r1, tid, 3; mov.b64 %rd0, {0, %r1}; match.any.sync.b64 %r0, %rd0, -1;';
  expect(perThread(32, any)).toEqual(range(32, (lane) => 0xff << (lane & 24)));
  const all = 'div.u32 %r1, tid, 40; match.all.sync.b32 %r0|%p0, %r1, -1;';
  expect(perThread(64, all)).toEqual(range(64, (thread) => (thread < 32 ? -1 : 0)));
});

/** Has each thread put its index in shared memory, run `sync`, and read that of the thread in `%r1`. */
const exchange = (sync: string) => `
  .shared .b32 board[128]; mov.u32 %r2, board;
  mad.lo.u32 %r3, tid, 4, %r2; st.shared.b32 [%r3], tid;
  ${sync}
  mad.lo.u32 %r3, %r1, 4, %r2; ld.shared.b32 %r0, [%r3];`;

test.each(['bar.sync 0;', 'barrier.sync 5;', 'barrier.sync.aligned 1, 128;'])('%s orders a block', (barrier) => {
  expect(perThread(100, exchange(`${barrier} sub.u32 %r1, 99, tid;`))).toEqual(range(100).reverse());
});

test('bar.warp.sync orders a warp', () => {
  expect(perThread(64, exchange('bar.warp.sync -1; xor.b32 %r1, tid, 31;'))).toEqual(range(64, (index) => index ^ 31));
});

test('a barrier does not wait for threads that have exited', () => {
  const sync = 'setp.ge.u32 %p0, tid, 40; @%p0 exit; barrier.sync 0; sub.u32 %r1, 39, tid;';
  expect(perThread(128, exchange(sync))).toEqual(range(128, (thread) => (thread < 40 ? 39 - thread : -1)));
});

test('a named barrier hands data from one warp to another, while a third passes by', () => {
  const sync = `
    shr.u32 %r4, tid, 5; setp.eq.u32 %p0, %r4, 0; setp.eq.u32 %p2, %r4, 2;
    mov.u32 %r1, tid; @%p2 bar.arrive 3, 64; @%p0 bar.sync 3, 64; @%p0 add.u32 %r1, tid, 64;`;
  expect(perThread(96, exchange(sync))).toEqual(range(96, (thread) => (thread < 32 ? thread + 64 : thread)));
});

test('bar.red reduces a predicate over the block', () => {
  const reduce = (limit: number, code: string) => new Set(perThread(70, `setp.lt.u32 %p0, tid, ${limit}; ${code}`));
  const logical = (mode: string) => `bar.red.${mode}.pred %p1, 0, %p0; selp.b32 %r0, 1, 0, %p1;`;
  expect(reduce(45, 'bar.red.popc.u32 %r0, 0, !%p0;')).toEqual(new Set([25]));
  expect([reduce(69, logical('and')), reduce(70, logical('and'))]).toEqual([new Set([0]), new Set([1])]);
  expect([reduce(0, logical('or')), reduce(1, logical('or'))]).toEqual([new Set([0]), new Set([1])]);
});

test('brx.idx jumps through a table', () => {
  const body = `
    table: .branchtargets zero, one, zero; mov.b32 %r0, 10; brx.idx tid, table;
    one: add.u32 %r0, %r0, 1;
    zero: add.u32 %r0, %r0, tid;`;
  expect(perThread(3, body)).toEqual([10, 12, 12]);
});

test('a function takes and gives registers, and may hold a barrier', () => {
  const declarations = `
    .func (.reg .b32 count) count_below(.reg .b32 value, .reg .b32 limit) {
      .reg .pred p; setp.lt.u32 p, value, limit; bar.red.popc.u32 count, 0, p; add.u32 count, count, value;
    }`;
  expect(perThread(64, 'call (%r0), count_below, (tid, 50);', declarations)).toEqual(range(64, (index) => index + 50));
});

test('a loop may be thousands of instructions long', () => {
  const body = `
    mov.b32 %r0, tid; mov.b32 %r1, 0;
    again: ${'add.u32 %r0, %r0, 3; xor.b32 %r0, %r0, %r1;\n'.repeat(1000)}
    add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 5; @%p0 bra again;`;
  const expected = (start: number) => range(5000).reduce((value, step) => (value + 3) ^ Math.floor(step / 1000), start);
  expect(perThread(2, body)).toEqual(range(2, expected));
});
