// What graph functions need beyond their declarations: a struct that holds pointers, and parameters that C also writes.

import { GraphUpdateResult } from '../api/constants.ts';
import type { KernelNodeParams } from '../api/launch-config.ts';
import { structs } from '../api/structs.ts';
import type { BackendInternals } from '../backend/backend.ts';
import { hostAddress } from '../native/koffi.ts';
import { addressOf, extraList, setAddress, writeExtraList } from './packed-arguments.ts';

const { offsets, byteCount: listOffset } = structs.CUDA_KERNEL_NODE_PARAMS;
const paramsAddressOffset = listOffset + extraList.address;
const sizeOffset = listOffset + extraList.size;

/** The struct, then its `extra` list. The driver has read both when a call returns, so one is enough for a thread. */
const block = new DataView(new ArrayBuffer(listOffset + extraList.byteCount));
let blockAddress = 0;
/** What the block holds, if that is known not to change. */
let encoded: KernelNodeParams | undefined;

/** Returns the address of a `CUDA_KERNEL_NODE_PARAMS`, which is good until this is called again. */
export function encodeKernelNode(node: KernelNodeParams): number {
  const { params } = node;
  if (blockAddress === 0) {
    writeExtraList(block, listOffset);
    blockAddress = hostAddress(block);
  }
  encoded = undefined;
  setAddress(block, offsets.func, node.func ?? 0);
  block.setUint32(offsets.gridDimX, node.gridDimX, true);
  block.setUint32(offsets.gridDimY, node.gridDimY, true);
  block.setUint32(offsets.gridDimZ, node.gridDimZ, true);
  block.setUint32(offsets.blockDimX, node.blockDimX, true);
  block.setUint32(offsets.blockDimY, node.blockDimY, true);
  block.setUint32(offsets.blockDimZ, node.blockDimZ, true);
  block.setUint32(offsets.sharedMemBytes, node.sharedMemBytes, true);
  setAddress(block, offsets.extra, params.byteLength === 0 ? 0 : blockAddress + listOffset);
  setAddress(block, paramsAddressOffset, addressOf(params));
  block.setUint32(sizeOffset, params.byteLength, true);
  return blockAddress;
}

/** Makes `setKernelNode` of the bare C function. */
export function bindSetKernelNode(
  setParams: (exec: number, node: number, params: number) => unknown,
): NonNullable<BackendInternals['setKernelNode']> {
  return (exec, node, params) => {
    if (params !== encoded) {
      encodeKernelNode(params);
      encoded = params;
    }
    return setParams(exec, node, blockAddress) === 0;
  };
}

/** Room for a `CUgraphExecUpdateResultInfo`. */
export function newUpdateInfo(): Int32Array {
  return new Int32Array(structs.CUgraphExecUpdateResultInfo.byteCount / 4);
}

/** Why the driver refused an update, if it has said. */
export function updateRefusal([result]: Int32Array): string | undefined {
  const name = Object.entries(GraphUpdateResult).find(([, value]) => value === result)?.[0];
  return name && `The reason is CU_GRAPH_EXEC_UPDATE_${name}.`;
}
