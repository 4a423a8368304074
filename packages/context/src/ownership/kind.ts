// A kind of resource is one descriptor, which the package that makes such resources defines. It says what an entry of the
// ledger holds for that kind, and how any thread destroys one.

import { type CudaErrorCode, singleton } from '@cu/base';
import type { Backend } from '@cu/driver';
import { destroyLibraryHandle, type ReleaseSpec } from '@cu/driver/internal';
import type { LedgerEntry } from './ledger-entry.ts';

/** What destroying a resource may read of its entry. */
export type Destroyable<Field extends string = never> = Pick<LedgerEntry<Field>, 'kind' | 'handle' | 'ledger' | 'get'>;

type Destructor<Field extends string> = { bivariant(cu: Backend, entry: Destroyable<Field>): void }['bivariant'];

/** What `defineKind` is told. */
export interface KindDescription<Field extends string = never, Cell extends string = never> {
  /** No two kinds in a process have the same name. */
  readonly name: string;
  /** Up to three numbers that an entry is given when it is added. The third must fit 32 bits. */
  readonly fields?: readonly Field[];
  /** Up to two 32-bit integers that start at 0, and that any thread can change atomically. */
  readonly cells?: readonly Cell[];
  /**
   * How it is destroyed: by a function of the driver's or of a library's that takes its handle. The thread that ends a
   * context may never have imported the kind's package, so only kinds that context.ts loads can give JavaScript here.
   */
  readonly destroy?:
    | Extract<keyof Backend, `cu${string}${'Destroy' | 'Unload' | 'CloseMemHandle'}`>
    | ReleaseSpec
    | Destructor<Field>;
  /** What is still to be done for it when foreign code has destroyed its context. */
  readonly afterContextLoss?: Destructor<Field>;
  /** Whether destroying it has to wait for all work in its context. It is then put off until the context is idle. */
  readonly isDestroyedWhenIdle?: boolean;
  /** For a resource whose work can wait for ever, as a collective does for other ranks. See abortable.ts. */
  readonly abort?: AbortDescription;
  /** Whether it is a graph. An ending context destroys these first, since work that a graph holds cannot be aborted. */
  readonly holdsRecordedWork?: boolean;
  /** Whether threads go on using it while its context ends. */
  readonly isBookkeeping?: boolean;
  /** For memory, what it counts as in reports, limits and leak checks. Its `byteLength` field is its size. */
  readonly memory?: 'device' | 'array' | 'pinned' | 'managed' | 'staging';
  /** For other kinds, roughly how many bytes one keeps from the rest of the program. This paces garbage collection. */
  readonly weightBytes?: number;
}

/** How a context that is ending aborts a resource's work, and how waits report an abort. */
export interface AbortDescription {
  readonly call: ReleaseSpec;
  /** How long the work gets to finish first. */
  readonly graceMs: number;
  readonly code: CudaErrorCode;
  /** Its work, as the subject of a sentence: "A collective". */
  readonly work: string;
  readonly remedy: string;
}

/** A kind of resource. */
export interface Kind<Field extends string = string, Cell extends string = string>
  extends KindDescription<Field, Cell> {
  /** What the ledger stores. It follows from the name, so all threads agree on it. */
  readonly id: number;
  readonly fields: readonly Field[];
  readonly cells: readonly Cell[];
}

/** The kinds that this thread has defined or has read from a ledger, by their ids. */
export const knownKinds = singleton('kinds', () => new Map<number, Kind>());

/** Defines a kind of resource. */
export function defineKind<Field extends string = never, Cell extends string = never>(
  description: KindDescription<Field, Cell>,
): Kind<Field, Cell> {
  // FNV-1a, made odd so that no id is 0.
  const id = [...description.name].reduce((hash, c) => Math.imul(hash ^ c.charCodeAt(0), 0x01000193), 0x811c9dc5) | 1;
  const kind = { fields: [], cells: [], ...description, id };
  const { name } = knownKinds.get(id) ?? kind;
  if (name !== kind.name) throw new Error(`The kinds "${name}" and "${kind.name}" have the same id. Rename one.`);
  knownKinds.set(id, kind);
  return kind;
}

/** Destroys a resource at once. Its context must be current, and no work may be using it. */
export function destroyResource(cu: Backend, entry: Destroyable<string>): void {
  const { destroy } = entry.kind;
  if (typeof destroy === 'function') destroy(cu, entry);
  else if (typeof destroy === 'string') cu[destroy](entry.handle as never);
  else if (destroy) destroyLibraryHandle(cu, destroy, entry.handle);
}
