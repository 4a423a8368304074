// A higher package may record operations and enqueue them later. This is how it learns that it must.

import { singleton } from '@cu/base';
import type { Access } from './access.ts';

/** What records operations on this thread. */
export interface Recorder {
  /** Enqueues those that must come before an access to some bytes of the allocation whose `deferred` is given. */
  beforeAccess(deferred: object, access: Access, start: number, end: number): void;
  /** Enqueues those that a wait, or an event, has to cover. */
  beforeWait(): void;
  /** Enqueues those that are all that keeps some memory from being freed. */
  beforeAllocation(): void;
}

/** Has no recorder until something may have been recorded. */
export const deferredWork = singleton('deferredWork', () => ({ recorder: undefined as Recorder | undefined }));
