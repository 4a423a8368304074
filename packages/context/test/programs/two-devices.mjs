// One thread drives two devices (on a machine with one, two contexts on it), and disposes of one that is on the stack.

import { Device, DeviceBuffer } from '@cu/context';
import { Module } from '@cu/module';

const add = Module.fromFile(new URL('../../../module/test/kernels/kernels.ptx', import.meta.url)).kernel('add');
const devices = Device.all();
const contexts = [devices[0], devices.at(-1)].map((device) => device.createContext());
const describe = (buffer, data) => ({
  context: contexts.findIndex(({ id }) => id === buffer.context.id),
  value: data[0],
});

function addTo(value, addend) {
  const buffer = DeviceBuffer.from(Int32Array.of(value));
  add.launch({ threads: 1 }, buffer, buffer, addend, 1);
  return buffer;
}

const pushed = contexts.map((context, i) => {
  context.push();
  const buffer = addTo(i, 10);
  context.pop();
  return describe(buffer, buffer.dataSync());
});

const run = await Promise.all(
  contexts.map((context, i) =>
    context.run(async () => {
      const [first] = await addTo(i, 100).data();
      const buffer = addTo(first, 100);
      return describe(buffer, await buffer.data());
    }),
  ),
);

contexts[1].push();
for (const context of contexts) context.dispose();
console.log(JSON.stringify({ pushed, run }));
