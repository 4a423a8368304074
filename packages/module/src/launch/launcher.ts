// The steps of a launch, for the packages that order or enqueue launches in their own way: batches and arrays.

import type { DeviceBuffer } from '@cu/context';
import type { ContextState, StreamState } from '@cu/context/internal';
import type { LoadedKernel } from '../load/loaded-kernel.ts';
import type { ArgumentPacker } from './arguments.ts';
import type { Geometry } from './geometry.ts';
import type { PlanCache } from './plan.ts';

/** The key of a kernel's `Launcher`. It is registered, so that other copies of the package see it. */
export const launcherKey: unique symbol = Symbol.for('cu.launcher');

/** The steps of a kernel's launch, one by one. Each throws what `launch` would. */
export interface Launcher {
  readonly packer: ArgumentPacker;
  readonly plans: PlanCache;
  /** The kernel in `context`, where its module is loaded if need be. */
  loadedIn(context: ContextState): LoadedKernel;
  /** Checks that argument `index` can be given to a launch in `context`. */
  checkBuffer(index: number, buffer: DeviceBuffer, context: ContextState): void;
  /** Does all of a launch, on `stream`. */
  launchOn(stream: StreamState, geometry: Geometry, args: readonly unknown[]): void;
}

/** The launcher of `kernel`, if that is a `Kernel`. */
export function launcherOf(kernel: unknown): Launcher | undefined {
  return (kernel as { [launcherKey]?(): Launcher } | null | undefined)?.[launcherKey]?.();
}
