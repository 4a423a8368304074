// Makes one use of a handle that has ended. The driver may crash on a second, so each gets a process of its own.

import { backend } from '@cu/driver';
import { answer, Rig } from '../../rig.mjs';

const cu = backend();
const b = new Rig(cu);
const a = new Rig(cu);
const [stream, event] = [a.stream(), a.mark(null)];
cu.cuCtxDestroy(a.context);

const uses = {
  launch: () => cu.cuLaunchKernel(a.kernels.nothing, 1, 1, 1, 1, 1, 1, 0, null, new Uint8Array()),
  launchUnloaded() {
    cu.cuModuleUnload(b.module);
    b.launch('nothing', {});
  },
  queryEvent: () => cu.cuEventQuery(event),
  destroyStream: () => cu.cuStreamDestroy(stream),
  unloadModule: () => cu.cuModuleUnload(a.module),
  destroyAgain: () => cu.cuCtxDestroy(a.context),
};
console.log(JSON.stringify(answer(uses[process.argv[2]])));
