// What the tests' Workers do. Node 20 has no `using`, so these dispose by hand, or leave it to the end of the thread.

import { parentPort } from 'node:worker_threads';
import { Context, Device, DeviceBuffer, PinnedBuffer, Stream } from '@cu/context';
import { setBackend } from '@cu/driver';
import { Module } from '@cu/module';

const one = { grid: 1, block: 1 };

function failureOf(attempt) {
  try {
    attempt();
  } catch ({ code, message }) {
    return { code, message };
  }
}

export function countUp(tokens) {
  return Context.adopt(tokens.context).run(async () => {
    const module = Module.adopt(tokens.module);
    await module.load();
    const seen = DeviceBuffer.alloc(1, 'int32');
    module.kernel('count_up').launch(one, seen);
    return (await seen.data())[0];
  });
}

export function withoutAdopting(token) {
  return [undefined, token].map((context) => failureOf(() => DeviceBuffer.alloc(1, 'int32', { context })));
}

export const read = (token) => DeviceBuffer.adopt(token).dataSync();

export const readInto = async ({ buffer, pinned }) =>
  void (await DeviceBuffer.adopt(buffer).data({ into: PinnedBuffer.adopt(pinned) }));

export const destroy = (token) => Context.adopt(token).destroy();

export function produce() {
  const context = Device.get(0).createContext();
  const stream = new Stream({ context, nonBlocking: true });
  const buffer = DeviceBuffer.from(Int32Array.of(1, 2), { stream });
  const slowAdd = Module.fromFile(new URL('../../../module/test/kernels/kernels.ptx', import.meta.url)).kernel(
    'slow_add',
  );
  slowAdd.launch({ ...one, stream }, buffer, buffer, 1, 2, 200);
  return buffer.transfer();
}

export function leaveEverything(tokens) {
  const buffer = DeviceBuffer.adopt(tokens.buffer);
  new Stream({ context: buffer.context, nonBlocking: true }).run(() => {
    PinnedBuffer.alloc(16, 'int8');
    const input = DeviceBuffer.from(new Int32Array(4096).fill(4));
    Module.adopt(tokens.module).kernel('slow_add').launch(one, buffer, input, 1, 2, 200);
  });
}

export function launchAndGo({ context, module, pointer }) {
  const stream = new Stream({ context: Context.adopt(context), nonBlocking: true });
  Module.adopt(module)
    .kernel('slow_add')
    .launch({ ...one, stream }, pointer, pointer, 1, 2, 500);
  stream.dispose();
}

export function freeBehindTwoStreams(tokens) {
  const context = Context.adopt(tokens.context);
  const slowAdd = Module.adopt(tokens.module).kernel('slow_add');
  const buffer = DeviceBuffer.alloc(4, 'int32', { context }).fill(0);
  for (const part of [buffer.subarray(0, 2), buffer.subarray(2)]) {
    slowAdd.launch({ ...one, stream: new Stream({ context, nonBlocking: true }) }, part, part, 1, 2, 200);
  }
  buffer.dispose();
}

export function takePrimaryOften() {
  return Array.from({ length: 4 }, () => {
    const context = Device.get(0).primaryContext();
    DeviceBuffer.zeros(1, 'int8', { context }).dataSync();
    context.dispose();
    return context.id;
  });
}

export function launchForever(tokens) {
  const add = Module.adopt(tokens.module).kernel('add');
  const stream = new Stream({ context: Context.adopt(tokens.context) });
  return failureOf(() => {
    for (let round = 0; ; round++) {
      const buffer = DeviceBuffer.zeros(1, 'int32', { stream });
      add.launch({ ...one, stream }, buffer, buffer, 1, 1);
      buffer.dispose();
      if (round === 10) parentPort.postMessage('under way');
    }
  }).code;
}

export async function adoptOnOwnMachine(token) {
  const { simulator } = await import('@cu/sim');
  setBackend(simulator());
  return failureOf(() => Context.adopt(token)).code;
}

/** Makes each element of one part its index plus 20, through pinned memory. With `copying`, it never ends. */
export async function workOnPart({ part, partLength, copying, ...tokens }) {
  const buffer = DeviceBuffer.adopt(tokens.buffer);
  const module = Module.adopt(tokens.module);
  const stream = new Stream({ context: buffer.context, nonBlocking: true });
  const mine = buffer.subarray(part * partLength, (part + 1) * partLength);

  await stream.run(async () => {
    const pinned = PinnedBuffer.alloc(partLength, 'int32');
    pinned.array.set(pinned.array.map((_, i) => part * partLength + i));
    while (copying) {
      module.kernel('spin').launch(one, 300);
      const copy = mine.write(pinned);
      Atomics.store(copying, 0, 1);
      await copy;
    }
    for (let round = 0; round < 20; round++) {
      await mine.write(pinned);
      module.kernel('add').launch({ threads: partLength }, mine, mine, 1, partLength);
      await mine.data({ into: pinned });
    }
    pinned.dispose();
  });
  for (const held of [stream, module, buffer]) held.dispose();
}

/** Asks for more than its context's limit leaves, and so waits for the other threads to make room. */
export function runOut({ context, step }) {
  const held = DeviceBuffer.alloc(1000, 'uint8', { context: Context.adopt(context) });
  Atomics.store(step, 0, 1);
  Atomics.notify(step, 0);
  try {
    DeviceBuffer.alloc(1000, 'uint8', { context: held.context });
  } catch (error) {
    return error.code;
  }
}
