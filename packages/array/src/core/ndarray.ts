import type { CudaError } from '@cu/base';
import { cudaError, dtypes } from '@cu/base';
import type { Token } from '@cu/context';
import {
  Allocation,
  holdKey,
  isHolder,
  notConstructible,
  Owned,
  redeem,
  Span,
  shareOf,
  spanKey,
} from '@cu/context/internal';
import type { DevicePointer } from '@cu/driver';
import { checkOneArgument } from './arguments.ts';
import type { DType } from './dtype.ts';
import type { Elementwise } from '../ops/elementwise/signatures.ts';
import type { Transfers } from '../io/transfers.ts';
import type { Indexing } from '../ops/indexing/methods.ts';
import { extentOf, isContiguous, type Layout, type Shape, showShape, sizeOf } from './layout.ts';
import type { Reductions } from '../ops/reduce/methods.ts';
import type { Cumulative } from '../ops/scan/methods.ts';
import { joinScope, type Scope } from './scope.ts';
import type { Sorting } from '../ops/sort.ts';
import { Storage } from './storage.ts';
import type { Views } from '../ops/views.ts';

/** A layout with an element type, and what follows from the two. Arrays that are alike share one. */
export class Form<D extends DType = DType> implements Layout {
  readonly shape: Shape;
  readonly strides: readonly number[];
  readonly offset: number;
  readonly dtype: D;
  readonly size: number;
  readonly byteLength: number;
  readonly isContiguous: boolean;
  /** Where element [0, 0, ...] is in the allocation. */
  readonly byteOffset: number;
  /** The hull of its bytes in the allocation. */
  readonly start: number;
  readonly end: number;

  constructor(layout: Layout, dtype: D) {
    const { bytes } = dtypes[dtype];
    const [start, end] = extentOf(layout);
    // Users see these, and `x.shape.reverse()` must not send a kernel out of bounds.
    this.shape = Object.freeze(layout.shape);
    this.strides = Object.freeze(layout.strides);
    this.offset = layout.offset;
    this.dtype = dtype;
    this.size = sizeOf(layout.shape);
    this.byteLength = this.size * bytes;
    this.isContiguous = isContiguous(layout);
    this.byteOffset = layout.offset * bytes;
    this.start = this.byteOffset + start * bytes;
    this.end = this.byteOffset + end * bytes;
  }
}

type TokenDetails<D extends DType> = [pointer: DevicePointer, layout: Layout, dtype: D];

// The methods of each topic, which methods.ts puts on the prototype.
export interface NDArray<out D extends DType = DType>
  extends Cumulative<D>,
    Sorting<D>,
    Elementwise<D>,
    Reductions<D>,
    Indexing<D>,
    Transfers<D>,
    Views<D> {}

/** An array on a device, of any number of axes, with NumPy's meaning. */
// biome-ignore lint/suspicious/noUnsafeDeclarationMerging: methods.ts implements the interface
export class NDArray<out D extends DType = DType> extends Owned<Allocation> {
  // Only declared, since each operation makes an array and would store them twice. subscripts.ts lists them too.
  declare readonly dtype: D;
  /** The length of each axis. */
  declare readonly shape: Shape;
  // Private, or a failed assertion would print them.
  readonly #form: Form<D>;
  /** Unset once it is disposed, so that it does not keep reachable what another array has been given. */
  #storage: Storage | undefined;
  #scope: Scope | undefined;
  #span: Span | undefined;

  /** Not for users: see `array`, `zeros` and `wrap`. */
  constructor(storage: Storage, form: Form<D>) {
    if (!storage?.allocation) throw notConstructible('NDArray');
    super('NDArray', storage.allocation, storage[holdKey].parent ?? 'borrowed');
    this.dtype = form.dtype;
    this.shape = form.shape;
    this.#form = form;
    this.#storage = storage;
    this.#scope = joinScope(this);
    storage.acquire();
  }

  /** Becomes one more holder of the memory of a token from `share()` or `transfer()`, and of its context. */
  static adopt<D extends DType>(token: Token<NDArray<D>>): NDArray<D>;
  static adopt<D extends DType>(token: Token<NDArray<D>>, ...extra: []): NDArray<D> {
    checkOneArgument('NDArray.adopt', token, extra);
    const { row, context, details } = redeem<TokenDetails<D>>('NDArray', token);
    const [pointer, layout, dtype] = details;
    const storage = new Storage(new Allocation(row, context, undefined, pointer), 'adopted');
    return new NDArray(storage, new Form(layout, dtype));
  }

  /** @internal */
  get form(): Form<D> {
    return this.#form;
  }

  /** @internal */
  get storage(): Storage | undefined {
    return this.#storage;
  }

  /** @internal The scope that will dispose of it. */
  get scope(): Scope | undefined {
    return this.#scope;
  }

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
    return shareOf(this).pointer + this.#form.byteOffset;
  }

  /** What kernels and copies know it by. A strided view is refused here, which no shortcut of a launch can get around. */
  get [spanKey](): Span {
    if (this.#span) return this.#span;
    if (!this.isContiguous) throw notContiguous(this);
    this.#span = new Span(this[holdKey].share, this.#form.start, this.#form.end);
    return this.#span;
  }

  /** Ends this array. Its memory is freed, after the work that it was given, once its views have been disposed too. */
  override dispose(): void {
    const { kept } = this[holdKey];
    if (kept) kept.isDisposalDue = true;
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

  /** Its type and shape. For its values, use `console.log`. */
  override toString(): string {
    return `NDArray<${this.dtype}>${showShape(this.shape)}`;
  }

  /** @internal */
  protected override tokenDetails(): TokenDetails<D> {
    const { shape, strides, offset } = this;
    return [this[holdKey].share.pointer, { shape, strides, offset }, this.dtype];
  }

  #end(how: 'disposed' | 'transferred'): void {
    const storage = this.#storage;
    if (!storage) return;
    this.#storage = undefined;
    this[holdKey].ended = how;
    // A kernel that has been given it does not check it again until the version changes.
    if (this.#span) storage.allocation.version++;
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
