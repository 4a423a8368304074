import { type CudaError, cudaError, type DType, notConstructible } from '@cu/base';
import type { Token } from '@cu/context';
import {
  Allocation,
  holdKey,
  isHolder,
  Owned,
  redeem,
  Span,
  type StreamState,
  shareOf,
  spanKey,
} from '@cu/context/internal';
import type { DevicePointer } from '@cu/driver';
import type { NDArrayMethods } from '../ndarray.ts';
import { checkOneArgument } from './arguments.ts';
import { contiguousForm, formOf } from './forms.ts';
import { Form, type Layout, type Shape, showShape } from './layout.ts';
import { currentScope, joinScope, type Scope } from './scope.ts';
import { type LazyStorage, Storage } from './storage.ts';
import { taping } from './taping.ts';

type TokenDetails<D extends DType> = [pointer: DevicePointer, layout: Layout, dtype: D];

export interface NDArray<out D extends DType = DType> extends NDArrayMethods<D> {}

/**
 * An array on a device, of any number of axes, with NumPy's meaning.
 *
 * An operation returns at once: it enqueues its work, or in a scope records it. It never consumes its arguments. Its
 * result is contiguous, and in the context of its arguments.
 *
 * An array has up to 32 axes. `shape` is a list of any length, so under `noUncheckedIndexedAccess` read it as
 * `const [rows = 0, columns = 0] = x.shape`.
 *
 * **Streams and graphs**
 *
 * | work on an array | waits, on other streams, for |
 * |---|---|
 * | An operation that reads it | Writes, and launches that were given it |
 * | An operation that writes it, a copy to or from it, its free | All work on it |
 * | A launch of your own kernel | Operations, and copies into the array. It does not wait for other launches |
 *
 * Work on views whose address ranges do not overlap is independent. Operations record no events while they stay on one
 * stream. So the first time that another stream needs a result, it waits for all the work that the first stream has by
 * then.
 */
// biome-ignore lint/suspicious/noUnsafeDeclarationMerging: ../ndarray.ts implements the interface
export class NDArray<out D extends DType = DType> extends Owned<Allocation> {
  // Only declared, since a class field would be stored twice for each array, first as undefined. subscripts.ts lists them too.
  declare readonly dtype: D;
  /** The length of each axis. */
  declare readonly shape: Shape;
  // Private, or a failed assertion would print them.
  readonly #form: Form<D>;
  /** Unset on disposal: the storage may be reused by another array, which this one must not keep from being collected. */
  #storage: Storage | undefined;
  /** In place of `#storage`, until that is asked for. */
  #lazy: LazyStorage | undefined;
  #scope: Scope | undefined;
  #span: Span | undefined;

  /** Not for users: see `array`, `zeros` and `wrap`. */
  constructor(storage: Storage | LazyStorage, form: Form<D>) {
    if (!storage?.acquire) throw notConstructible('NDArray', 'cu.array(values), cu.zeros(shape) or cu.wrap(buffer)');
    const isStored = storage.allocation !== undefined;
    super('NDArray', isStored ? storage.allocation : storage, (isStored && storage[holdKey].parent) || 'borrowed');
    this.dtype = form.dtype;
    this.shape = form.shape;
    this.#form = form;
    if (isStored) this.#storage = storage;
    else this.#lazy = storage;
    this.#scope = joinScope(this);
    storage.acquire();
  }

  /**
   * Becomes one more holder of the memory of a token from `share()` or `transfer()`, and of its context.
   *
   * The token holds the view's layout, and all the memory behind the view. Memory that has been shared is never
   * garbage-collected, so dispose of it.
   */
  static adopt<D extends DType>(token: Token<NDArray<D>>): NDArray<D>;
  static adopt<D extends DType>(token: Token<NDArray<D>>, ...extra: []): NDArray<D> {
    checkOneArgument('NDArray.adopt', token, extra);
    const { entry, context, details } = redeem<TokenDetails<D>>('NDArray', token);
    const [pointer, layout, dtype] = details;
    const storage = new Storage(new Allocation(entry, context, undefined, pointer), 'adopted');
    return new NDArray(storage, new Form(layout, dtype));
  }

  /** @internal */
  get form(): Form<D> {
    return this.#form;
  }

  /** @internal Asking for it computes an array whose operation is only recorded. */
  get storage(): Storage | undefined {
    return this.#storage ?? this.#resolve();
  }

  /** @internal What it has instead of storage, if it has not been computed. */
  get lazy(): LazyStorage | undefined {
    return this.#lazy?.computed ? undefined : this.#lazy;
  }

  /** @internal The scope that will dispose of it. */
  get scope(): Scope | undefined {
    return this.#scope;
  }

  /** @internal */
  set scope(scope: Scope | undefined) {
    this.#scope = scope;
  }

  /** For each axis, how many elements apart its neighbours are in memory. NumPy counts these in bytes. */
  get strides(): readonly number[] {
    return this.#form.strides;
  }

  /** @internal */
  get offset(): number {
    return this.#form.offset;
  }

  /** The number of axes. */
  get ndim(): number {
    return this.shape.length;
  }

  /** The number of elements. */
  get size(): number {
    return this.#form.size;
  }

  /** The bytes that a contiguous copy would take. */
  get byteLength(): number {
    return this.#form.byteLength;
  }

  /** Whether its elements follow each other in memory, in logical order. Only then can a kernel be given it. */
  get isContiguous(): boolean {
    return this.#form.isContiguous;
  }

  /** The device address of element [0, 0, ...]. It does not keep the array alive, and work done through it is not seen. */
  get pointer(): DevicePointer {
    shareOf(this).flushDeferred();
    (this.storage as Storage).isPointerTaken = true;
    return this.address;
  }

  /** @internal As `pointer`, for the library's own work, which says what it reads and writes. */
  get address(): DevicePointer {
    taping.recorder?.spoil();
    return this.storageAddress + this.#form.byteOffset;
  }

  /** @internal The address of its storage, for comparing with others. */
  get storageAddress(): DevicePointer {
    return (this.#storage?.allocation ?? shareOf(this)).pointer;
  }

  /** @internal How many bytes past a multiple of 16 its first element is, or will be once it has been computed. */
  get misalignment(): number {
    return ((this.#lazy ? 0 : this.storageAddress) + this.#form.byteOffset) & 15;
  }

  /** The range of memory that launches and copies use. A strided view is refused here, so that no fast path can miss it. */
  get [spanKey](): Span {
    taping.recorder?.spoil();
    if (this.#span) return this.#span;
    if (!this.isContiguous) throw notContiguous(this);
    this.#span = new Span(this[holdKey].ended ? shareOf(this) : this[holdKey].share, this.#form.start, this.#form.end);
    return this.#span;
  }

  /**
   * Ends this array. Its memory is freed, after the work that it was given, once its views have been disposed too.
   *
   * Each thread caches the memory of small disposed arrays, to reuse for results of the same size on the same stream.
   * In each context the cache holds up to 1/512 of the memory that the device and the context's limit allow, or 32 MiB if
   * that is more, and takes arrays of up to an eighth of that. `context.memory()` counts it as `pooledBytes`. The thread
   * empties the cache when it runs out of memory, calls `context.trim()`, or ends.
   */
  override dispose(): void {
    const { deferral } = this[holdKey];
    if (deferral) deferral.isDisposalDue = true;
    else this.#end('disposed');
  }

  override transfer(): Token<this> {
    const token = super.transfer();
    this.#end('transferred');
    return token;
  }

  /** Refuses, since the values are on the device. Without this, `x + y` would be a string and `x < 1` false. */
  override valueOf(): never {
    throw onTheDevice(
      'used as a number',
      'Use its methods, as in x.add(y) or x.lt(1), or read it with await x.item().',
    );
  }

  /** Refuses, since the values are on the device. */
  toJSON(): never {
    throw onTheDevice('written as JSON', 'Read it first, with await x.toArray().');
  }

  /**
   * Its type and shape. For its values, use `console.log`.
   *
   * `console.log(x)` and `util.inspect(x)` give the text of NumPy's `repr` under its default options: at most 8 digits
   * after the point, and lines of 75 characters. An array of over 1,000 elements shows three at each end of each axis,
   * and only those are downloaded. Printing blocks until the array's work is done.
   *
   * It never throws. Without values to show, it gives the shape and the type:
   *
   * | when | in place of the values |
   * |---|---|
   * | The array has been disposed | `<disposed>` |
   * | Inside `Graph.capture` | `<in a capture>` |
   * | The read fails, as after a kernel fault or an index out of range | The error's code and first line |
   * | It is nested too deep for `inspect`, or `depth` is 0, or over 50,000 elements would be shown | `...` |
   */
  override toString(): string {
    return `NDArray<${this.dtype}>${showShape(this.shape)}`;
  }

  /** @internal */
  protected override tokenDetails(): TokenDetails<D> {
    const { shape, strides, offset } = this;
    return [this[holdKey].share.pointer, { shape, strides, offset }, this.dtype];
  }

  #resolve(): Storage | undefined {
    const lazy = this.#lazy;
    if (!lazy) return undefined;
    lazy.resolve();
    this.#storage = lazy.computed as Storage;
    this.#storage.acquire();
    this.#lazy = undefined;
    lazy.release();
    return this.#storage;
  }

  #end(how: 'disposed' | 'transferred'): void {
    const storage = this.#storage ?? this.#lazy;
    if (!storage) return;
    this.#storage = this.#lazy = undefined;
    this[holdKey].ended = how;
    // A kernel that has been given it does not check it again until the version changes.
    if (this.#span) this.#span.allocation.version++;
    storage.release();
  }
}

/** Whether `value` is an `NDArray`, from any copy of the package. */
export function isNDArray(value: unknown): value is NDArray {
  return value instanceof NDArray || isHolder(value, 'NDArray');
}

function notContiguous({ dtype, shape, strides }: NDArray): CudaError {
  return cudaError(
    'CU_NOT_CONTIGUOUS',
    `A kernel cannot be given an array that is not contiguous (${dtype}, shape ${showShape(shape)}, strides ${showShape(strides)}).`,
    'It gets only an address. Pass x.copy(), and if the kernel writes to that, x.assign(copy) afterwards.',
  );
}

function onTheDevice(use: string, remedy: string): CudaError {
  return cudaError('CU_INVALID_ARGUMENT', `An NDArray cannot be ${use}: its values are on the device.`, remedy);
}

/**
 * A contiguous array whose values are arbitrary. It takes `shape` as it is, unchecked, and freezes it. `isBlank`
 * says that the user gets it unwritten, as from `cu.empty`.
 */
export function allocate<D extends DType>(stream: StreamState, shape: Shape, dtype: D, isBlank = false): NDArray<D> {
  const form = contiguousForm(shape, dtype);
  return new NDArray(Storage.allocate(stream, form.byteLength, isBlank), form);
}

/** Allocates an array and has `write` give it its values. If that throws, nothing is left. */
export function produce<D extends DType>(
  stream: StreamState,
  shape: Shape,
  dtype: D,
  write: (result: NDArray<D>) => void,
): NDArray<D> {
  const result = allocate(stream, shape, dtype);
  try {
    write(result);
  } catch (error) {
    result.dispose();
    throw error;
  }
  return result;
}

/** Another array on the storage of `x`. The layout counts elements of `dtype`; it is not checked, and is frozen. */
export function viewOf<D extends DType>(x: NDArray<D>, layout: Layout): NDArray<D>;
export function viewOf<D extends DType>(x: NDArray, layout: Layout, dtype: D): NDArray<D>;
export function viewOf(x: NDArray, layout: Layout, dtype: DType = x.dtype): NDArray {
  return viewIn(x, formOf(layout, dtype));
}

/** As `viewOf`, with a form that exists. */
export function viewIn<D extends DType>(x: NDArray, form: Form<D>): NDArray<D> {
  if (x.disposed) shareOf(x);
  // Only a scope makes sure that a recorded result is disposed of, and so lets go of what it is computed from.
  const lazy = x.lazy && currentScope() && x.lazy;
  return new NDArray(lazy ?? (x.storage as Storage), form);
}
