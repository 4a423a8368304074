// Adds 100 to another process's buffer, once that process's event says that it has been written.

import { CudaEvent, Device, DeviceBuffer, Stream } from '@cu/context';
import { Module } from '@cu/module';

const handles = JSON.parse(process.argv[2]);
const add = Module.fromFile(new URL('../../../module/test/kernels/kernels.ptx', import.meta.url)).kernel('add');
const context = Device.get(0).primaryContext();

await context.run(async () => {
  let tooLong;
  try {
    DeviceBuffer.openIpc({ ...handles.buffer, details: { ...handles.buffer.details, length: 2 ** 30 } });
  } catch (error) {
    tooLong = error.code;
  }

  const buffer = DeviceBuffer.openIpc(handles.buffer);
  const written = CudaEvent.openIpc(handles.written);
  const stream = new Stream();
  stream.waitFor(written);
  add.launch({ threads: buffer.length, stream }, buffer, buffer, 100, buffer.length);
  console.log(JSON.stringify({ seen: [...(await buffer.data())], isDone: written.isDone(), tooLong }));
  buffer.dispose();
  written.dispose();
});
context.dispose();
