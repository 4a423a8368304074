// What `toEqual` does with memory on a device, whose values it cannot see.

import { cudaError } from '@cu/base';
import { isHolder } from '@cu/context/internal';

const typeOnDevice = (value: unknown): string | undefined =>
  ['DeviceBuffer', 'NDArray'].find((type) => isHolder(value, type));

const isList = (value: unknown): boolean => Array.isArray(value) || ArrayBuffer.isView(value);

/** An equality tester. Comparing device memory with values is always a mistake, which a diff of its fields would hide. */
export function refuseUnread(a: unknown, b: unknown): undefined {
  const type = isList(b) ? typeOnDevice(a) : isList(a) ? typeOnDevice(b) : undefined;
  if (!type) return;
  throw cudaError(
    'CU_INVALID_ARGUMENT',
    `expect cannot compare this ${type} with a list: its values are on the device.`,
    `Read them first, as in expect(await x.${type === 'NDArray' ? 'toArray' : 'data'}()).`,
  );
}
