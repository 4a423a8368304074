// A kernel faults among 20 things that are then disposed, as `using` would.

import { CudaEvent, Device, DeviceBuffer, PinnedBuffer, Stream } from '@cu/context';
import { Module } from '@cu/module';

const module = Module.fromFile(new URL('../../../module/test/kernels/kernels.ptx', import.meta.url));
const [context, bystander] = [0, 1].map(() => Device.get(0).createContext());
const summary = ({ code, fatal, message }) => ({ code, fatal, message });

const waits = await context.run(async () => {
  const makers = [
    () => new Stream(),
    () => DeviceBuffer.zeros(4, 'int32'),
    () => new CudaEvent(),
    () => PinnedBuffer.alloc(4, 'int8'),
  ];
  const things = Array.from({ length: 20 }, (_, i) => makers[i % 4]());
  const [stream, buffer] = things;
  await buffer.data();
  module.kernel('spin').launch({ grid: 1, block: 1, stream }, 100);
  module.kernel('store').launch({ grid: 1, block: 1, stream }, 8);
  try {
    return await Promise.allSettled([stream.done(), buffer.data(), context.done()]);
  } finally {
    for (const thing of things.reverse()) thing.dispose();
  }
});

const later = await bystander.run(async () => DeviceBuffer.zeros(1, 'int8').data()).catch(summary);
for (const thing of [module, context, bystander]) thing.dispose();
console.log(JSON.stringify({ waits: waits.map(({ reason }) => summary(reason)), later }));
