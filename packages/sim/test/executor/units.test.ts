// What kernels have from the driver and from special units, beyond arithmetic and plain memory.

import { Limit } from '@cu/driver';
import { codeOf, onGpu, runProgram } from '@cu/testing';
import { describe, expect, test } from 'vitest';
import { entry, type LaunchSize, Rig, range, sharedRig } from './rig.ts';

const failure = (code: string, message = /./) =>
  expect.objectContaining({ code, message: expect.stringMatching(message) });

describe('printing', () => {
  const program = new URL('../programs/print.mjs', import.meta.url);
  const long = (value: bigint) => ({ long: `${value}` });
  const doubles = (...values: (number | string)[]) => values.map((value) => ({ double: `${value}` }));

  test('printf converts as C does, and returns how many arguments it took', async () => {
    const cases: [call: unknown[], text: string, result: number][] = [
      [['plain é'], 'plain é', 0],
      [[''], '', 0],
      [[null], '', -1],
      [['100%% %d', 3], '100% 3', 1],
      [['%d %u %x %X %o %i %c', -1, -1, 255, 255, 8, 3, 65], '-1 4294967295 ff FF 10 3 A', 7],
      [['%hd %hu', 70000, -1], '4464 65535', 2],
      [
        ['%d %ld %llu %llx', 1, long(-(2n ** 40n)), long(-1n), long(2n ** 40n)],
        '1 -1099511627776 18446744073709551615 10000000000',
        4,
      ],
      [['%lf %d', ...doubles(2.5), 7], '2.500000 7', 2],
      [['%F %d', ...doubles(2.5), 7], '2.500000 7', 2],
      [
        ['%+d|% d|%05d|%-4d|%.3d|%#x|%#o|%.0d|%06.3d', 1, 1, -1, 1, 1, 255, 8, 0, 5],
        '+1| 1|-0001|1   |001|0xff|010||   005',
        9,
      ],
      [['%*d|%*d|', 4, 1, -4, 2], '   1|2   |', 4],
      [['%s|%3s|%-3s|%.2s|%3c', '%d', 'b', 'c', 'hello', 66], '%d|  b|c  |he|  B', 5],
      [['%s|%.3s', long(0n), long(0n)], '(null)|', 2],
      [['%p %p %8p', long(0n), long(0x1234n), long(16n)], '(nil) 0x1234     0x10', 3],
      [
        ['%f %e %G %a', ...doubles(1234.5678, 1234.5678, 1e-5, 1234.5)],
        '1234.567800 1.234568e+03 1E-05 0x1.34ap+10',
        4,
      ],
      [['%.0f %.0f %.1f %#.0f %.20f', ...doubles(0.5, 2.5, 0.25, 1, 0.1)], '0 2 0.2 1. 0.10000000000000000555', 5],
      [
        ['%g %g %g %#g %.2e %08.2f', ...doubles(1e5, 999999.5, '-0', 1, 9.999, -1)],
        '100000 1e+06 -0 1.00000 1.00e+01 -0001.00',
        6,
      ],
      [['%f %05f %E', ...doubles(-Infinity, Infinity, NaN)], '-inf   inf NAN', 3],
      [
        ['%.0f %a %.1a', ...doubles(2 ** 80, 5e-324, 1.96875)],
        '1208925819614629174706176 0x0.0000000000001p-1022 0x2.0p+0',
        3,
      ],
      [['%y %d', 1, 2], '%y 1', 1],
      [['50%'], '50%', 0],
      [['%d'.repeat(32), ...range(32, () => 1)], '1'.repeat(32), 32],
    ];
    const { stdout } = await runProgram(program, { args: [JSON.stringify(cases.map(([call]) => call))] });
    expect(stdout).toBe(cases.map(([, text, result]) => `${text}\n${result}\n`).join(''));
  });

  test.skipIf(onGpu)('a format that a GPU garbles is a finding', async () => {
    const calls = [
      ['%zu', long(1n)],
      ['%hhd', 1],
      ['%.*f', 1, ...doubles(1)],
      ['%d'.repeat(33), ...range(33)],
    ];
    const { stderr } = await runProgram(program, { args: [JSON.stringify(calls)] });
    expect(stderr).toBe('CU_SIM_BAD_FORMAT\n'.repeat(calls.length));
  });

  test("a warp's lanes print side by side, and each that fails an assertion says so", async () => {
    const { stdout, stderr } = await runProgram(program);
    const failed = (thread: number) =>
      `printing.cu:16: void greet(): block: [0,0,0], thread: [${thread},0,0] Assertion \`threadIdx.x == 1\` failed.\n`;
    expect.soft(stdout).toBe('hello 0\nhello 1\nhello 2\nbye 0.0\nbye 0.5\nbye 1.0\n');
    expect(stderr).toBe(`${failed(0)}${failed(2)}CUDA_ERROR_ASSERT\n`);
  });
});

describe('the heap', () => {
  const externs = '.extern .func (.param .b64 block) malloc(.param .b64 size); .extern .func free(.param .b64 block);';
  const malloc = (size: number, to = '%rd0') =>
    `{ .param .b64 n, p; st.param.b64 [n], ${size}; call (p), malloc, (n); ld.param.b64 ${to}, [p]; }`;
  const free = (block = '%rd0') => `{ .param .b64 p; st.param.b64 [p], ${block}; call free, (p); }`;

  test('keeps a block from one launch to the next', () => {
    using rig = new Rig();
    const pointer = rig.runBody(`${malloc(4)} st.u32 [%rd0], 7; st.u64 [data], %rd0;`, {}, 2, externs);
    const body = `ld.u64 %rd0, [data]; ld.u32 %r0, [%rd0]; st.u32 [data], %r0; ${free()} ${free('0')}`;
    expect(rig.runBody(body, {}, pointer, externs)[0]).toBe(7);
  });

  test('gives NULL once its limit is reached, and has room again after a free', () => {
    using rig = new Rig();
    rig.cu.cuCtxSetLimit(Limit.MALLOC_HEAP_SIZE, 32 << 20);
    const tries = (to: string, index: number) =>
      `${malloc(20 << 20, to)} setp.ne.u64 %p0, ${to}, 0; @%p0 st.u32 [data+${4 * index}], 1;`;
    const body = `${tries('%rd0', 0)} ${tries('%rd1', 1)} ${free()} ${tries('%rd0', 2)}`;
    expect(rig.runBody(body, {}, 3, externs)).toEqual([1, 0, 1]);
    expect(codeOf(() => rig.cu.cuCtxSetLimit(Limit.MALLOC_HEAP_SIZE, 64 << 20))).toBe('CUDA_ERROR_INVALID_VALUE');
  });

  test.skipIf(onGpu).each([
    [
      'an overrun',
      'st.u8 [%rd0+12], 0;',
      'OUT_OF_BOUNDS',
      /1 byte past the end of the 12-byte.*made on thread \(0, 0, 0\)/,
    ],
    ['a read before any write', 'ld.u32 %r0, [%rd0]; st.u32 [data], %r0;', 'UNINITIALIZED', /12-byte/],
    [
      'a use after free, by an instruction that used the block before',
      `mov.u32 %r1, 0; again: st.u32 [%rd0], 1; setp.eq.u32 %p0, %r1, 1; @%p0 ret;
       ${free()} ${malloc(12, '%rd1')} mov.u32 %r1, 1; bra again;`,
      'USE_AFTER_FREE',
      /freed on thread \(0, 0, 0\)/,
    ],
    ['a second free', `${free()} ${free()}`, 'USE_AFTER_FREE', /again/],
    ['a free inside a block', `add.u64 %rd0, %rd0, 4; ${free()}`, 'INVALID_FREE', /nearest is the 12-byte/],
    ["a free of the host's allocation", free('data'), 'INVALID_FREE', /malloc did not give/],
  ])('makes a finding of %s', (_, body, code, message) => {
    using rig = new Rig();
    expect(() => rig.runBody(`${malloc(12)} ${body}`, {}, 1, externs)).toThrow(failure(`CU_SIM_${code}`, message));
  });
});

describe('a kernel', () => {
  const rig = sharedRig();
  const shared = '.shared .align 16 .b8 staged[256]; .shared .align 8 .b64 gate;';
  const run = (body: string, shape: LaunchSize, data: number | number[]) => rig().runBody(body, shape, data, shared);
  const onHopper = (body: string, declarations = shared) => entry(body, declarations).replace('sm_80', 'sm_90');

  test('copies asynchronously, with zeros past the size of the source', () => {
    const body = `setp.eq.u32 %p0, tid, 0;
      cp.async.cg.shared.global [staged], [data+16], 16;
      cp.async.ca.shared.global.L2::128B [staged+16], [data], 8, 5;
      cp.async.commit_group;
      cp.async.ca.shared.global [staged+24], [data], 4, %p0;
      cp.async.ca.shared.global [staged+28], [data+4096], 4, 0;
      cp.async.wait_all;
      ${range(8)
        .map((index) => `ld.shared.u32 %r0, [staged+${4 * index}]; st.u32 [data+${4 * index}], %r0;`)
        .join('')}`;
    expect(run(body, {}, [-1, -1, 3, 4, 5, 6, 7, 8])).toEqual([5, 6, 7, 8, -1, 255, 0, 0]);
  });

  // The target has been written before, as it has in every round of a pipeline but the first.
  const twoGroups = (spared: number) => `st.shared.u32 [staged+4], 0;
    cp.async.ca.shared.global [staged], [data], 4; cp.async.commit_group;
    cp.async.ca.shared.global [staged+4], [data+4], 4; cp.async.commit_group;
    cp.async.wait_group ${spared}; ld.shared.u32 %r0, [staged+4]; st.u32 [data], %r0;`;

  /** Each of 64 threads copies its word, and reads that of another warp once `wait` has let it. */
  const exchange = (wait: string, setUp = 'bar.sync 0;') => `setp.eq.u32 %p0, tid, 0;
    @%p0 mbarrier.init.shared.b64 [gate], 64; ${setUp}
    mov.u32 %r0, staged; mad.lo.u32 %r0, tid, 4, %r0; cp.async.ca.shared.global [%r0], [mine], 4;
    ${wait} xor.b32 %r1, tid, 32; mov.u32 %r0, staged; mad.lo.u32 %r0, %r1, 4, %r0; ld.shared.u32 %r1, [%r0]; st.u32 [mine], %r1;`;
  const byParity = `cp.async.mbarrier.arrive.noinc.shared.b64 [gate];
    again: mbarrier.test_wait.parity.shared.b64 %p1, [gate], 0; @!%p1 bra again;`;
  const byToken = `cvta.shared.u64 %rd1, gate; cp.async.mbarrier.arrive.b64 [%rd1]; mbarrier.arrive.b64 %rd0, [%rd1];
    again: mbarrier.test_wait.b64 %p1, [%rd1], %rd0; @!%p1 bra again;`;

  test('reads what it has waited for', () => {
    expect(run(twoGroups(0), {}, [1, 2])).toEqual([2, 2]);
    for (const wait of [byParity, byToken, 'cp.async.wait_all; bar.sync 0;']) {
      expect(run(exchange(wait), { block: 64 }, range(64))).toEqual(range(64, (index) => index ^ 32));
    }
  });

  test.skipIf(onGpu).each([
    ['waits for too few groups', twoGroups(1), 1, 'UNINITIALIZED'],
    ['meets at a barrier and does not wait for its copies', exchange('bar.sync 0;'), 64, 'UNINITIALIZED'],
    ['waits for its own copy and reads that of another', exchange('cp.async.wait_all;'), 64, 'DATA_RACE'],
    ['uses an mbarrier while another thread sets it up', exchange(byToken, ''), 64, 'DATA_RACE'],
    ['waits at an mbarrier that expects more threads', exchange(byToken), 32, 'DEADLOCK'],
    [
      'uses an mbarrier that it has ended',
      'mbarrier.init.shared.b64 [gate], 1; mbarrier.inval.shared.b64 [gate]; mbarrier.arrive.shared.b64 _, [gate];',
      1,
      'UNINITIALIZED',
    ],
    ['copies from beyond an allocation', 'cp.async.ca.shared.global [staged], [data+256], 4, 1;', 1, 'OUT_OF_BOUNDS'],
    [
      'loads a matrix with too long a stride',
      'wmma.load.c.sync.aligned.row.m8n8k32.s32 {%r0, %r1}, [data], 12;',
      32,
      'OUT_OF_BOUNDS',
    ],
    [
      'loads a matrix with half a warp',
      'wmma.load.c.sync.aligned.row.m8n8k32.s32 {%r0, %r1}, [data];',
      16,
      'DIVERGENT_WARP',
    ],
  ])('gets a finding if it %s', (_, body, block, code) => {
    expect(() => run(body, { block }, 64)).toThrow(failure(`CU_SIM_${code}`));
  });

  test.skipIf(onGpu)('faults if it loads halves from rows of shared memory that are not aligned', () => {
    const body = 'wmma.load.a.sync.aligned.row.m8n32k16.shared.bf16 {%r0, %r1}, [staged], 18;';
    expect(() => new Rig().runBody(body, { block: 32 }, 1, shared)).toThrow(
      failure('CUDA_ERROR_MISALIGNED_ADDRESS', /stride of 36/),
    );
  });

  test('may have all its threads set up one mbarrier alike', () => {
    const body = exchange(byToken, 'mbarrier.init.shared.b64 [gate], 64; bar.sync 0;');
    expect(run(body, { block: 64 }, range(64))).toEqual(range(64, (index) => index ^ 32));
  });

  test('computes the same with hints to the cache and the scheduler', () => {
    const body = `griddepcontrol.wait; createpolicy.fractional.L2::evict_last.b64 %rd0, 1.0;
      ld.global.L2::cache_hint.u32 %r0, [data], %rd0; applypriority.global.L2::evict_normal [data], 128;
      cp.async.ca.shared.global.L2::cache_hint [staged], [data], 4, %rd0; cp.async.wait_all;
      ld.shared.u32 %r1, [staged]; add.u32 %r0, %r0, %r1; st.u32 [data], %r0; griddepcontrol.launch_dependents;`;
    const data = new Int32Array(32).fill(21);
    rig().run(rig().kernel(onHopper(body)), {}, data);
    expect(data[0]).toBe(42);
  });

  test('counts arrivals at an mbarrier through its phases', () => {
    const isOver = (index: number) =>
      `mbarrier.try_wait.parity.shared.b64 %p0, [gate], 1; selp.u32 %r0, 1, 0, %p0; st.u32 [data+${4 * index}], %r0;`;
    const body = `mbarrier.init.shared.b64 [gate], 5; ${isOver(0)}
      mbarrier.arrive.noComplete.shared.b64 %rd0, [gate], 2; mbarrier.arrive_drop.noComplete.shared.b64 %rd0, [gate], 2;
      mbarrier.pending_count.b64 %r0, %rd0; st.u32 [data+4], %r0;
      mbarrier.arrive.release.cta.shared::cta.b64 _, [gate]; ${isOver(2)}
      mbarrier.arrive.shared.b64 _, [gate], 3; ${isOver(3)}`;
    const data = new Int32Array(4);
    rig().run(rig().kernel(onHopper(body)), {}, data);
    expect([...data]).toEqual([1, 3, 0, 1]);
  });

  test('is in a cluster of its own block', () => {
    const names = 'clusterid.x nclusterid.x cluster_ctaid.x cluster_nctaid.y cluster_ctarank cluster_nctarank'.split(
      ' ',
    );
    const reads = names.map((name, index) => `mov.u32 %r0, %${name}; st.u32 [mine+${4 * index}], %r0;`);
    const data = new Int32Array(18);
    const body = `mov.u32 %r0, %ctaid.x; mad.wide.u32 mine, %r0, 24, data; ${reads.join('')}`;
    rig().run(rig().kernel(onHopper(body)), { grid: 3 }, data);
    expect([...data.slice(12)]).toEqual([2, 3, 0, 1, 0, 1]);
  });

  test('has a grid id that counts launches', () => {
    const kernel = rig().kernel(entry('mov.u64 %rd0, %gridid; st.u64 [data], %rd0;'));
    const ids = [new Int32Array(2), new Int32Array(2)];
    for (const id of ids) rig().run(kernel, {}, id);
    expect(ids[1][0] - ids[0][0]).toBe(1);
  });

  test.skipIf(onGpu).each([
    [
      'mma',
      'mma.sync.aligned.m8n8k4.row.col.f16.f16.f16.f16 {%r0, %r1, %r2, %r3}, {%r4, %r5}, {%r6, %r7}, {%r0, %r1, %r2, %r3};',
    ],
    [
      'im2col',
      'cp.async.bulk.tensor.3d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [staged], [data, {%r0, %r1, %r2}], [gate], {%h0};',
    ],
    ['multimem', 'multimem.st.relaxed.gpu.b32 [data], %r0;'],
    ['__cudaCDP2LaunchDeviceV2', '{ .param .b64 a, b; .param .b32 r; call (r), __cudaCDP2LaunchDeviceV2, (a, b); }'],
  ])('is refused by name if it uses %s', (name, body) => {
    const launcher = '.extern .func (.param .b32 r) __cudaCDP2LaunchDeviceV2(.param .b64 a, .param .b64 b);';
    const kernel = rig().kernel(onHopper(body, shared + launcher));
    expect(() => rig().run(kernel, {}, new Int32Array(4))).toThrow(failure('CU_SIM_UNSUPPORTED', new RegExp(name)));
  });
});
