// Programmatic dependent launch. In a graph, a kernel of the library can start while the one before it ends, and so hide its
// launch and its first fetches from memory.

import type { Arch } from '../emit/architectures.ts';
import { statement } from '../emit/instruction.ts';
import { type Trace, tracing } from '../emit/trace.ts';

const firstArch = 90;

/**
 * Waits until earlier work is done and its stores can be seen, and then lets the next kernel start. Every thread must call it
 * before its first load or store. Prefetches may come before.
 */
export function waitForEarlierWork(): void {
  const trace = tracing('waitForEarlierWork');
  trace.waitsForEarlierWork = true;
  const wait = (): undefined => {
    statement('griddepcontrol.wait');
    // In this order only one kernel at a time waits, and takes room from the one that runs.
    statement('griddepcontrol.launch_dependents');
  };
  trace.byArchitecture(() => undefined, wait, firstArch);
}

/** Whether the build of a kernel for `arch`, with this text, is safe to start early. */
export function mayStartEarly(trace: Trace, arch: Arch, body: string): boolean {
  // The compiler may move a load of read-only memory to before the wait.
  return trace.waitsForEarlierWork && arch >= firstArch && !body.includes('ld.global.nc');
}
