// A call that cannot be answered at once is a generator. It yields what it needs, and whoever hosts the machine sees
// to that, and may answer other calls meanwhile.

/** A wait under way. */
export interface Wait {
  readonly kind: 'wait';
  /** Whether its last slice found nothing to do until some thread makes another call. */
  readonly isIdle?: boolean;
  /** Runs one slice of what it waits for, and says whether it is over. `holdsThread` is false for an async call. */
  advance(holdsThread: boolean): boolean;
}

/** The host memory of a call. The machine knows where it is, and must ask for its bytes. */
export interface HostArray {
  readonly address: number;
  /** The memory itself, given only when shared memory is registered. */
  readonly shared?: Uint8Array;
}

/** Asks for `bytes` to be filled from the call's host array (`upload`), or copied there (`download`). */
export interface Transfer {
  readonly kind: 'upload' | 'download';
  readonly bytes: Uint8Array;
  /** Where in the host array they start, if not at 0. */
  readonly hostOffset?: number;
}

/** A call that ends with a `Result`, or throws a `Refusal`. */
export type Steps<Result> = Generator<Wait | Transfer, Result, void>;
