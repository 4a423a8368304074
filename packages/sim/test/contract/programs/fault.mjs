// Makes a kernel fault in context B, in the way that the argument names, and shows what is left of context A.

import { backend } from '@cu/driver';
import { answer, errorOf, Rig } from '../../rig.mjs';
import { answersByGroup, samples } from '../samples.mjs';

const cu = backend();
const a = new Rig(cu);
const groups = samples(a, a.stream());
const b = new Rig(cu);

const faults = {
  wild: () => b.launch('store', {}, 8, 1),
  misaligned: () => b.launch('store', {}, b.ints(4) + 1, 1),
  trap: () => b.launch('trap', {}),
  assert: () => b.launch('insist', {}, 0),
  unmapped() {
    const pointer = cu.cuMemAlloc(64 << 20);
    cu.cuMemFree(pointer);
    b.launch('store', {}, pointer, 1);
  },
};
faults[process.argv[2]]();

const { code, fatal } = errorOf(() => cu.cuCtxSynchronize());
console.log(
  JSON.stringify({
    synchronize: code.replace('CUDA_ERROR_', ''),
    fatal,
    allocate: answer(() => cu.cuMemAlloc(4)),
    destroy: answer(() => cu.cuCtxDestroy(b.context)),
    inOther: answersByGroup(cu, groups),
    destroyOther: answer(() => cu.cuCtxDestroy(a.context)),
    create: answer(() => cu.cuCtxCreate(0, 0)),
    retain: answer(() => cu.cuDevicePrimaryCtxRetain(0)),
  }),
);
