import { internals } from '@cu/driver/internal';
import { expect, test } from 'vitest';
import { ptx, setStack, sharedInts } from '../rig.mjs';
import { a, cu } from './setup.ts';

const { callAsync } = cu[internals];

test("callAsync works in the context that it is given, and leaves this thread's stack alone", async () => {
  setStack(cu);
  expect(await callAsync(a.context, 'cuCtxGetCurrent')).toBe(a.context);
  const module = await callAsync(a.context, 'cuModuleLoadData', ptx);
  expect(cu.cuModuleGetGlobal(module, 'counter')[1]).toBe(4);
  expect(cu.cuCtxGetCurrent()).toBeNull();
});

test('callAsync leaves the event loop free while it waits', async () => {
  const [flag, result] = [a.pinned(1), sharedInts(1)];
  a.launch('await_flag', {}, flag.pointer);
  setTimeout(() => Atomics.store(flag, 0, 5), 20);
  await callAsync(a.context, 'cuMemcpyDtoH', result, flag.pointer, 4);
  expect(result[0]).toBe(5);
});

test('callAsync moves many megabytes, beside other calls', async () => {
  const length = 3_000_000;
  const [source, result, pointer] = [Int32Array.from({ length }, (_, i) => i), sharedInts(length), a.ints(length)];
  const other = a.ints([11]);
  const timer = setInterval(() => expect(a.read(other)).toEqual([11]), 1);
  await callAsync(a.context, 'cuMemcpyHtoD', pointer, source, source.byteLength);
  await callAsync(a.context, 'cuMemcpyDtoH', result, pointer, source.byteLength);
  clearInterval(timer);
  expect(result.every((value, i) => value === i)).toBe(true);
});

test('callAsync rejects with the error of the call', async () => {
  await expect(callAsync(a.context, 'cuMemAlloc', 0)).rejects.toMatchObject({ code: 'CUDA_ERROR_INVALID_VALUE' });
});
