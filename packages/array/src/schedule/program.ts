// The library's own kernels. They skip what `kernel.launch` checks for users, and know what they read and write.

import { BoundedCache } from '@cu/base';
import { Access, newReport, type StreamState, shareOf } from '@cu/context/internal';
import type { TracedKernel } from '@cu/kernel';
import { type Launcher, launcherOf, type Slot } from '@cu/module/internal';
import type { LaunchSize } from '../codegen/addressing.ts';
import { CheckArgument } from '../codegen/device-check.ts';
import { isNDArray, type NDArray } from '../core/ndarray.ts';
import { regionOf } from '../core/overlap.ts';

type Report = ReturnType<typeof newReport>;

const noArgs: readonly unknown[] = [];

/** A kernel of an operation on arrays. */
export class Program {
  readonly #launcher: Launcher;
  readonly #view: DataView;
  /** What it does with each parameter that is given an array. */
  readonly #accesses: readonly Access[];
  readonly #overwrites: boolean;
  /** The `fixedArgs` of the last launch, which are still in the packer's bytes. */
  #packedArgs: readonly unknown[] | undefined;

  constructor(kernel: TracedKernel, overwrites: boolean) {
    this.#overwrites = overwrites;

    this.#launcher = launcherOf(kernel) as Launcher;
    this.#view = new DataView(this.#launcher.packer.bytes.buffer);
    this.#accesses = kernel.params.map((type: string) => (type.startsWith('const ') ? Access.Read : Access.Write));
  }

  /**
   * Enqueues it, after the work on other streams that its arrays need. An array passes the address of its element
   * [0, 0, ...], whatever its strides and type, and must have been checked by `chooseStream`. One argument may be a `CheckArgument`.
   */
  launch(stream: StreamState, size: LaunchSize, ...args: readonly unknown[]): void {
    this.launchWith(stream, size, args, noArgs);
  }

  /** As `launch`, with `fixedArgs` after `args`: numbers that never change, so the same list is not packed again. */
  launchWith(stream: StreamState, size: LaunchSize, args: readonly unknown[], fixedArgs: readonly unknown[]): void {
    const plan = this.#launcher.plans.get(stream, size);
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
    let hasFlow = stream.isCapturing;
    for (let index = 0; index < args.length; index++) {
      const value = args[index];
      if (typeof value !== 'object') {
        packer.packOne(index, value);
        continue;
      }
      if (!isNDArray(value)) {
        if (value instanceof CheckArgument) report = newReport(stream, value.describe);
        packer.packOne(index, value instanceof CheckArgument ? report?.pointer : value);
        continue;
      }
      const { offset } = slots[index] as Slot;
      const allocation = value.storage?.allocation ?? shareOf(value);
      const { start, end, byteOffset } = value.form;
      allocation.beforeKernel(stream, this.#accesses[index] as Access, start, end);
      if (allocation.taints) hasFlow = true;
      const pointer = allocation.pointer + byteOffset;
      view.setInt32(offset, pointer | 0, true);
      view.setInt32(offset + 4, (pointer / 2 ** 32) | 0, true);
    }
    plan.launch(packer.bytes);
    if (hasFlow || report) this.#noteFlow(stream, args, report);
  }

  #noteFlow(stream: StreamState, args: readonly unknown[], report: Report | undefined): void {
    const regions = (access: Access) =>
      args
        .filter((value, index) => this.#accesses[index] === access && isNDArray(value))
        .map((x) => regionOf(x as NDArray));
    const [reads, writes] = [regions(Access.Read), regions(Access.Write)];
    stream.noteFlow({ reads: this.#overwrites ? reads : [...reads, ...writes], writes }, report);
  }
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
