import * as cu from '@cu/array';

export async function readAndRefill(token) {
  const x = cu.NDArray.adopt(token);
  const outcome = await x.toArray().catch(({ message }) => message);
  x.fill(4).dispose();
  return outcome;
}

export function putBadly(token) {
  const x = cu.NDArray.adopt(token);
  x.put(cu.array([9], 'int32', { context: x.context }), 1);
  x.dispose();
}
