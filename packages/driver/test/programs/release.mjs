// Loads a library on the main thread. A Worker, which has no descriptor of it and whose own search would find another
// copy, then destroys a handle. Prints the handle that the main thread's copy was given.

import { once } from 'node:events';
import { isMainThread, Worker, workerData } from 'node:worker_threads';
import { backend } from '@cu/driver';
import { declareLibrary, destroyLibraryHandle, fn, params, releaseSpec } from '@cu/driver/internal';

if (isMainThread) {
  const [handleType, handle, otherCopy] = process.argv.slice(2);
  const library = declareLibrary({
    name: 'toy',
    title: 'Toy',
    majors: [],
    functions: {
      destroy: fn('toyDestroy_v2', params.paramType('toy_t', handleType)('toy')),
      lastDestroyed: fn('toyLastDestroyed', params.out(params.size())),
    },
    statuses: {},
    advice: '',
  });
  const toy = backend().library(library);
  const data = JSON.stringify({ spec: releaseSpec(library, 'destroy'), handle: Number(handle) });
  const env = { ...process.env, CU_TOY_LIBRARY: otherCopy };
  await once(new Worker(new URL(import.meta.url), { workerData: data, env }), 'exit');
  console.log(toy.lastDestroyed(), backend().library('toy') === toy);
} else {
  const { spec, handle } = JSON.parse(workerData);
  destroyLibraryHandle(backend(), spec, handle);
}
