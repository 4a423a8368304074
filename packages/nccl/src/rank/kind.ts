import { Abortable } from '@cu/context/internal';
import { ncclReleases } from '@cu/driver/internal';

/** How long collectives get to finish as a context or a thread ends, since the ranks that they wait for may never come. */
export const collectivesGraceMs = 2000;

/** A communicator, as the ledger knows it. */
export const communicatorKind = Abortable.defineKind('communicator', {
  call: ncclReleases.ncclCommAbort,
  graceMs: collectivesGraceMs,
  code: 'CU_NCCL_ABORTED',
  work: 'A collective',
  remedy: 'Waits in that context fail until the communicator has been disposed.',
});
