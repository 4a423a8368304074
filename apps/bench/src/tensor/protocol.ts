// What passes between the runner and a server: a process that keeps its cases ready, and times one when it is asked to.

import type { CaseWorkload, Job, Report } from '../cases/protocol.ts';
import type { Contender } from '../common/figures.ts';

/** What a case computes. peers/tensor.py has each peer's way to do it. */
export type Work = 'product' | 'int8 product' | 'GELU' | 'attention' | 'causal attention';

/** How the cases are measured, which is the same for all contenders. */
export interface TensorWorkload extends Omit<CaseWorkload, 'samples'> {
  /** A batch has as many calls as fit in about this time, and a sample repeats the batch. */
  readonly batchMs: number;
  /** Whether the host makes each call of a batch. Otherwise a batch is a graph. */
  readonly eager: boolean;
  /** How many elements of each result are compared one by one. */
  readonly elements: number;
}

/** A server's last argument, as JSON. */
export interface TensorJob extends TensorWorkload {
  /** The device's, as in 90, so that Triton's kernels can be compiled without a context. */
  readonly architecture: number;
  readonly cases: readonly (Job['cases'][number] & {
    readonly work: Work;
    readonly contenders: readonly Contender[];
  })[];
}

/** What a server can be asked to do with a contender's case. */
export type Action =
  /** Make the inputs and call it once, which compiles and loads its kernels. */
  | { readonly action: 'prepare' }
  /** Run one batch to warm up, and report the `time` of a call in `batches` more. */
  | { readonly action: 'time'; readonly calls: number; readonly batches: number }
  /** Overwrite a batch's last result, run the batch again, and report that result's `checksums` and `elements`. */
  | { readonly action: 'check'; readonly calls: number };

/** A line of a server's input. */
export type Request = Action & { readonly name: string; readonly who: Contender };

/** A server prints one when it has started, with only its own name, and then one for each request. */
export interface Reply extends Report {
  /** Something for the table to say of the case. */
  readonly note?: string;
  /** Whether the error has broken the context, so that a new process has to take over. */
  readonly isFatal?: boolean;
}
