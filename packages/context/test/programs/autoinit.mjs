import { once } from 'node:events';
import { isMainThread, parentPort, Worker } from 'node:worker_threads';
import { Context, DeviceBuffer } from '@cu/context';
import { backend, CudaError, setBackend } from '@cu/driver';

const cu = backend();
setBackend({
  ...cu,
  cuDevicePrimaryCtxRetain(device) {
    if (String(device) === process.env.BUSY_DEVICE) throw new CudaError('CUDA_ERROR_DEVICE_UNAVAILABLE', 'It is busy.');
    return cu.cuDevicePrimaryCtxRetain(device);
  },
});

const { context, device } = await import('@cu/context/autoinit');
await import(`${import.meta.resolve('@cu/context/autoinit')}?again`);

if (isMainThread) {
  const [idInWorker] = await once(new Worker(new URL(import.meta.url)), 'message');
  const data = [...DeviceBuffer.from(Int32Array.of(1, 2)).dataSync()];
  const isCurrent = Context.current().id === context.id;
  const top = cu.cuCtxPopCurrent();
  const stackDepth = cu.cuCtxGetCurrent() === null ? 1 : 2;
  cu.cuCtxPushCurrent(top);
  console.log(
    JSON.stringify({ ordinal: device.ordinal, isCurrent, stackDepth, data, sameInWorker: idInWorker === context.id }),
  );
} else {
  parentPort.postMessage(Context.current().id);
}
