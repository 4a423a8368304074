// What the main thread and the Workers tell each other.

import { NDArray } from '@cu/array';
import { Context, CudaEvent, DeviceBuffer, PinnedBuffer, Stream, type Token } from '@cu/context';
import { Module } from '@cu/module';
import type { Pattern } from './pattern.ts';

/** What goes wrong on purpose in a round. */
export interface Hazards {
  /** Workers are terminated. */
  readonly terminations?: true;
  /** Contexts are destroyed while others use them. */
  readonly destructions?: true;
  /** Driver calls fail, and memory runs out. */
  readonly failures?: true;
}

/** The things that can go to another thread, by kind. */
export interface Portable {
  context: Context;
  module: Module;
  stream: Stream;
  event: CudaEvent;
  buffer: DeviceBuffer<'uint32'>;
  pinned: PinnedBuffer<'uint32'>;
  array: NDArray<'uint32'>;
}

const classes: Record<keyof Portable, { adopt(token: never): unknown }> = {
  context: Context,
  module: Module,
  stream: Stream,
  event: CudaEvent,
  buffer: DeviceBuffer,
  pinned: PinnedBuffer,
  array: NDArray,
};

/** The keys of `Portable`. */
export const portableKinds = Object.keys(classes) as (keyof Portable)[];

/** A thing on its way to another thread. */
export interface Parcel {
  readonly kind: keyof Portable;
  readonly token: unknown;
  readonly isTransfer: boolean;
  readonly pattern: Pattern | undefined;
  readonly isFrozen: boolean;
}

/** Adopts what is in a parcel. */
export function unpack({ kind, token }: Parcel): Portable[keyof Portable] {
  return classes[kind].adopt(token as never) as Portable[keyof Portable];
}

/** The ways in which a Worker ends by itself. */
export const departures = ['tidied up', 'just ended', 'called exit', 'threw'] as const;

/** The message of the error that a Worker throws in order to end. */
export const partingWords = 'This Worker ends by an uncaught error.';

/** What the manual allows a call to throw, as the report counts it. */
export const excuses = ['context ended', 'token gone', 'failure injected'] as const;

/** A Worker's `workerData`. */
export interface Orders {
  readonly seed: number;
  readonly hazards: Hazards;
  readonly moveCount: number;
  /** The most elements that a kernel is given. */
  readonly maxLength: number;
  readonly seat: SharedArrayBuffer;
  readonly tally: { readonly names: readonly string[]; readonly counts: Int32Array };
  /** How many more contexts the round's Workers may create. */
  readonly contextsLeft: Int32Array;
}

/** A message from a Worker. */
export type FromWorker =
  /** For some other thread. */
  | { readonly parcel: Parcel }
  /** A context that it has made or come by, which the main thread must see to the end of. */
  | { readonly context: Token<Context> }
  /** Asks for no more parcels, since a transfer that nobody adopts is never freed. */
  | 'leaving';

/** A message to a Worker. After `farewell` there are none. */
export type ToWorker = Parcel | 'hurry' | 'farewell';
