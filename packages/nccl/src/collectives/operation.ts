// One rank's part in a collective, a send or a receive, from the user's call until it is enqueued.

import { type DType, keep, type NDArray, wrap } from '@cu/array';
import { applyFormula, checkArray, chooseStream, conversion, regionOf, Temporaries, viewOf } from '@cu/array/internal';
import { cleanUp, cudaError, invalid, tokenType } from '@cu/base';
import type { DType as BufferDType, DeviceBuffer, ManagedBuffer, PinnedBuffer, StreamOptions } from '@cu/context';
import { type Allocation, holdKey, isHolder, type StreamState } from '@cu/context/internal';
import type { DevicePointer, StreamHandle } from '@cu/driver';
import type { Rank } from '../rank/rank.ts';

/** What a collective works on. */
export type Data = NDArray<DType> | DeviceBuffer<BufferDType> | ManagedBuffer<BufferDType> | PinnedBuffer<BufferDType>;

/** What an operation is to do. */
export interface Task {
  /** What this rank gives, and what it gets. */
  readonly source?: NDArray | undefined;
  readonly target?: NDArray | undefined;
  /** How many bytes into the target the source is, when NCCL works in place. */
  readonly inPlaceOffset?: number;
  /** What it does, in words that are equal for the calls that belong together. */
  readonly signature: string;
  /** For a send or a receive, who gives and who gets. */
  readonly route?: readonly [from: number, to: number];
  enqueue(from: DevicePointer, to: DevicePointer, stream: StreamHandle | null): void;
}

const bufferTypes = ['DeviceBuffer', 'ManagedBuffer', 'PinnedBuffer'];

/** Whether `value` is a buffer, as against an array. */
export function isBuffer(value: unknown): value is Exclude<Data, NDArray> {
  return bufferTypes.some((type) => isHolder(value, type));
}

/** One call of a rank. It keeps its memory alive, since the program may dispose of that before the end of the group. */
export class Operation {
  readonly call: string;
  readonly rank: Rank;
  readonly stream: StreamState;
  /** The operand, as an array of the operation's own. */
  readonly x: NDArray;
  task!: Task;
  /** A result that was made for it, and that nobody gets if it fails. */
  made: Disposable | undefined;
  readonly #views: NDArray[] = [];
  readonly #shares: Allocation[] = [];
  readonly #temporaries: Temporaries;
  #from: NDArray | undefined;
  #to: NDArray | undefined;

  constructor(call: string, rank: Rank, x: Data, options: StreamOptions | undefined) {
    this.call = call;
    this.rank = rank;
    this.x = this.hold(x);
    try {
      this.stream = chooseStream(call, [this.x], options);
    } catch (error) {
      this.#release();
      throw error;
    }
    this.#temporaries = new Temporaries(this.stream);
  }

  /** Checks an argument, and gives a view of it that lasts as long as the operation. */
  hold(data: Data): NDArray {
    const { call, rank } = this;
    if (!isBuffer(data)) {
      if (!isHolder(data, 'NDArray') && !tokenType(data)) throw invalid(call, 'an NDArray or a DeviceBuffer', data);
      checkArray(call, data);
    }
    const { share } = data[holdKey];
    if (!share.context.is(rank.context)) {
      throw cudaError(
        'CU_WRONG_CONTEXT',
        `${call} cannot use memory of ${share.context.describe()}: rank ${rank.rank} is in ${rank.context.describe()}.`,
        "Make each rank's data in its own context, or copy it there with x.copyTo(communicator.context).",
      );
    }
    const view = keep(isBuffer(data) ? wrap(data) : viewOf(data, data.form));
    this.#views.push(view);
    this.#shares.push(share);
    share.retain();
    return view;
  }

  /** Gives NCCL contiguous memory that it may work in, and orders the stream after other work on that. */
  stage(): void {
    const { source, target, inPlaceOffset = 0 } = this.task;
    const temporaries = this.#temporaries;
    const overlapsTarget = (from: NDArray): boolean =>
      target?.isContiguous === true &&
      addressOf(from) !== addressOf(target) + inPlaceOffset &&
      rangesMeet(from, target);
    const from = source && (source.isContiguous && !overlapsTarget(source) ? source : temporaries.copy(source));
    const to = target && (target.isContiguous ? target : temporaries.empty(target.shape, target.dtype));
    this.stream.declareAccess({ reads: from ? [regionOf(from)] : [], writes: to ? [regionOf(to)] : [] });
    this.#from = from;
    this.#to = to;
  }

  /** Calls NCCL, which ignores the side that this rank has no part in. */
  enqueue(): void {
    const [from, to] = [this.#from ?? this.#to, this.#to ?? this.#from] as [NDArray, NDArray];
    this.task.enqueue(addressOf(from), addressOf(to), this.stream.handle);
  }

  /** Moves the result into a target that is strided. */
  deliver(): void {
    const { target } = this.task;
    const to = this.#to as NDArray;
    if (!target || to === target) return;
    applyFormula(this.call, this.stream, conversion([to.dtype], [to.dtype]), [target], [to]);
  }

  /** Lets go of its memory. */
  end({ failed }: { failed: boolean }): void {
    cleanUp([
      () => this.#temporaries[Symbol.dispose](),
      () => this.#release(),
      () => failed && this.made?.[Symbol.dispose](),
    ]);
  }

  #release(): void {
    cleanUp([
      ...this.#shares.map((share) => () => share.release()),
      ...this.#views.map((view) => () => view.dispose()),
    ]);
  }
}

/** Unlike `x.pointer`, it is good for a buffer that has been disposed since the call. */
export function addressOf(x: NDArray): DevicePointer {
  return x[holdKey].share.pointer + x.form.byteOffset;
}

function rangesMeet(a: NDArray, b: NDArray): boolean {
  return Math.max(addressOf(a), addressOf(b)) < Math.min(addressOf(a) + a.byteLength, addressOf(b) + b.byteLength);
}
