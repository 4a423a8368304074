// One thread's share of a line: a run of elements in each chunk.

import type { DType } from '@cu/base';
import { type Pointer, type Value, when } from '@cu/kernel';
import {
  constantElement,
  type Element,
  elementVariable,
  loadElement,
  loadElements,
  offsetElements,
  prefetchLine,
  setEach,
  setElement,
  storeElements,
} from '../element.ts';
import { type Scanner, type State, stateVariable } from './scanner.ts';
import type { ScanTiling } from './tiling.ts';

/** One of a scan's arrays, as a thread sees it. */
export interface LineCursor {
  readonly dtype: DType;
  /** The thread's first element. */
  readonly first: Pointer;
  /** Along the line. Unless it is uniform, it is 1 if runs are longer than that. */
  readonly stride: Value<'int64'>;
  /** Whether the stride is 0. */
  readonly isUniform: boolean;
}

/** The elements that a thread scans. */
export interface ThreadSlice {
  readonly scanner: Scanner;
  readonly tiling: ScanTiling;
  /** Where on the line it starts. */
  readonly start: Value<'int64'>;
  /** How many elements the line has from there on, or at least a tile's. It may be negative. */
  readonly left: Value<'int32'>;
  readonly inputs: readonly LineCursor[];
  readonly outputs: readonly LineCursor[];
}

/** The state of each element, by chunk. Past the end of the line it is the identity. */
export function loadRuns(slice: ThreadSlice): State[][] {
  const { scanner, tiling, start, left, inputs } = slice;
  const { run, positions, isRagged } = tiling;
  // Nothing uses a value before every load has been issued.
  const byInput = inputs.map((cursor) => (cursor.isUniform ? loadUniform(slice, cursor) : loadVarying(slice, cursor)));
  return byPlace(tiling, (chunk, index) => {
    const distance = chunk * positions * run + index;
    const elements = byInput.map((runs) => runs[chunk]?.[index] as Element);
    const state = stateVariable(scanner.identity());
    when(left.gt(isRagged ? distance : distance - index), () =>
      setEach(state, scanner.map(elements, scanner.usesIndex ? start.add(distance) : undefined)),
    );
    return state;
  });
}

/** Has the cache fetch what the thread would load if it were `distance` elements further along its line. */
export function prefetch(slice: ThreadSlice, distance: Value<'int64'>): void {
  for (const cursor of slice.inputs.filter(({ isUniform }) => !isUniform)) {
    const ahead = { ...cursor, first: offsetElements(cursor.first, cursor.dtype, cursor.stride.mul(distance)) };
    for (let chunk = 0; chunk < slice.tiling.chunks; chunk++) prefetchLine(runAt(slice, ahead, chunk));
  }
}

/** Stores the results of one run's states. */
export function storeRun(slice: ThreadSlice, chunk: number, states: readonly State[]): void {
  visitRun(slice, chunk, (first, count) => {
    const results = states.slice(first, first + count).map((state) => slice.scanner.finish(state));
    for (const [output, cursor] of slice.outputs.entries()) {
      const elements = results.map((each) => each[output] as Element);
      storeElements(runAt(slice, cursor, chunk), cursor.dtype, first, elements);
    }
  });
}

function byPlace<T>({ chunks, run }: ScanTiling, make: (chunk: number, index: number) => T): T[][] {
  return Array.from({ length: chunks }, (_, chunk) => Array.from({ length: run }, (_, index) => make(chunk, index)));
}

function loadUniform({ tiling, left }: ThreadSlice, { first, dtype }: LineCursor): Element[][] {
  const element = elementVariable(constantElement(dtype, 0));
  when(left.gt(0), () => setElement(element, loadElement(first, dtype, 0)));
  return byPlace(tiling, () => element);
}

function loadVarying(slice: ThreadSlice, cursor: LineCursor): Element[][] {
  const runs = byPlace(slice.tiling, () => elementVariable(constantElement(cursor.dtype, 0)));
  for (const [chunk, elements] of runs.entries()) {
    visitRun(slice, chunk, (first, count) => {
      const loaded = loadElements(runAt(slice, cursor, chunk), cursor.dtype, first, count);
      for (const [index, element] of loaded.entries()) setElement(elements[first + index] as Element, element);
    });
  }
  return runs;
}

function runAt(
  { tiling: { run, positions } }: ThreadSlice,
  { first, dtype, stride }: LineCursor,
  chunk: number,
): Pointer {
  return offsetElements(first, dtype, run > 1 ? chunk * positions * run : stride.mul(chunk * positions));
}

/** Has `visit` called for the elements of a run that are within the line: for all at once, if they all are. */
function visitRun({ tiling, left }: ThreadSlice, chunk: number, visit: (first: number, count: number) => void): void {
  const { run, positions, isRagged } = tiling;
  const distance = chunk * positions * run;
  const oneByOne = (): void => {
    for (let first = 0; first < run - 1; first++) when(left.gt(distance + first), () => visit(first, 1));
  };
  when(left.ge(distance + run), () => visit(0, run), isRagged ? oneByOne : undefined);
}
