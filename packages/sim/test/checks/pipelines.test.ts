// Bugs in asynchronous pipelines. Each kernel is right until one part of it is changed.

import { errorOf, onGpu } from '@cu/testing';
import { describe, expect, test } from 'vitest';
import {
  AWAIT_GATE,
  BY_BARRIER,
  CLUSTER_SYNC,
  dumpTile,
  expectBytes,
  fillTile,
  hopperKernel,
} from '../differential/hopper.ts';
import { Rig, range } from '../executor/rig.ts';

const load = `@first cp.async.bulk.shared::cluster.global.${BY_BARRIER} [tile], [from], 1024, [gate];`;
const store = '@first cp.async.bulk.global.shared::cta.bulk_group [to], [tile], 1024; cp.async.bulk.commit_group;';
const product = `bfe.u32 %r0, tile, 4, 14; cvt.u64.u32 %rd0, %r0; or.b64 %rd0, %rd0, 0x1000080000;
  wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r4, %r5, %r6, %r7}, %rd0, %rd0, 0, 1, 1, 0, 0;
  wgmma.commit_group.sync.aligned;`;
const storeOwn = (register: string) => `mad.wide.u32 %rd1, tid, 4, to; st.global.b32 [%rd1], ${register};`;
const toPeer =
  'mov.u32 %r0, %cluster_ctarank; xor.b32 %r0, %r0, 1; mapa.shared::cluster.u32 %r1, tile, %r0; mad.lo.u32 %r1, tid, 4, %r1;';
const spin = 'spin: mbarrier.try_wait.parity.shared.b64 %p0, [gate], 0; @!%p0 bra spin;';
const ownRow = 'and.b32 %r0, tid, 15; mad.lo.u32 %r0, %r0, 16, tile;';
const warpProduct = `${ownRow} ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r1, %r2}, [%r0];
  mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%r4, %r5, %r6, %r7}, {%r1, %r2}, {tid}, {0f00000000, 0f00000000, 0f00000000, 0f00000000};`;
const pairs = '.reqnctapercluster 2';

/** In a body, `«right|wrong»` is the part that the bug changes. */
const bugs: [name: string, code: string, message: RegExp, body: string, directives?: string][] = [
  [
    'a bulk copy is read with no wait',
    'DATA_RACE',
    /wait for it with its mbarrier/,
    `${expectBytes(1024)} ${load} «${AWAIT_GATE}|» bar.sync 0; ${dumpTile(1024)}`,
  ],
  [
    'only one thread waits for a bulk copy',
    'DATA_RACE',
    /its mbarrier/,
    `${expectBytes(1024)} ${load} @!first bra go; ${AWAIT_GATE} go: «bar.sync 0;|» ${dumpTile(1024)}`,
  ],
  [
    'a wait has the wrong parity',
    'DATA_RACE',
    /its mbarrier/,
    `${expectBytes(1024)} ${load} ${spin.replace('], 0', '], «0|1»')} ${dumpTile(1024)}`,
  ],
  [
    'a barrier expects more bytes than come',
    'DEADLOCK',
    /spins on .*gate_/,
    `${expectBytes(1024).replace('1024', '«1024|2048»')} ${load} ${spin}`,
  ],
  [
    'a bulk copy overwrites a tile that threads still read',
    'DATA_RACE',
    /start it after a barrier/,
    `${fillTile(1024)} ${expectBytes(1024)} ${dumpTile(1024)} «bar.sync 0;|» ${load} ${AWAIT_GATE}`,
  ],
  [
    'a bulk copy runs past its tile',
    'OUT_OF_BOUNDS',
    /offset 4096 of the 4096-byte shared variable/,
    `${expectBytes(1024)} ${load.replace('[tile]', '[tile+«3072|3088»]')} ${AWAIT_GATE}`,
  ],
  [
    'the source of a bulk store is overwritten too soon',
    'DATA_RACE',
    /wait_group\.read/,
    `${fillTile(1024)} ${store} «cp.async.bulk.wait_group.read 0;|» bar.sync 0; ${fillTile(1024)}`,
  ],
  [
    'the target of a bulk store is read after a wait for its source alone',
    'DATA_RACE',
    /without \.read/,
    `${fillTile(1024)} ${store} cp.async.bulk.wait_group«|.read» 0; bar.sync 0; ${fillTile(1024, 'to')}`,
  ],
  [
    'a bulk store follows writes with no proxy fence',
    'DATA_RACE',
    /fence\.proxy\.async/,
    `${fillTile(1024).replace(/fence.*?;/, '«$&|»')} ${store}`,
  ],
  [
    'wgmma follows writes with no proxy fence',
    'DATA_RACE',
    /fence\.proxy\.async/,
    `${fillTile(2048).replace(/fence.*?;/, '«$&|»')} ${product}`,
  ],
  [
    'a tile is overwritten while wgmma reads it',
    'DATA_RACE',
    /wgmma\.wait_group/,
    `${fillTile(2048)} ${product} wgmma.wait_group.sync.aligned «0|1»; bar.sync 0; ${fillTile(2048)}`,
  ],
  [
    'a copy of an accumulator is used before its wait',
    'DATA_RACE',
    /accumulator that wgmma\.mma_async may still be writing/,
    `${fillTile(2048)} ${product} mov.b32 %r8, %r4; «wgmma.wait_group.sync.aligned 0;|» add.f32 %r8, %r8, %r8; wgmma.wait_group.sync.aligned 0; ${storeOwn('%r8')}`,
  ],
  [
    'the stored sums of wgmma come from rows that nothing wrote',
    'UNINITIALIZED',
    /shared variable tile_/,
    `${fillTile(1792)} ${product} wgmma.wait_group.sync.aligned 0; ${storeOwn('«%r4|%r6»')}`,
  ],
  [
    'a warp leaves its warpgroup before wgmma',
    'DEADLOCK',
    /all four warps of its warpgroup/,
    `${fillTile(2048)} setp.ge.u32 %p1, tid, «128|96»; @%p1 ret; ${product}`,
  ],
  [
    'the stored sums of mma come from rows that nothing wrote',
    'UNINITIALIZED',
    /shared variable tile_/,
    `${fillTile(128)} ${warpProduct} ${storeOwn('«%r4|%r6»')}`,
  ],
  [
    'ldmatrix reads a cp.async with no wait',
    'UNINITIALIZED',
    /shared variable tile_/,
    `mad.lo.u32 %r0, tid, 16, tile; cp.async.cg.shared.global [%r0], [from], 16; «cp.async.wait_all;|» bar.sync 0; ${warpProduct} ${storeOwn('%r4')}`,
  ],
  [
    'half a warp runs ldmatrix',
    'DIVERGENT_WARP',
    /ldmatrix with 16 of a warp's 32 lanes/,
    `${fillTile(256)} setp.ge.u32 %p1, tid, «128|112»; @%p1 ret; ${warpProduct}`,
  ],
  [
    'warps ask for more registers than others give up',
    'DEADLOCK',
    /setmaxnreg for 96 registers/,
    'setp.lt.u32 %p1, tid, 64; @%p1 setmaxnreg.dec.sync.aligned.u32 40; @!%p1 setmaxnreg.inc.sync.aligned.u32 «88|96»;',
    '.maxnreg 64',
  ],
  [
    "a block reads its peer's tile after a barrier of its own block",
    'DATA_RACE',
    /cluster\.sync/,
    `${fillTile(512)} ${toPeer} «${CLUSTER_SYNC}|» ld.shared::cluster.b32 %r2, [%r1]; ${CLUSTER_SYNC}`,
    pairs,
  ],
  [
    'a relaxed arrival is trusted with data',
    'DATA_RACE',
    /cluster\.sync/,
    `${fillTile(512)} ${toPeer} ${CLUSTER_SYNC.replace('arrive', 'arrive«|.relaxed»')} ld.shared::cluster.b32 %r2, [%r1]; ${CLUSTER_SYNC}`,
    pairs,
  ],
  [
    'a block ends while its peer uses its tile',
    'USE_AFTER_FREE',
    /may have ended by then/,
    `${fillTile(512)} ${toPeer} ${CLUSTER_SYNC} ld.shared::cluster.b32 %r2, [%r1]; «${CLUSTER_SYNC}|»`,
    pairs,
  ],
  [
    'a block waits for its cluster without arriving',
    'DEADLOCK',
    /the rest of its cluster/,
    '«barrier.cluster.arrive;|» barrier.cluster.wait;',
    pairs,
  ],
];

describe.skipIf(onGpu).each(bugs)('when %s', (_, code, message, body, directives) => {
  const run = (version: string, seed: number) => {
    using rig = new Rig({ seed, instructionBudget: 1e7 });
    const kernel = rig.kernel(hopperKernel(body.replace(/«(.*?)\|(.*?)»/s, version), { directives }));
    rig.run(kernel, { grid: directives === pairs ? 2 : 1, block: 128 }, new Int32Array(512), new Int32Array(512), 0n);
  };

  test(`that is CU_SIM_${code} under every seed, and the kernel without the bug passes`, () => {
    for (const seed of range(3)) {
      run('$1', seed);
      expect(errorOf(() => run('$2', seed))).toMatchObject({
        code: `CU_SIM_${code}`,
        message: expect.stringMatching(message),
      });
    }
  });
});
