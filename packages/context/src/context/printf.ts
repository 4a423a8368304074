// What a kernel prints waits in a buffer of the driver's. A blocking wait empties that buffer; the queries behind an `await`
// do not, and nor does the end of the process.

import { blockUntil, CudaError, hasCode, warnAndFail } from '@cu/base';
import { EventFlag, type EventHandle } from '@cu/driver';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import { isIdle } from './all-streams.ts';
import { type ContextState, knownContexts } from './context-state.ts';
import { eventKind } from './kinds.ts';
import { contextPart } from './parts.ts';

/** Holds an event that is never recorded. Waiting for it empties the buffer, and waits for no work. */
const flusherOf = contextPart('printf', () => ({ event: undefined as LedgerEntry | undefined }));

function mayHavePrinted(context: ContextState): boolean {
  return context.ledger.usesPrintf && context.isLive;
}

/** Prints what the context's finished kernels have printed. It waits for nothing. */
export function flushPrintf(context: ContextState): void {
  if (!mayHavePrinted(context)) return;
  const flusher = flusherOf(context);
  context.within((cu) => {
    if (!flusher.event?.isLive) {
      flusher.event = context.ownInternal(eventKind, cu.cuEventCreate(EventFlag.DISABLE_TIMING));
    }
    cu.cuEventSynchronize(flusher.event.handle as EventHandle);
  });
}

/** As the process ends, gives kernels that may print `limitMs` to finish, and prints what they have. */
export function flushPrintfAtExit(limitMs: number): void {
  for (const context of knownContexts) {
    try {
      if (!mayHavePrinted(context)) continue;
      blockUntil(() => isIdle(context), limitMs);
      flushPrintf(context);
    } catch (error) {
      // A fault that the program has already been given is the cause of later errors.
      if ((error instanceof CudaError && error.cause) || hasCode(error, 'CU_DISPOSED', 'CU_SIM_ENDED')) continue;
      warnAndFail('CU_UNAWAITED_FAILURE', 'Work that the program never waited for has failed.', error);
    }
  }
}
