// A Worker writes through the main thread's surface, and hands back a texture whose array it never disposes of.

import { once } from 'node:events';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { CudaArray, Device, DeviceBuffer, Stream, Surface, Texture } from '@cu/context';
import { Module } from '@cu/module';

const kernels = Module.fromFile(new URL('../kernels/textures.ptx', import.meta.url));

if (isMainThread) {
  const context = Device.get(0).createContext();
  const array = CudaArray.alloc({ width: 2 }, 'int32', { context });
  const worker = new Worker(new URL(import.meta.url), { workerData: new Surface(array).transfer() });
  const [[token]] = await Promise.all([once(worker, 'message'), once(worker, 'exit')]);
  const texture = Texture.adopt(token);
  const sum = DeviceBuffer.alloc(1, 'float32', { context });
  kernels.kernel('add_textures').launch({ grid: 1, block: 1 }, sum, texture, texture);
  console.log(`${await array.data()} ${await sum.data()}`);
} else {
  const to = Surface.adopt(workerData);
  const stream = new Stream({ context: to.context, nonBlocking: true });
  const from = new Surface(CudaArray.from(Int32Array.of(1, 2), { width: 2 }, { stream }));
  kernels.kernel('mirror_4').launch({ grid: 1, block: 2, stream }, to, from, 0);
  parentPort.postMessage(
    new Texture(CudaArray.from(Float32Array.of(3.5), { width: 1, height: 1 }, { stream })).transfer(),
  );
}
