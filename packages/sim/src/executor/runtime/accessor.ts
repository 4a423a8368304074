import { WINDOWS } from '../address-space.ts';
import { describeSite } from '../errors.ts';
import type { Access } from '../interface.ts';
import { Storage, type View } from './storage.ts';
import type { Thread } from './thread.ts';

/** Takes the place of memory that is not there. It is as long as the longest vector. */
const NOWHERE = Storage.zeroed(64);
const regionStorage = new WeakMap<Uint8Array, Storage>();
const MAX_OFFSET = 2 ** 31 - 1;
const VERBS = { read: 'read', write: 'wrote', atomic: 'atomically changed' } as const;

/**
 * The way from one instruction to memory. Every access that is not proved safe at compile time passes through one of
 * the methods named for a space, which checks it, sets `view`, and returns the index in that view.
 */
export class Accessor {
  view: View = NOWHERE.words;
  // An instruction nearly always touches the region that it touched last. So that the test for that stays in int32, it
  // covers only the offsets, from first to last, whose addresses have one high word.
  #region: View | undefined;
  #hi = 0;
  #origin = 0;
  #firstOffset = 0;
  #lastOffset = -1;
  // V8 boxes a number in a field that was ever undefined, so these two start as numbers.
  readonly #alignMask: number = 0;
  readonly #shift: number = 0;

  /** `view` has elements of `1 << shift` bytes. `displacement` is the constant of `[address+displacement]`. */
  constructor(
    readonly kind: Access['kind'],
    readonly byteCount: number,
    shift: number,
    readonly displacement: number,
    readonly line: number,
  ) {
    this.#alignMask = (byteCount - 1) | 0;
    this.#shift = shift | 0;
  }

  global(thread: Thread, lo: number, hi: number): number {
    const offset = (lo - this.#origin) | 0;
    const isNear = hi === this.#hi && offset >= this.#firstOffset && offset <= this.#lastOffset;
    return isNear && (offset & this.#alignMask) === 0 ? offset >> this.#shift : this.#findRegion(thread, lo, hi);
  }

  shared(thread: Thread, address: number): number {
    const { shared, sharedBytes } = thread.block;
    return this.#within(thread, 'shared', shared, sharedBytes, address);
  }

  local(thread: Thread, address: number): number {
    return this.#within(thread, 'local', thread.local, thread.frame.top, address);
  }

  param(thread: Thread, address: number): number {
    return this.#within(thread, 'parameter', thread.params, thread.params.bytes.length, address);
  }

  generic(thread: Thread, lo: number, hi: number): number {
    if (hi >= WINDOWS.shared - 1) {
      // An address just below a window has run off the start of that space.
      const window = hi + Math.floor(((lo >>> 0) + this.displacement + 2 ** 31) / 2 ** 32);
      if (window === WINDOWS.local) return this.local(thread, lo);
      if (window === WINDOWS.shared) return this.shared(thread, lo);
      if (window === WINDOWS.param) return this.param(thread, lo);
    }
    if (this.#region) this.view = this.#region;
    return this.global(thread, lo, hi);
  }

  /** Lets go of the region. */
  forget(): void {
    this.view = NOWHERE.words;
    this.#region = undefined;
    this.#lastOffset = -1;
  }

  #within(thread: Thread, space: string, storage: Storage, size: number, address: number): number {
    const offset = (address + this.displacement) | 0;
    if (offset < 0 || offset + this.#alignMask >= size || offset & this.#alignMask) {
      return this.#outside(thread, space, size, offset);
    }
    this.view = storage.view(this.#shift);
    return offset >> this.#shift;
  }

  #outside(thread: Thread, space: string, size: number, offset: number): number {
    const deed = this.#describe(`offset ${offset} of ${space} memory`);
    if (offset & this.#alignMask) this.#misaligned(thread, deed);
    const { launch, reported } = thread.block.grid;
    if (!reported.has(this)) {
      reported.add(this);
      const remedy = space === 'shared' ? "Check the index, and the launch's dynamic shared bytes" : 'Check the index';
      const site = describeSite(thread.siteAt(this.line));
      launch.report?.('CU_SIM_OUT_OF_BOUNDS', `${site} ${deed}, which has ${size} bytes.\n  ${remedy}.`);
    }
    return this.#nowhere();
  }

  #findRegion(thread: Thread, lo: number, hi: number): number {
    const { launch, caching } = thread.block.grid;
    const { kind, byteCount, displacement } = this;
    const address = (hi >>> 0) * 2 ** 32 + (lo >>> 0) + displacement;
    if ((lo + displacement) & this.#alignMask) this.#misaligned(thread, this.#describe(`0x${address.toString(16)}`));
    const region = launch.memory.regionAt(address);
    if (!region || address + byteCount > region.address + region.bytes.length) {
      launch.memory.stray({ kind, address, byteCount }, thread.siteAt(this.line));
      this.#lastOffset = -1;
      return this.#nowhere();
    }
    if (!this.#region) caching.push(this);
    this.#region = storageOf(region.bytes).view(this.#shift);
    const origin = region.address - displacement;
    const first = hi * 2 ** 32 - origin;
    this.#hi = hi;
    this.#origin = origin | 0;
    this.#firstOffset = Math.min(Math.max(first, 0), MAX_OFFSET) | 0;
    this.#lastOffset = Math.min(first + 2 ** 32 - 1, region.bytes.length - byteCount, MAX_OFFSET - 1) | 0;
    this.view = this.#region;
    return (address - region.address) >>> this.#shift;
  }

  #nowhere(): number {
    NOWHERE.words.fill(0);
    this.view = NOWHERE.view(this.#shift);
    return 0;
  }

  #describe(place: string): string {
    return `${VERBS[this.kind]} ${this.byteCount} ${this.byteCount === 1 ? 'byte' : 'bytes'} at ${place}`;
  }

  #misaligned(thread: Thread, deed: string): never {
    const remedy = 'Look for a pointer that was cast to a wider type.';
    const message = `${deed}, which is not a multiple of ${this.byteCount}.\n  ${remedy}`;
    return thread.fail('CUDA_ERROR_MISALIGNED_ADDRESS', this.line, message);
  }
}

function storageOf(bytes: Uint8Array): Storage {
  const storage = regionStorage.get(bytes) ?? new Storage(bytes);
  regionStorage.set(bytes, storage);
  return storage;
}
