// The library's own kernels. They skip what `kernel.launch` checks for users, and know what they read and write.

import { BoundedCache } from '@cu/base';
import { Access, newReport, profiling, type StreamState, shareOf } from '@cu/context/internal';
import type { TracedKernel } from '@cu/kernel';
import { type KernelSpec, libraryKernels } from '@cu/kernel/internal';
import { type Launcher, launcherOf, type Slot } from '@cu/module/internal';
import type { LaunchSize } from '../codegen/addressing.ts';
import { CheckArgument } from '../codegen/device-check.ts';
import { isNDArray, type NDArray } from '../core/ndarray.ts';
import { regionOf } from '../core/overlap.ts';
import { isTaping, runStep, type Step, taping } from '../core/taping.ts';
import { explaining } from './explain.ts';

type Report = ReturnType<typeof newReport>;
type LaunchPlan = ReturnType<Launcher['plans']['get']>;

const noArgs: readonly unknown[] = [];
const noArrays: readonly NDArray[] = [];

/** Stands for an array among the arguments that a tape keeps. */
const arrayMark = Symbol('array');

function withoutArray(value: unknown): unknown {
  if (isNDArray(value)) return arrayMark;
  // Bytes may have an address in them, or change later.
  if (Object(value) === value && !(value instanceof CheckArgument)) taping.recorder?.spoil();
  return value;
}

/** A kernel of an operation on arrays. */
export class Program {
  readonly name: string;
  readonly #launcher: Launcher;
  readonly #view: DataView;
  /** What it does with each parameter that is given an array. */
  readonly #accesses: readonly Access[];
  readonly #overwrites: boolean;
  /** The `fixedArgs` of the last launch, which are still in the packer's bytes. */
  #packedArgs: readonly unknown[] | undefined;

  constructor(kernel: TracedKernel, overwrites: boolean, name = kernel.name) {
    this.name = name;
    this.#overwrites = overwrites;
    this.#launcher = launcherOf(kernel) as Launcher;
    this.#view = new DataView(this.#launcher.packer.bytes.buffer);
    this.#accesses = kernel.params.map((type: string) => (type.startsWith('const ') ? Access.Read : Access.Write));
  }

  get paramBytes(): number {
    return this.#launcher.packer.bytes.length;
  }

  /**
   * Enqueues it, after the work on other streams that its arrays need. An array passes the address of its element
   * [0, 0, ...], whatever its strides and type, and must have been checked by `chooseStream`. One argument may be a `CheckArgument`.
   * A function stands for what it returns, and is called once no other launch can come before this one.
   */
  launch(stream: StreamState, size: LaunchSize, ...args: readonly unknown[]): void {
    if (isTaping()) runStep(stream, args.filter(isNDArray), this.#stepWith(size, args.map(withoutArray)));
    else this.launchReading(stream, size, noArrays, args);
  }

  #stepWith(size: LaunchSize, others: readonly unknown[]): Step {
    return (stream, arrays) => {
      let count = 0;
      const args = others.map((value) => (value === arrayMark ? arrays[count++] : value));
      this.launchReading(stream, size, noArrays, args);
    };
  }

  /** As `launch`, for a kernel that also reads `others`, whose addresses are inside an argument. */
  launchReading(stream: StreamState, size: LaunchSize, others: readonly NDArray[], args: readonly unknown[]): void {
    const read = [...others];
    const written: NDArray[] = [];
    let hasFlow = stream.isCapturing;
    for (const x of others) if (order(stream, x, Access.Read)) hasFlow = true;
    // Ordering can set off other launches of the same program, so it comes before any argument is packed.
    for (let index = 0; index < args.length; index++) {
      const value = args[index];
      if (typeof value !== 'object' || !isNDArray(value)) continue;
      const access = this.#accesses[index] as Access;
      (access === Access.Read ? read : written).push(value);
      if (order(stream, value, access)) hasFlow = true;
    }
    const plan = this.prepare(stream, size, noArgs);
    if (args.length !== this.#accesses.length) this.#launcher.packer.pack(args);
    let report: Report | undefined;
    for (let index = 0; index < args.length; index++) {
      const value = args[index];
      if (typeof value !== 'object') this.setArgument(index, typeof value === 'function' ? value() : value);
      else if (isNDArray(value)) this.setPointer(index, value.address);
      else if (value instanceof CheckArgument) {
        report = newReport(stream, value.describe);
        this.setPointer(index, report.pointer);
      } else this.setArgument(index, value);
    }
    this.enqueue(plan, profiling.profiler && bytesIn(read) + bytesIn(written));
    if (hasFlow || report) {
      const writes = written.map(regionOf);
      const reads = read.map(regionOf);
      stream.noteFlow({ reads: this.#overwrites ? reads : reads.concat(writes), writes }, report);
    }
    if (explaining.count > 0) explaining.note(this.name, bytesIn(read), bytesIn(written));
  }

  /** Begins a launch whose last arguments are `fixedArgs`. Those never change, so the same list is not packed again. */
  prepare(stream: StreamState, size: LaunchSize, fixedArgs: readonly unknown[]): LaunchPlan {
    const plan = this.#launcher.plans.get(stream, size);
    if (fixedArgs !== this.#packedArgs) {
      const first = this.#accesses.length - fixedArgs.length;
      this.#packedArgs = undefined;
      for (let index = 0; index < fixedArgs.length; index++) this.setArgument(first + index, fixedArgs[index]);
      this.#packedArgs = fixedArgs;
    }
    return plan;
  }

  setPointer(index: number, pointer: number): void {
    const { offset } = this.#launcher.packer.slots[index] as Slot;
    this.#view.setInt32(offset, pointer | 0, true);
    this.#view.setInt32(offset + 4, Math.floor(pointer / 2 ** 32) | 0, true);
  }

  setArgument(index: number, value: unknown): void {
    this.#launcher.packer.packOne(index, value);
  }

  /** Ends what `prepare` began, once every other argument has been set. `byteCount` is its traffic, for a profile. */
  enqueue(plan: LaunchPlan, byteCount: number | undefined): void {
    plan.launch(this.#launcher.packer.bytes, byteCount);
  }
}

/** Orders a kernel's access to `x`, and returns whether `x` may have a bad value's error. */
function order(stream: StreamState, x: NDArray, access: Access): boolean {
  const allocation = x.storage?.allocation ?? shareOf(x);
  allocation.beforeKernel(stream, access, x.form.start, x.form.end);
  return Boolean(allocation.taints);
}

function bytesIn(arrays: readonly NDArray[]): number {
  return arrays.reduce((sum, { form }) => sum + Math.min(form.byteLength, form.end - form.start), 0);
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

/** As `overwritingProgram` for each key. Those that are new become one module, and so are compiled side by side. */
export function overwritingPrograms(specs: ReadonlyMap<string, KernelSpec>): Map<string, Program> {
  const found = new Map(Array.from(specs.keys(), (key) => [key, programs.get(key) as Program]));
  const missing = [...specs].filter(([key]) => !found.get(key));
  const kernels = missing.length > 0 ? libraryKernels(missing.map(([, spec]) => spec)) : [];
  for (const [at, [key, [name]]] of missing.entries())
    found.set(key, programs.set(key, new Program(kernels[at] as TracedKernel, true, name)));
  return found;
}
