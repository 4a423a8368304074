import { WINDOWS } from '../address-space.ts';
import { describeSite } from '../errors.ts';
import type { Access } from '../interface.ts';
import type { Thread } from './thread.ts';

/** Takes the place of memory that is not there. It is as long as the longest vector. */
const nowhere = new Uint8Array(64);
const NOWHERE = new DataView(nowhere.buffer);
const regionViews = new WeakMap<Uint8Array, DataView>();
const VERBS = { read: 'read', write: 'wrote', atomic: 'atomically changed' } as const;

/**
 * The way from one instruction to memory. Every access that is not proved safe at compile time passes through one of
 * the methods named for a space, which checks it, sets `view`, and returns the offset in that view.
 */
export class Accessor {
  view: DataView = NOWHERE;
  // An instruction nearly always touches the region that it touched last.
  #region: DataView = NOWHERE;
  #origin = 0;
  #lastOffset = -1;
  readonly #alignMask: number;

  /** `displacement` is the constant of `[address+displacement]`. */
  constructor(
    readonly kind: Access['kind'],
    readonly byteCount: number,
    readonly displacement: number,
    readonly line: number,
  ) {
    this.#alignMask = byteCount - 1;
  }

  global(thread: Thread, lo: number, hi: number): number {
    const offset = hi * 2 ** 32 + (lo >>> 0) - this.#origin;
    if (offset >= 0 && offset <= this.#lastOffset && (offset & this.#alignMask) === 0) return offset >>> 0;
    return this.#findRegion(thread, lo, hi);
  }

  shared(thread: Thread, address: number): number {
    const { shared, sharedBytes } = thread.block;
    return this.#within(thread, 'shared', shared, sharedBytes, address);
  }

  local(thread: Thread, address: number): number {
    return this.#within(thread, 'local', thread.local, thread.frame.top, address);
  }

  param(thread: Thread, address: number): number {
    const { params } = thread.block.grid;
    return this.#within(thread, 'parameter', params, params.byteLength, address);
  }

  generic(thread: Thread, lo: number, hi: number): number {
    if (hi >= WINDOWS.shared - 1) {
      const window = hi + Math.floor(((lo >>> 0) + this.displacement + 2 ** 31) / 2 ** 32);
      if (window === WINDOWS.local) return this.local(thread, lo);
      if (window === WINDOWS.shared) return this.shared(thread, lo);
      if (window === WINDOWS.param) return this.param(thread, lo);
    }
    this.view = this.#region;
    return this.global(thread, lo, hi);
  }

  /** Lets go of the region. */
  forget(): void {
    this.view = NOWHERE;
    this.#region = NOWHERE;
    this.#lastOffset = -1;
  }

  #within(thread: Thread, space: string, view: DataView, size: number, address: number): number {
    const offset = (address + this.displacement) | 0;
    if (offset < 0 || offset + this.byteCount > size || offset & this.#alignMask) {
      return this.#outside(thread, space, size, offset);
    }
    this.view = view;
    return offset;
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
    if (this.#region === NOWHERE) caching.push(this);
    this.#region = viewOf(region.bytes);
    this.#origin = region.address - displacement;
    this.#lastOffset = region.bytes.length - byteCount;
    this.view = this.#region;
    return (address - region.address) >>> 0;
  }

  #nowhere(): number {
    nowhere.fill(0);
    this.view = NOWHERE;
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

function viewOf(bytes: Uint8Array): DataView {
  let view = regionViews.get(bytes);
  if (!view) {
    view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    regionViews.set(bytes, view);
  }
  return view;
}
