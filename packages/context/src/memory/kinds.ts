// The kinds of memory that streams work on.

import type { Backend } from '@cu/driver';
import { viewAt } from '@cu/driver/internal';
import { type Destroyable, defineKind, type Kind, type KindDescription } from '../ownership/kind.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import { forgetPinned } from './pinned-registry.ts';

/** Defines a kind that an `Allocation` can stand for. It has a size, and what a `HazardTracker` needs. */
export function defineMemoryKind<Field extends string = never>(
  description: KindDescription<Field>,
): Kind<Field | 'byteLength', 'handOvers' | 'fence'> {
  const fields = ['byteLength', ...(description.fields ?? [])] as const;
  return defineKind({ ...description, fields, cells: ['handOvers', 'fence'] });
}

/** Whether `defineMemoryKind` defined its kind. */
export function isMemory({ kind }: LedgerEntry): boolean {
  return kind.cells.includes('fence');
}

function freeMemory(cu: Backend, { handle }: Destroyable): void {
  if (handle !== 0) cu.cuMemFree(handle);
}

/** From the context's pool, which outlives the context. */
export const poolMemoryKind = defineMemoryKind({
  name: 'pool memory',
  memory: 'device',
  destroy: freeMemory,
  afterContextLoss: freeMemory,
});

/** From `cuMemAlloc`. */
export const plainMemoryKind = defineMemoryKind({ name: 'plain memory', memory: 'device', destroy: freeMemory });

/** Memory that is not ours to free. `parent` is the `identity` of an entry that it is part of and holds, or 0. */
export const wrappedMemoryKind = defineMemoryKind({ name: 'wrapped memory', fields: ['parent'] });

/** Another process's. */
export const ipcMemoryKind = defineMemoryKind({ name: 'IPC memory', destroy: 'cuIpcCloseMemHandle' });

const registeredMemory = {
  isDestroyedWhenIdle: true,
  afterContextLoss: (_cu: Backend, { handle }: Destroyable) => forgetPinned(handle),
  destroy(cu: Backend, { handle }: Destroyable) {
    try {
      cu.cuMemHostUnregister(viewAt(handle));
    } finally {
      forgetPinned(handle);
    }
  },
};

/** Pinned host memory of the program's. */
export const pinnedMemoryKind = defineMemoryKind({ name: 'pinned memory', memory: 'pinned', ...registeredMemory });

/** Pinned host memory of the library's. */
export const stagingMemoryKind = defineMemoryKind({ name: 'staging memory', memory: 'staging', ...registeredMemory });

/** A kind that needs no fields but its size. */
export type MemoryKind = typeof poolMemoryKind;
