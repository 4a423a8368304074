// Puts work that a compiler may have deferred just before something else reaches the same memory. Statements that are
// drawn one by one seldom meet so.

import { batch, capture, interleave, launchGraph, onStream } from './blocks.mjs';
import { map } from './elementwise.mjs';
import { put, sort, take } from './indexing.mjs';
import {
  dispose,
  hostWrite,
  isDense,
  launch,
  read,
  share,
  takePointer,
  useBuffer,
  usePointer,
  wrap,
} from './outside.mjs';
import { reduce } from './reductions.mjs';
import { write } from './writes.mjs';

/** Reads or writes `x` with array operations, and then calls `access`. Their results are not asked for until after it. */
function around(b, x, access) {
  if (!x) return;
  const { random } = b;
  const deferred = random.oneOf([[map], [map], [reduce], [take], [write], [write], [map, write], [write, map]]);
  for (const move of deferred) b.focusedOn(x, () => move(b));
  b.focusedOn(x, () => access(b));
  if (random.chance(0.3)) b.focusedOn(x, () => random.oneOf([map, write])(b));
}

const hazardWith =
  (...accesses) =>
  (b) =>
    around(b, b.find(isDense), b.random.oneOf(accesses));

export const hostHazard = hazardWith(hostWrite, hostWrite, launch, launch, batch, read);
export const opaqueHazard = hazardWith(put, put, sort);
export const lifetimeHazard = hazardWith(dispose, dispose, share);
export const streamHazard = hazardWith(onStream, launch, hostWrite);
export const taskHazard = hazardWith(interleave);

/** The pointer is taken before the work, so that no call of the library comes between that and the driver's, or after. */
export function pointerHazard(b) {
  const early = b.random.chance(0.6) && takePointer(b);
  around(b, early ? early.value : b.find(isDense), () => usePointer(b, early || takePointer(b)));
}

export function bufferHazard(b) {
  const x = wrap(b);
  const buffer = b.buffers.find(({ memory }) => memory === x?.memory);
  around(b, x, () => useBuffer(b, buffer));
}

/** A graph that uses an array is captured before the work on it, or after, and then launched. */
export function graphHazard(b) {
  const x = b.any();
  const early = b.random.chance(0.6) && b.focusedOn(x, () => capture(b));
  around(b, x, () => launchGraph(b, early || capture(b)));
}
