// One kernel of a plan, with all its arguments but the addresses and the scalars.

import { cudaError, type Extent } from '@cu/base';
import { Access, type MemoryRegion, newReport, type StreamState } from '@cu/context/internal';
import type { LaunchSize } from '../codegen/addressing.ts';
import type { CheckArgument } from '../codegen/device-check.ts';
import { Analysis, bytesOf, countOf } from '../codegen/ir/analysis.ts';
import { type KernelBody, type MemoryAccess, ofKind, reachableFrom } from '../codegen/ir/expr.ts';
import { mapKernel } from '../codegen/map/kernel.ts';
import { reduceKernel } from '../codegen/reduce/kernel.ts';
import { Form } from '../core/layout.ts';
import { extentOfForm } from '../core/overlap.ts';
import type { Storage, Stored } from '../core/storage.ts';
import { footprintOf } from '../graph/graph.ts';
import { explaining } from './explain.ts';
import { overwritingProgram, type Program } from './program.ts';

/** The bytes of one value that a kernel reads or writes, counted from the value's base. */
interface Range {
  readonly value: number;
  readonly access: Access;
  start: number;
  end: number;
}

/** The most that a kernel's parameters may take on every device and driver. */
const maxParamBytes = 4096;

export class Launch {
  /** The values that it writes, and then those that it reads. */
  readonly ranges: readonly Range[];
  readonly #analysis: Analysis;
  readonly #program: Program;
  readonly #size: LaunchSize;
  readonly #pointers: readonly { readonly value: number; readonly byteOffset: number }[];
  readonly #check: CheckArgument | undefined;
  readonly #scalarSlots: readonly number[];
  readonly #fixedArgs: readonly unknown[];

  constructor(body: KernelBody) {
    const analysis = new Analysis(body);
    const { signature, size, trace } = body.reduced.length > 0 ? reduceKernel(analysis) : mapKernel(analysis);
    this.#analysis = analysis;
    this.#program = overwritingProgram(signature.key, trace);
    this.#size = size;
    this.#check = signature.check;
    this.#scalarSlots = signature.scalarSlots;
    this.#fixedArgs = signature.fixedArgs;
    this.#pointers = analysis.accesses.map((access) => ({
      value: access.buffer.value,
      byteOffset: access.index.offset * bytesOf(access),
    }));
    this.ranges = [...rangesOf(body.stores, Access.Write), ...rangesOf(ofKind(analysis.exprs, 'load'), Access.Read)];
    if (this.#program.paramBytes > maxParamBytes) throw tooManyOperands(signature.name, this.#pointers.length);
  }

  /** Enqueues it, after the work on other streams that its memory needs. `values` are the graph's, by their numbers. */
  run(stream: StreamState, values: readonly Stored[], scalars: readonly unknown[]): void {
    const { ranges } = this;
    let hasFlow = stream.isCapturing;
    // Ordering can set off other launches of the same program, so it comes before any argument is packed.
    for (let index = 0; index < ranges.length; index++) {
      const { value, access, start, end } = ranges[index] as Range;
      const { storage, form } = values[value] as Stored;
      const { allocation } = storage;
      allocation.beforeKernel(stream, access, form.byteOffset + start, form.byteOffset + end);
      if (allocation.taints) hasFlow = true;
    }
    const program = this.#program;
    const plan = program.prepare(stream, this.#size, this.#fixedArgs);
    let slot = 0;
    for (const { value, byteOffset } of this.#pointers) {
      const { storage, form } = values[value] as Stored;
      program.setPointer(slot++, storage.allocation.pointer + form.byteOffset + byteOffset);
    }
    const report = this.#check && newReport(stream, this.#check.describe);
    if (report) program.setPointer(slot++, report.pointer);
    for (const at of this.#scalarSlots) program.setArgument(slot++, scalars[at]);
    program.enqueue(plan);
    if (hasFlow || report) stream.noteFlow(this.#flowOf(values), report);
    if (explaining.count > 0) explaining.note(program.name, ...this.#traffic(values));
  }

  /** A bad index spoils only the results that are computed from it, so each store has its own sources. */
  #flowOf(values: readonly Stored[]): Parameters<StreamState['noteFlow']>[0] {
    const regionsOf = (access: MemoryAccess): MemoryRegion[] => {
      const { storage, form } = values[access.buffer.value] as Stored;
      return extentsOf(access).map(({ start, end, steps }) => ({
        allocation: storage.allocation,
        start: form.byteOffset + start,
        end: form.byteOffset + end,
        steps,
      }));
    };
    const { exprs, body } = this.#analysis;
    const writes = body.stores.flatMap((store) => {
      const own = body.stores.length > 1 ? reachableFrom([store.value]) : exprs;
      const sources = { reads: ofKind(own, 'load').flatMap(regionsOf), isChecked: ofKind(own, 'validity').length > 0 };
      return regionsOf(store).map((region) => ({ ...region, sources }));
    });
    return { reads: [...new Set(writes.map(({ sources }) => sources))].flatMap(({ reads }) => reads), writes };
  }

  /** The bytes that it reads and that it writes. Memory that it reaches through several views counts once. */
  #traffic(values: readonly Stored[]): [read: number, written: number] {
    const { exprs, body } = this.#analysis;
    const positions = countOf([...body.kept, ...body.reduced]);
    const bytesIn = (accesses: readonly MemoryAccess[]): number => {
      const hulls = new Map<Storage, { start: number; end: number; most: number }>();
      for (const access of accesses) {
        const { storage, form } = values[access.buffer.value] as Stored;
        const hull = hulls.get(storage) ?? { start: Number.POSITIVE_INFINITY, end: 0, most: 0 };
        for (const { start, end } of extentsOf(access)) {
          hull.start = Math.min(hull.start, form.byteOffset + start);
          hull.end = Math.max(hull.end, form.byteOffset + end);
        }
        hull.most += Math.min(positions, Math.max(...access.views.map(footprintOf))) * bytesOf(access);
        hulls.set(storage, hull);
      }
      return [...hulls.values()].reduce((sum, { start, end, most }) => sum + Math.min(end - start, most), 0);
    };
    return [bytesIn(ofKind(exprs, 'load')), bytesIn(body.stores)];
  }
}

const extents = new WeakMap<MemoryAccess, Extent[]>();

function extentsOf(access: MemoryAccess): Extent[] {
  const known = extents.get(access) ?? access.views.map((view) => extentOfForm(new Form(view, access.buffer.dtype)));
  extents.set(access, known);
  return known;
}

function rangesOf(accesses: readonly MemoryAccess[], access: Access): Range[] {
  const ranges = new Map<number, Range>();
  for (const { buffer, views } of accesses) {
    for (const view of views) {
      const { start, end } = new Form(view, buffer.dtype);
      const range = ranges.get(buffer.value) ?? { value: buffer.value, access, start, end };
      ranges.set(buffer.value, { ...range, start: Math.min(range.start, start), end: Math.max(range.end, end) });
    }
  }
  return [...ranges.values()];
}

function tooManyOperands(name: string, count: number): Error {
  return cudaError(
    'CU_INVALID_ARGUMENT',
    `The kernel ${name} needs ${count} arrays at once, whose addresses and strides take more than ${maxParamBytes} bytes.`,
    'Split the operation in several, or stack its operands in one array.',
  );
}
