// Launches a kernel that prints, and then waits for it or ends in the way that its argument names.

import { writeSync } from 'node:fs';
import { CudaEvent, Device, DeviceBuffer, Stream } from '@cu/context';
import { Module } from '@cu/module';

const text = [...Buffer.from('kernel\n\0')];
const ptx = `.version 7.0
.target sm_70
.address_size 64
.extern .func (.param .b32 result) vprintf(.param .b64 format, .param .b64 values);
.global .align 1 .b8 text[${text.length}] = {${text}};
.visible .entry greet() {
  .reg .b64 %rd;
  .param .b64 format;
  .param .b64 values;
  .param .b32 result;
  cvta.global.u64 %rd, text;
  st.param.b64 [format], %rd;
  st.param.b64 [values], 0;
  call.uni (result), vprintf, (format, values);
  ret;
}`;

const context = Device.get(0).primaryContext();
const stream = new Stream({ context, nonBlocking: true });
const buffer = DeviceBuffer.zeros(1, 'int32', { stream });
await buffer.data({ stream });
Module.fromPtx(ptx).kernel('greet').launch({ grid: 1, block: 1, stream });

const endings = {
  context: () => context.done(),
  stream: () => stream.done(),
  event: () => new CudaEvent({ context }).record(stream).done(),
  read: () => buffer.data({ stream }),
  isDone() {
    while (!stream.isDone());
  },
  exit: () => process.exit(),
};
const ending = endings[process.argv[2]];
if (ending) {
  await ending();
  writeSync(1, 'host\n');
}
