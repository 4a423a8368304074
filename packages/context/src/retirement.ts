// Unregistering host memory and unloading a module wait for every running kernel, and hold up all threads' launches
// meanwhile. So such things are retired instead: they stay in the ledger until some thread finds the context idle.
// Arrays, textures and surfaces are retired too, since the driver cannot destroy them in a stream's order.

import { cleanUp } from '@cu/base';
import { isIdle, synchronizeAll } from './all-streams.ts';
import type { ContextState } from './context-state.ts';
import { awaitDraining, isAnyDraining } from './draining.ts';
import { releaseInDriver } from './releases.ts';
import type { Row, RowKind } from './row.ts';

// Past these, a context that is never idle is waited for, so that what is retired stays bounded.
const maxRetiredBytes = 256 << 20;
const maxRetiredCount = 256;

const retiredKinds: Partial<Record<RowKind, RowKind>> = {
  module: 'retiredModule',
  array: 'retiredArray',
  texture: 'retiredTexture',
  surface: 'retiredSurface',
  managedMemory: 'retiredManagedMemory',
};

/** Stops holding a module or host memory, and retires it if no holder is left. Call it within the context. */
export function releaseOrRetire(context: ContextState, row: Row): void {
  context.fixtures.delete(row);
  if (!row.release()) return;
  row.recycle();
  retire(context, row);
}

/** Retires something whose last holder has gone. Call it within the context. */
export function retire(context: ContextState, row: Row): void {
  context.own(retiredKinds[row.kind] ?? 'retiredHostMemory', row.handle, { size: row.size });
  tidy(context);
}

/** Gives what is retired back to the driver, if the context is idle. */
export function tidy(context: ContextState): void {
  cleanUp([() => context.within(() => releaseRetired(context, false))]);
}

/** As `tidy`, before more is made that may be retired: it waits for the context if too much has piled up. */
export function tidyBeforeGrowth(context: ContextState): void {
  context.within(() => releaseRetired(context, true));
}

/** Waits for the context, if that lets the device have the memory of retired arrays back. */
export function releaseRetiredArrays(context: ContextState): void {
  if (context.rows('retiredArray').length === 0) return;
  synchronizeAll(context);
  tidy(context);
}

function releaseRetired(context: ContextState, mayWait: boolean): void {
  const retired = context.rows('retiredHostMemory', ...Object.values(retiredKinds));
  context.hasRetired = retired.length > 0;
  if (retired.length === 0) return;

  const bytes = retired.reduce((sum, { size }) => sum + size, 0);
  if (mayWait && (bytes > maxRetiredBytes || retired.length > maxRetiredCount)) {
    synchronizeAll(context);
    awaitDraining(context);
  } else if (!isIdle(context) || isAnyDraining(context)) {
    return;
  }

  context.hasRetired = false;
  for (const row of retired) {
    if (!row.seize()) continue;
    row.recycle();
    releaseInDriver(context.cu, row);
  }
}
