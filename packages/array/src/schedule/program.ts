// The library's own kernels. They skip what `kernel.launch` checks for users, and know what they read and write.

import { BoundedCache } from '@cu/base';
import { Access, newReport, noteFlow, type Report, shareOf } from '@cu/context/internal';
import type { TracedKernel } from '@cu/kernel';
import { type Extent, type Launcher, launcherOf, Plan, type Slot } from '@cu/module/internal';
import type { LaunchSize } from '../codegen/addressing.ts';
import { CheckArgument } from '../codegen/device-check.ts';
import { isNDArray, type NDArray } from '../core/ndarray.ts';
import { regionOf } from '../core/overlap.ts';
import type { Place } from '../core/place.ts';

const maxPlans = 4;
const noArgs: readonly unknown[] = [];

/** A kernel of an operation on arrays. */
export class Program {
  readonly kernel: TracedKernel;
  readonly #launcher: Launcher;
  readonly #view: DataView;
  /** What it does with each parameter that is given an array. */
  readonly #accesses: readonly Access[];
  /** The plans of recent launches, the newest first. */
  readonly #plans: Plan[] = [];
  readonly #overwrites: boolean;
  /** The `fixedArgs` of the last launch, which are still in the packer's bytes. */
  #packedArgs: readonly unknown[] | undefined;

  constructor(kernel: TracedKernel, overwrites: boolean) {
    this.#overwrites = overwrites;
    this.kernel = kernel;
    this.#launcher = launcherOf(kernel) as Launcher;
    this.#view = new DataView(this.#launcher.packer.bytes.buffer);
    this.#accesses = kernel.params.map((type: string) => (type.startsWith('const ') ? Access.Read : Access.Write));
  }

  /**
   * Enqueues it, after the work on other streams that its arrays need. An array passes the address of its element
   * [0, 0, ...], whatever its strides and type, and must have been checked by `placeOf`. One argument may be a `CheckArgument`.
   */
  launch(place: Place, size: LaunchSize, ...args: readonly unknown[]): void {
    this.launchWith(place, size, args, noArgs);
  }

  /** As `launch`, with `fixedArgs` after `args`: numbers that never change, so the same list is not packed again. */
  launchWith(place: Place, size: LaunchSize, args: readonly unknown[], fixedArgs: readonly unknown[]): void {
    const plan = this.#planFor(place, size);
    const { packer } = this.#launcher;
    const { slots } = packer;
    const view = this.#view;
    if (args.length + fixedArgs.length !== slots.length) packer.pack([...args, ...fixedArgs]);
    if (fixedArgs !== this.#packedArgs) {
      this.#packedArgs = undefined;
      for (let index = 0; index < fixedArgs.length; index++) packer.packOne(args.length + index, fixedArgs[index]);
      this.#packedArgs = fixedArgs;
    }
    let report: Report | undefined;
    let hasFlow = place.capture !== undefined;
    for (let index = 0; index < args.length; index++) {
      const value = args[index];
      if (typeof value !== 'object') {
        packer.packOne(index, value);
        continue;
      }
      if (!isNDArray(value)) {
        if (value instanceof CheckArgument) report = newReport(place, value.describe);
        packer.packOne(index, value instanceof CheckArgument ? report?.pointer : value);
        continue;
      }
      const { offset } = slots[index] as Slot;
      const allocation = value.storage?.allocation ?? shareOf(value);
      const { start, end, byteOffset } = value.form;
      allocation.beforeKernel(place, this.#accesses[index] as Access, start, end);
      if (allocation.taints) hasFlow = true;
      const pointer = allocation.pointer + byteOffset;
      view.setInt32(offset, pointer | 0, true);
      view.setInt32(offset + 4, (pointer / 2 ** 32) | 0, true);
    }
    plan.launch(packer.bytes);
    if (hasFlow || report) this.#noteFlow(place, args, report);
  }

  #noteFlow(place: Place, args: readonly unknown[], report: Report | undefined): void {
    const regions = (access: Access) =>
      args
        .filter((value, index) => this.#accesses[index] === access && isNDArray(value))
        .map((x) => regionOf(x as NDArray));
    const [reads, writes] = [regions(Access.Read), regions(Access.Write)];
    noteFlow(place, { reads: this.#overwrites ? reads : [...reads, ...writes], writes }, report);
  }

  #planFor(place: Place, size: LaunchSize): Plan {
    const plans = this.#plans;
    const { grid, block, sharedBytes = 0 } = size;
    for (let index = 0; index < plans.length; index++) {
      const plan = plans[index] as Plan;
      if (plan.timeline !== place || plan.sharedBytes !== sharedBytes) continue;
      if (isExtent(grid, plan.gridX, plan.gridY, plan.gridZ) && isExtent(block, plan.blockX, plan.blockY, plan.blockZ))
        return plan;
    }
    const plan = new Plan(this.kernel.name, size, this.#launcher.loadedIn(place.context), place);
    if (plans.unshift(plan) > maxPlans) plans.pop();
    return plan;
  }
}

function isExtent(extent: Extent, x: number, y: number, z: number): boolean {
  if (typeof extent === 'number') return extent === x && y === 1 && z === 1;
  return extent[0] === x && (extent[1] ?? 1) === y && (extent[2] ?? 1) === z;
}

/** An evicted program is only dropped, since a caller may still have it. Its module goes when nothing can reach it. */
const programs = new BoundedCache<string, Program>(1024);

/** The program with this key, which is traced at its first use on this thread. */
export function program(key: string, trace: () => TracedKernel, overwrites = false): Program {
  return programs.get(key) ?? programs.set(key, new Program(trace(), overwrites));
}

/** As `program`, for a kernel that writes every element of its outputs and reads none, which clears their taints. */
export function overwritingProgram(key: string, trace: () => TracedKernel): Program {
  return program(key, trace, true);
}
