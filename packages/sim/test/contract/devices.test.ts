import { DeviceAttribute } from '@cu/driver';
import { functions, inputsOf } from '@cu/driver/internal';
import { expect, test } from 'vitest';
import { answer } from '../rig.mjs';
import { cu } from './setup.ts';

test('cuInit takes no flags, and may be called again', () => {
  expect([1, 0].map((flags) => answer(() => cu.cuInit(flags)))).toEqual(['INVALID_VALUE', 'SUCCESS']);
});

test('the driver is for CUDA 12.0 or later, and a device has a name and memory', () => {
  expect(cu.cuDriverGetVersion()).toBeGreaterThanOrEqual(12000);
  expect(cu.cuDeviceGetName(0)).toMatch(/\w/);
  expect(cu.cuDeviceTotalMem(0)).toBeGreaterThanOrEqual(2 ** 30);
});

test('every function that takes a device refuses one that does not exist', () => {
  for (const missing of [-1, cu.cuDeviceGetCount()]) {
    expect(answer(() => cu.cuDeviceGet(missing))).toBe('INVALID_DEVICE');
    for (const [name, row] of Object.entries(functions)) {
      // Its device can be the host.
      if (name === 'cuMemPrefetchAsync') continue;
      const args = inputsOf(row).map(({ c }) => (c === 'CUdevice_attribute' ? 1 : 0));
      for (const [i, { c }] of inputsOf(row).entries()) {
        if (c !== 'CUdevice') continue;
        expect
          .soft(
            answer(() => cu[name](...args.with(i, missing))),
            `${name}, ${missing}`,
          )
          .toBe('INVALID_DEVICE');
      }
    }
  }
});

test('every named attribute has a value, and others are refused', () => {
  for (const attribute of Object.values(DeviceAttribute)) {
    expect(cu.cuDeviceGetAttribute(attribute, 0)).toBeGreaterThanOrEqual(0);
  }
  for (const attribute of [-1, 0, 10_000]) {
    expect(answer(() => cu.cuDeviceGetAttribute(attribute, 0))).toBe('INVALID_VALUE');
  }
});

test.each([
  ['WARP_SIZE', 32],
  ['MAX_THREADS_PER_BLOCK', 1024],
  ['MAX_BLOCK_DIM_Z', 64],
  ['MAX_GRID_DIM_X', 2 ** 31 - 1],
  ['MAX_GRID_DIM_Y', 65535],
  ['MAX_SHARED_MEMORY_PER_BLOCK', 49152],
  ['UNIFIED_ADDRESSING', 1],
  ['MEMORY_POOLS_SUPPORTED', 1],
])('%s is %i', (name, value) => {
  expect(cu.cuDeviceGetAttribute(DeviceAttribute[name], 0)).toBe(value);
});

test('a device is found by its PCI address, in any of its spellings', () => {
  const id = cu.cuDeviceGetPCIBusId(0);
  expect(id).toMatch(/^[\dA-F]{4}:[\dA-F]{2}:[\dA-F]{2}\.0$/);
  expect(Number.parseInt(id.slice(5, 7), 16)).toBe(cu.cuDeviceGetAttribute(DeviceAttribute.PCI_BUS_ID, 0));
  for (const spelling of [id, id.toLowerCase(), id.slice(0, -2), `0000${id}`]) {
    expect(cu.cuDeviceGetByPCIBusId(spelling)).toBe(0);
  }
  const answers = ['0000:ff:1f.0', 'junk', ''].map((text) => answer(() => cu.cuDeviceGetByPCIBusId(text)));
  expect(answers).toEqual(['INVALID_DEVICE', 'INVALID_VALUE', 'INVALID_VALUE']);
});

test('a device is not its own peer', () => {
  expect(cu.cuDeviceCanAccessPeer(0, 0)).toBe(false);
});
