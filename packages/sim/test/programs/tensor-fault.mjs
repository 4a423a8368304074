// Starts a bulk copy with the mistake that the argument names, and prints the driver's answer.

import { backend, TensorMapDataType } from '@cu/driver';

const load = (tile, map, corner) =>
  `cp.async.bulk.tensor.${corner.length}d.shared::cluster.global.mbarrier::complete_tx::bytes [tile+${tile}], [${map}, {${corner}}], [gate];`;
const bulk = (source, size) => `cp.async.bulk.global.shared::cta.bulk_group [data], [tile+${source}], ${size};`;
const copies = {
  'misaligned tile': load(64, 'map', ['zero', 'zero']),
  'misaligned map': `add.u64 map, map, 144; ${load(0, 'map', ['zero', 'zero'])}`,
  'misaligned corner': load(0, 'map', ['odd', 'zero']),
  'wrong rank': load(0, 'map', ['zero']),
  zeros: load(0, 'data', ['zero', 'zero']),
  'negative store': 'cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [map, {zero, odd}], [tile];',
  'odd size': `and.b32 odd, odd, 24; ${bulk(0, 'odd')}`,
  'misaligned source': bulk(8, 16),
};

const ptx = `.version 8.0\n.target sm_90\n.address_size 64
  .visible .entry test(.param .u64 first, .param .u64 second, .param .u32 third) {
    .shared .align 1024 .b8 tile[2048]; .shared .align 8 .b64 gate; .reg .b64 map, data; .reg .b32 zero, odd;
    ld.param.u64 map, [first]; ld.param.u64 data, [second]; ld.param.u32 odd, [third]; mov.b32 zero, 0;
    st.shared.v4.b32 [tile], {zero, zero, zero, zero}; mbarrier.init.shared.b64 [gate], 1; fence.proxy.async;
    ${copies[process.argv[2]]}
    cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; nanosleep.u32 100000;
  }\0`;

const cu = backend();
cu.cuInit(0);
cu.cuCtxCreate(0, 0);
const [maps, data] = [cu.cuMemAlloc(512), cu.cuMemAlloc(4096)];
cu.cuMemsetD8(data, 0, 4096);
const hex = cu.cuTensorMapEncodeTiled(TensorMapDataType.UINT16, 2, data, [64, 32], [128], [32, 8], [1, 1], 0, 0, 0, 0);
for (const offset of [0, 144]) cu.cuMemcpyHtoD(maps + offset, Buffer.from(hex, 'hex'), 128);
const kernel = cu.cuModuleGetFunction(cu.cuModuleLoadData(Buffer.from(ptx)), 'test');
const params = new Uint8Array(BigInt64Array.of(BigInt(maps), BigInt(data), -3n).buffer, 0, 20);
cu.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, null, params);
try {
  cu.cuCtxSynchronize();
  console.log('no fault');
} catch (error) {
  console.log(error.code);
}
