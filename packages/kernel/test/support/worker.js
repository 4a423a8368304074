import { DeviceBuffer } from '@cu/context';
import { globalIndex, kernel, when } from '@cu/kernel';

export const saxpy = kernel('saxpy', ['float32*', 'const float32*', 'float32', 'uint32'], (y, x, a, n) => {
  const i = globalIndex();
  when(i.lt(n), () => y.set(i, a.mulAdd(x.at(i), y.at(i))));
});

export async function addToItself(token) {
  const y = DeviceBuffer.adopt(token);
  saxpy.launch({ threads: y.length, context: y.context }, y, y, 1, y.length);
  await y.context.done();
  y.dispose();
}
