// What work does with memory, as far as ordering it and following its errors need to know.

import type { Extent } from '@cu/base';
import type { StreamState } from './stream-state.ts';
import type { TaintList } from './taint-list.ts';

/** What work does with memory. Each is a bit, so that they make sets. */
export enum Access {
  /** A kernel of the user's is given it, and may do anything. Such launches do not wait for each other. */
  Launch = 1,
  /** An operation on arrays reads it. */
  Read = 2,
  /** An operation on arrays, an upload, a fill or a copy writes it. */
  Write = 4,
}

/** What a copy or a fill does with one of its ends. */
export type CopyAccess = Access.Read | Access.Write;

/** What an access comes after, on other streams. A write comes after everything. */
export const conflicts = {
  [Access.Launch]: [Access.Read, Access.Write],
  [Access.Read]: [Access.Launch, Access.Write],
};

/** Whether the library keeps these two accesses to the same bytes in order. */
export function areOrdered(one: Access, other: Access): boolean {
  return one === Access.Write || conflicts[one].includes(other);
}

/** An allocation, as streams see it. */
export interface TrackedMemory {
  /** The bytes that depend on device checks, if any do. */
  readonly taints: TaintList | undefined;
  setTaints(taints: TaintList | undefined): void;
  /** Orders a kernel on `stream` that is given the bytes from `start` to `end`. */
  beforeKernel(stream: StreamState, access: Access, start: number, end: number): void;
}

/** Some bytes of an allocation. A `Span` is one. */
export interface MemoryRegion extends Extent {
  readonly allocation: TrackedMemory;
}

/** Where the values of one piece of work come from, and what they replace. What is only partly written is read too. */
export interface DataFlow {
  readonly reads: readonly MemoryRegion[];
  readonly writes: readonly (MemoryRegion & { readonly sources?: Sources })[];
}

/** For one write of a kernel that makes several, the reads that it depends on, and whether it depends on the kernel's check. */
interface Sources {
  readonly reads: readonly MemoryRegion[];
  readonly isChecked: boolean;
}
