// Prints the C functions that are bound after a thread's first use of CUDA.

import { backend } from '@cu/driver';
import { allocateForeign, copyHost, copyHostSync, freeForeign, internals, koffi, touch } from '@cu/driver/internal';

const bound = [];
const { load } = koffi();
koffi().load = (path) => {
  const library = load(path);
  return {
    func(...declaration) {
      bound.push(declaration[0]);
      return library.func(...declaration);
    },
  };
};

const cu = backend();
cu.cuInit(0);
const early = bound.splice(0).length;

const [from, to] = [new Uint8Array(8 << 20), new Uint8Array(8 << 20)];
await touch(to);
await copyHost(to, from);
copyHostSync(to, from);
freeForeign(allocateForeign(8));
cu[internals].prepareLaunch(null, 1, 1, 1, 1, 1, 1, 1, 0, null, new Uint8Array(8));
console.log(JSON.stringify({ isWatching: early > 0, late: bound }));
