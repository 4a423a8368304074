// Uses one simulated machine after another, as a suite of tests does. Prints the most address space that was in use, in GiB.

import { readFileSync } from 'node:fs';
import { Device, DeviceBuffer } from '@cu/context';
import { setBackend } from '@cu/driver';
import { simulator } from '@cu/sim';

let peakKiB = 0;
for (let count = 0; count < 200; count++) {
  const machine = simulator();
  setBackend(machine);
  const context = Device.get(0).createContext();
  await DeviceBuffer.zeros(4, 'int32', { context }).data();
  context.dispose();
  machine.dispose();
  peakKiB = Math.max(peakKiB, Number(/VmData:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]));
}
console.log(peakKiB / 2 ** 20);
