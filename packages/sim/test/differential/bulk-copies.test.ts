// Hopper's copy engine, its tensor maps, and clusters.

import { TensorMapDataType } from '@cu/driver';
import { runProgram } from '@cu/testing';
import { afterAll, describe, expect, test } from 'vitest';
import { Rig, range } from '../executor/rig.ts';
import { answer } from '../rig.mjs';
import {
  AWAIT_GATE,
  BY_BARRIER,
  CLUSTER_SYNC,
  dumpTile,
  expectBytes,
  fillTile,
  hopperKernel,
  isHopper,
} from './hopper.ts';
import { fill, randomWords, type Type } from './random-matrices.ts';
import { recording } from './recording.ts';

const check = recording('bulk-copies');
const rig = new Rig();
const { cu } = rig;
afterAll(() => rig[Symbol.dispose]());

const TILE_BYTES = 4096;
const FINISH = '@first cp.async.bulk.commit_group; @first cp.async.bulk.wait_group 0;';

/** Words of this type, a quarter each of `fill`'s rounds that are near 1, mixed, nearly zero and any bits. */
function randomData(type: Type, seed: number, byteCount = TILE_BYTES): Int32Array {
  const [words, random] = [new Int32Array(byteCount / 4), randomWords(seed)];
  const quarter = words.length / 4;
  for (const [at, round] of [0, 1, 4, 5].entries())
    fill(words.subarray(at * quarter, (at + 1) * quarter), type, round, random);
  return words;
}

/** The type of matrix element that has the bits of a PTX type or of a tensor's. */
const elementOf = (type: string): Type =>
  (/^(bf16|BFLOAT)/.test(type) ? 'bf16' : /f/i.test(type) ? `f${/\d+/.exec(type)}` : 's32') as Type;

function checkKernel(name: string, body: string, { type = 's32', grid = [1], directives = '' } = {}): void {
  const ptx = hopperKernel(body, { directives });
  const byteCount = TILE_BYTES * grid.reduce((a, b) => a * b);
  const [input, output] = [5, 6].map((seed) => randomData(elementOf(type), seed, byteCount));
  rig.run(rig.kernel(ptx), { grid, block: 64 }, input, output, 0n);
  check(name, { inputs: [ptx, input], output });
}

interface Tensor {
  readonly type?: keyof typeof TensorMapDataType;
  readonly sizes?: number[];
  readonly strides?: number[];
  readonly box?: number[];
  readonly steps?: number[];
  readonly interleave?: number;
  readonly swizzle?: number;
  readonly promotion?: number;
  readonly nan?: number;
  /** Added to the tensor's address. */
  readonly offset?: number;
}

function encode(address: number, tensor: Tensor): string {
  const { type = 'UINT16', sizes = [75, 21], strides = [160], box = [32, 8], steps = sizes.map(() => 1) } = tensor;
  const modes = [tensor.interleave ?? 0, tensor.swizzle ?? 0, tensor.promotion ?? 0, tensor.nan ?? 0];
  const start = address + (tensor.offset ?? 0);
  return cu.cuTensorMapEncodeTiled(TensorMapDataType[type], sizes.length, start, sizes, strides, box, steps, ...modes);
}

/** The tile starts as random bytes. The output is the tile and then the tensor, as `body` leaves them. */
function checkTensor(name: string, tensor: Tensor, body: string): void {
  const [input, data] = [7, 8].map((seed) => randomData(elementOf(tensor.type ?? ''), seed));
  const address = cu.cuMemAlloc(TILE_BYTES);
  cu.cuMemcpyHtoD(address, data, TILE_BYTES);
  const ptx = hopperKernel(`${fillTile(TILE_BYTES)} ${body} bar.sync 0; ${dumpTile(TILE_BYTES)}`);
  const tile = new Int32Array(TILE_BYTES / 4);
  rig.run(rig.kernel(ptx), { block: 64 }, input, tile, Uint8Array.from(Buffer.from(encode(address, tensor), 'hex')));
  cu.cuMemcpyDtoH(data, address, TILE_BYTES);
  cu.cuMemFree(address);
  check(name, { inputs: [ptx, input], output: Int32Array.of(...tile, ...data) });
}

/** Has thread 0 run a copy whose `coordinates` are these. */
const copyAt = (corner: number[], copy: string) =>
  `${corner.map((index, axis) => `mov.b32 %r${axis}, ${index};`).join('')} @first ${copy}`;
const coordinates = (corner: number[]) => `[map, {${corner.map((_, axis) => `%r${axis}`)}}]`;

describe.runIf(isHopper(rig))('on sm_90', () => {
  test('a bulk copy goes to shared memory and back', () => {
    const body = `${expectBytes(1040)} @first cp.async.bulk.shared::cluster.global.${BY_BARRIER} [tile+16], [from+48], 1040, [gate];
      ${AWAIT_GATE} @first cp.async.bulk.global.shared::cta.bulk_group [to+32], [tile+32], 1008; ${FINISH}`;
    checkKernel('bulk round trip', body);
  });

  test('a bulk copy rounds its size down to a multiple of 16 bytes', () => {
    const body = `${fillTile(64)} cvt.u32.u64 %r0, map; cp.async.bulk.global.shared::cta.bulk_group [to], [tile], %r0; ${FINISH}`;
    const output = new Uint8Array(64);
    rig.run(rig.kernel(hopperKernel(body)), {}, new Uint8Array(64).fill(1), output, 40n);
    expect([...output]).toEqual(range(64, (at) => Number(at < 32)));
  });

  const reductions = `add.u32 add.s32 add.u64 min.s32 max.u32 min.u64 max.s64 inc.u32 dec.u32 and.b32 or.b64 xor.b32
    add.f32 add.noftz.f16 add.noftz.bf16 min.f16 max.bf16`;
  test.each(reductions.split(/\s+/))('a bulk reduction does %s', (form) => {
    const reduce = `cp.reduce.async.bulk.global.shared::cta.bulk_group.${form} [to], [tile], ${TILE_BYTES};`;
    checkKernel(`bulk ${form}`, `${fillTile(TILE_BYTES)} @first ${reduce} ${FINISH}`, { type: form.split('.').at(-1) });
  });

  const cube = { sizes: [16, 3, 4, 2, 3], strides: [32, 96, 384, 768], box: [8, 2, 3, 2, 2] };
  const boxes: [Tensor & { readonly tile?: number }, number[]][] = [
    [{}, [8, 3]],
    [{}, [56, 17]],
    [{ type: 'UINT8', sizes: [1001], strides: [], box: [256] }, [800]],
    [{ type: 'FLOAT64', sizes: [9, 5, 4], strides: [80, 400], box: [4, 3, 2] }, [6, 3, 1]],
    [cube, [8, 1, 2, 0, 2]],
    [{ steps: [1, 3] }, [0, 14]],
    [{ swizzle: 1, box: [16, 16] }, [64, 8]],
    [{ swizzle: 2, box: [32, 16] }, [48, 8]],
    [{ swizzle: 3, box: [64, 19] }, [16, 4]],
    [{ swizzle: 3, box: [64, 8], tile: 384 }, [0, 0]],
    [{ swizzle: 3, box: [16, 12] }, [8, 0]],
    [{ swizzle: 2, box: [24, 12] }, [8, 0]],
    [{ type: 'TFLOAT32', sizes: [32, 32], strides: [128], box: [32, 32] }, [0, 0]],
    [{ type: 'TFLOAT32_FTZ', sizes: [32, 32], strides: [128], box: [32, 32] }, [0, 0]],
    [{ type: 'FLOAT32_FTZ', sizes: [32, 32], strides: [128], box: [32, 32] }, [0, 0]],
  ];
  const outside: typeof boxes = [
    [{}, [-8, -3]],
    [{}, [800, 2]],
    [{ steps: [2, 1] }, [0, 0]],
    ...(['FLOAT16', 'BFLOAT16', 'FLOAT32', 'TFLOAT32', 'FLOAT64'] as const).map((type): (typeof boxes)[0] => [
      { type, nan: 1, sizes: [5, 5], box: [8, 8] },
      [0, 0],
    ]),
  ];

  test.each([...boxes, ...outside])('a tensor of %j is loaded from %j', (tensor, corner) => {
    const { type = 'UINT16', box = [32, 8], steps = [], tile = 0 } = tensor;
    const count = box.reduce(
      (product, length, axis) => product * Math.ceil(length / (axis > 0 ? (steps[axis] ?? 1) : 1)),
      1,
    );
    const copy = `cp.async.bulk.tensor.${corner.length}d.shared::cluster.global.${BY_BARRIER} [tile+${tile}], ${coordinates(corner)}, [gate];`;
    const body = `${expectBytes((count * Number(/\d+/.exec(type))) / 8)} ${copyAt(corner, copy)} ${AWAIT_GATE}
      bar.sync 0; selp.b32 %r0, 1, 0, %p0; @first st.shared.b32 [tile+${TILE_BYTES - 4}], %r0;`;
    checkTensor(`load ${JSON.stringify(tensor)} ${corner}`, tensor, body);
  });

  test.each(boxes)('a tensor of %j is stored to %j', (tensor, corner) => {
    const copy = `cp.async.bulk.tensor.${corner.length}d.global.shared::cta.bulk_group ${coordinates(corner)}, [tile+${tensor.tile ?? 0}];`;
    checkTensor(`store ${JSON.stringify(tensor)} ${corner}`, tensor, copyAt(corner, copy) + FINISH);
  });

  test.each(['add FLOAT32', 'add FLOAT32_FTZ', 'add BFLOAT16', 'max FLOAT16', 'min INT32', 'xor UINT32'])(
    'a tensor is reduced by %s',
    (form) => {
      const [name, type] = form.split(' ') as [string, Tensor['type']];
      const copy = `cp.reduce.async.bulk.tensor.2d.global.shared::cta.${name}.bulk_group ${coordinates([0, 0])}, [tile];`;
      const width = 1024 / Number(/\d+/.exec(type));
      const tensor = { type, sizes: [width, 32], strides: [128], box: [width, 32] };
      checkTensor(`reduce ${form}`, tensor, copyAt([0, 0], copy) + FINISH);
    },
  );

  test('the driver refuses the same maps', () => {
    const address = cu.cuMemAlloc(TILE_BYTES);
    const interleaved = { sizes: [16, 4, 4], strides: [32, 128], box: [8, 2, 2] };
    const tensors: Tensor[] = [
      ...[8, 16].map((offset) => ({ offset })),
      ...[0, 8, 16, 2 ** 40 - 16, 2 ** 40].map((stride) => ({ strides: [stride] })),
      ...[0, 2 ** 32, 2 ** 32 + 1].map((size) => ({ sizes: [75, size] })),
      ...[0, 256, 257].map((length) => ({ box: [32, length] })),
      ...[4, 256].map((length) => ({ box: [length, 1] })),
      ...[
        [0, 1],
        [9, 1],
        [1, 0],
        [1, 8],
        [1, 9],
      ].map((steps) => ({ steps })),
      ...[1, 2, 3, 4, 7].map((swizzle) => ({ swizzle })),
      ...[3, 4].map((promotion) => ({ promotion })),
      ...[0, 1, 2, 3].flatMap((interleave) => [
        { interleave },
        { ...interleaved, interleave },
        { ...interleaved, interleave, swizzle: 1 },
      ]),
      { sizes: [] },
      { nan: 1 },
      { type: 'FLOAT16', nan: 2 },
      { type: 'FLOAT32', box: [256, 228] },
      { type: 'FLOAT32', box: [256, 229] },
      { type: 'FLOAT64', box: [256, 256] },
      { offset: -address },
      { offset: 2 ** 50 - address },
    ];
    const output = tensors
      .map((tensor) => `${JSON.stringify(tensor).replace(/-?\d{12,}/, 'far')} ${answer(() => encode(address, tensor))}`)
      .join('\n');
    check('refused maps', { inputs: [`${tensors.length}`], output });
  });

  test.each([
    'misaligned tile',
    'misaligned map',
    'misaligned corner',
    'negative store',
    'wrong rank',
    'zeros',
    'odd size',
    'misaligned source',
  ])('a copy with a %s faults as on the GPU', async (mistake) => {
    const { stdout } = await runProgram(new URL('../programs/tensor-fault.mjs', import.meta.url), { args: [mistake] });
    check(`fault ${mistake}`, { inputs: [mistake], output: stdout });
  });

  test('elect picks the same lane', () => {
    const body = `mad.wide.u32 to, tid, 16, to; elect.sync %r0|%p0, -1; selp.b32 %r1, 1, 0, %p0; st.global.v2.b32 [to], {%r0, %r1};
      and.b32 %r2, tid, 12; setp.ne.u32 %p1, %r2, 8; @%p1 ret;
      elect.sync %r0|%p0, 0x0f000f00; selp.b32 %r1, 1, 0, %p0; st.global.v2.b32 [to+8], {%r0, %r1};`;
    checkKernel('elect', body);
  });

  const ownPart = `mov.u32 %r0, %ctaid.z; mov.u32 %r1, %nctaid.y; mov.u32 %r2, %ctaid.y; mad.lo.u32 %r0, %r0, %r1, %r2;
    mov.u32 %r1, %nctaid.x; mov.u32 %r2, %ctaid.x; mad.lo.u32 %r0, %r0, %r1, %r2;
    mad.wide.u32 from, %r0, ${TILE_BYTES}, from; mad.wide.u32 to, %r0, ${TILE_BYTES}, to;`;
  const inClusters = { grid: [4, 2], directives: '.reqnctapercluster 2, 2' };
  /** Leaves the next block's tile in `%r10`, and its barrier in `%r11`. */
  const toNext = `mov.u32 %r8, %cluster_ctarank; add.u32 %r9, %r8, 1; and.b32 %r9, %r9, 3;
    mapa.shared::cluster.u32 %r10, tile, %r9; mapa.shared::cluster.u32 %r11, gate, %r9;`;

  test('a block knows its place in its cluster', () => {
    const lists = ['clusterid', 'nclusterid', 'cluster_ctaid', 'cluster_nctaid'].flatMap((name) =>
      [...'xyz'].map((axis) => `${name}.${axis}`),
    );
    const reads = [...lists, 'cluster_ctarank', 'cluster_nctarank'].map(
      (name, at) => `mov.u32 %r0, %${name}; @first st.global.u32 [to+${4 * at}], %r0;`,
    );
    const body = `${ownPart} ${reads.join('')} mov.pred %p0, %is_explicit_cluster; selp.b32 %r0, 1, 0, %p0;
      @first st.global.u32 [to+60], %r0;`;
    checkKernel('cluster registers', body, { grid: [4, 2, 4], directives: '.reqnctapercluster 2, 1, 4' });
  });

  const exchanges = {
    'loads, stores and atomics': [
      0,
      `mad.lo.u32 %r0, tid, 4, %r10; ld.shared::cluster.b32 %r1, [%r0]; st.shared::cluster.b32 [%r0+256], %r1;
      mapa.shared::cluster.u32 %r2, tile, 0; red.shared::cluster.add.u32 [%r2+512], %r1;
      cvt.u64.u32 %rd0, tile; cvta.shared.u64 %rd0, %rd0; mapa.u64 %rd0, %rd0, %r9; getctarank.u64 %r3, %rd0;
      isspacep.shared::cta %p1, %rd0; isspacep.shared::cluster %p2, %rd0; selp.b32 %r4, 1, 0, %p1; selp.b32 %r5, 1, 0, %p2;
      getctarank.shared::cluster.u32 %r6, tile; @first st.v4.b32 [%rd0+1024], {%r3, %r4, %r5, %r6};`,
    ],
    'a bulk copy': [
      1024,
      `@first cp.async.bulk.shared::cluster.shared::cta.${BY_BARRIER} [%r10+2048], [tile+16], 1024, [%r11];`,
    ],
    'a bulk reduction': [
      1024,
      `@first cp.reduce.async.bulk.shared::cluster.shared::cta.${BY_BARRIER}.add.u32 [%r10+2048], [tile], 1024, [%r11];`,
    ],
    'a multicast': [
      2048,
      `mad.lo.u32 %r0, %r8, 512, tile; mov.b16 %h0, 15;
      @first cp.async.bulk.shared::cluster.global.${BY_BARRIER}.multicast::cluster [%r0+1024], [from], 512, [gate], %h0;`,
    ],
    'asynchronous stores': [
      64 * 20,
      `mad.lo.u32 %r0, tid, 16, %r10; st.async.shared::cluster.${BY_BARRIER}.v4.b32 [%r0], {tid, %r8, %r9, tid}, [%r11];
      red.async.relaxed.cluster.shared::cluster.${BY_BARRIER}.add.u32 [%r10+2048], tid, [%r11];`,
    ],
  } as const;

  test.each(Object.entries(exchanges))(
    "blocks reach each other's shared memory by %s",
    (name, [byteCount, exchange]) => {
      const body = `${ownPart} ${fillTile(TILE_BYTES)} ${expectBytes(byteCount)} ${toNext} ${CLUSTER_SYNC}
      ${exchange} ${AWAIT_GATE} ${CLUSTER_SYNC} ${dumpTile(TILE_BYTES)}`;
      checkKernel(`cluster ${name}`, body, inClusters);
    },
  );

  test('a phase ends once it has both its arrivals and its bytes', () => {
    const steps = [
      'mbarrier.expect_tx.relaxed.cta.shared.b64 [gate], 48;',
      'mbarrier.arrive.shared.b64 _, [gate];',
      'mbarrier.complete_tx.relaxed.cta.shared.b64 [gate], 64;',
      'mbarrier.arrive.expect_tx.shared.b64 _, [gate], 32;',
      'mbarrier.complete_tx.relaxed.cta.shared.b64 [gate], 16;',
      'mbarrier.arrive.shared.b64 _, [gate], 2;',
    ];
    const look = (at: number) =>
      `mbarrier.test_wait.parity.shared.b64 %p0, [gate], 0; selp.b32 %r0, 1, 0, %p0; st.global.b32 [to+${4 * at}], %r0;`;
    const ptx = hopperKernel(
      `mbarrier.init.shared.b64 [gate], 2; ${steps.map((step, at) => step + look(at)).join('')}`,
    );
    const output = Int32Array.from(range(steps.length));
    rig.run(rig.kernel(ptx), {}, 0n, output, 0n);
    expect([...output]).toEqual([0, 0, 0, 0, 1, 0]);
  });
});
