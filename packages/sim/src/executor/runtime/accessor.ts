import { attached } from '../../util/collections.ts';
import { numberOf, type PointerSpace, WINDOWS } from '../address-space.ts';
import { AccessCheck, type AccessTraits } from '../checks/access-check.ts';
import type { Shadow } from '../checks/shadow.ts';
import { MemoryScope } from '../checks/sites.ts';
import { countOfBytes, describeSite, hex, VERBS } from '../errors.ts';
import type { Access, Region } from '../interface.ts';
import type { Slot } from '../symbols/scope.ts';
import type { Block } from './block.ts';
import { hostOf, offsetInBlock } from './cluster-address.ts';
import { Storage, type View } from './storage.ts';
import type { Frame, Thread } from './thread.ts';

/** Takes the place of memory that is not there. It is as long as the longest vector. */
export const NOWHERE = Storage.zeroed(64);
const storageOf = attached((bytes: Uint8Array) => new Storage(bytes));
const MAX_OFFSET = 2 ** 31 - 1;

/**
 * One instruction's access to memory. Every access that is not proved safe at compile time passes through one of
 * the methods named for a space, which checks it, sets `view`, and returns the index in that view. Generated code first
 * makes the test of the cached range for itself.
 */
export class Accessor {
  view: View = NOWHERE.words;
  readonly check: AccessCheck;
  // An instruction nearly always touches the region that it touched last. So that the test for that stays in int32, it
  // covers only the units, from first to last, whose addresses have one high word. A unit is as long as the access.
  region: View = NOWHERE.words;
  shadow: Shadow | undefined;
  hi = 0;
  origin = 0;
  firstUnit = 0;
  lastUnit = -1;
  // Likewise the shared variable.
  firstSharedUnit = 0;
  lastSharedUnit = -1;
  #isCaching = false;
  // V8 boxes a number in a field that was ever undefined, so these start as numbers.
  readonly #alignMask: number = 0;
  readonly shift: number = 0;
  readonly unitShift: number = 0;
  readonly displacement: number = 0;

  /** `view` has elements of `1 << shift` bytes. `displacement` is the constant of `[address+displacement]`. */
  constructor(
    readonly kind: Access['kind'],
    readonly byteCount: number,
    shift: number,
    displacement: number,
    readonly line: number,
    traits?: Partial<AccessTraits>,
  ) {
    this.#alignMask = (byteCount - 1) | 0;
    this.shift = shift | 0;
    this.unitShift = 31 - Math.clz32(byteCount);
    this.displacement = displacement === (displacement | 0) ? displacement | 0 : displacement;
    const memoryScope = kind === 'atomic' ? MemoryScope.device : MemoryScope.none;
    this.check = new AccessCheck(kind, byteCount, line, { memoryScope, ...traits });
  }

  global(thread: Thread, lo: number, hi: number): number {
    const offset = (lo - this.origin) | 0;
    const unit = offset >> this.unitShift;
    const isNear = hi === this.hi && unit >= this.firstUnit && unit <= this.lastUnit;
    if (!isNear || (offset & this.#alignMask) !== 0) return this.#findRegion(thread, lo, hi);
    if (this.shadow !== undefined) this.check.see(thread, this.shadow, offset);
    return offset >> this.shift;
  }

  shared(thread: Thread, address: number): number {
    const offset = (address + this.displacement) | 0;
    const unit = offset >> this.unitShift;
    const isNear = unit >= this.firstSharedUnit && unit <= this.lastSharedUnit && (offset & this.#alignMask) === 0;
    return isNear ? this.#inBlock(thread, thread.block, offset) : this.#findShared(thread, offset);
  }

  #findShared(thread: Thread, address: number): number {
    const host = hostOf(thread.block, address);
    const offset = host === thread.block ? address : offsetInBlock(address);
    if (!this.#findVariable(thread, offset)) return this.#nowhere();
    if (host !== thread.block) host.cluster?.visit(thread, host, this.line);
    return this.#inBlock(thread, host, offset);
  }

  #inBlock(thread: Thread, { shared, shadow }: Block, offset: number): number {
    if (shadow !== undefined) this.check.see(thread, shadow, offset);
    this.view = shared.view(this.shift);
    return offset >> this.shift;
  }

  /** Starts an asynchronous write to shared memory: it is checked as a write, and leaves the bytes undefined. */
  unwrite(thread: Thread, address: number): void {
    const offset = this.shared(thread, address) << this.shift;
    const { shared, shadow } = thread.block;
    if (this.view === shared.view(this.shift)) shadow?.written.remove(offset, offset + this.byteCount);
  }

  local(thread: Thread, address: number): number {
    const offset = (address + this.displacement) | 0;
    let frame: Frame = thread.frame;
    while (offset < frame.base && frame.caller) frame = frame.caller;
    const { variables = [] } = frame.code.frame;
    const start = offset - frame.base;
    if ((offset & this.#alignMask) === 0) {
      for (const each of variables) {
        if (start < each.offset || start + this.#alignMask >= each.offset + each.byteCount) continue;
        this.view = thread.local.view(this.shift);
        return offset >> this.shift;
      }
    }
    const distance = (slot: Slot) => Math.max(slot.offset - start, start - slot.offset - slot.byteCount);
    const [nearest = { offset: 0, byteCount: 0 }] = variables.toSorted((a, b) => distance(a) - distance(b));
    const place = `offset ${start - nearest.offset} of the function's ${countOfBytes(nearest.byteCount)} of local memory`;
    return this.#outside(thread, offset, place, 'Check the index into the local array.');
  }

  param(thread: Thread, address: number): number {
    const offset = (address + this.displacement) | 0;
    const { length } = thread.params.bytes;
    if (offset < 0 || offset + this.#alignMask >= length || offset & this.#alignMask) {
      const place = `offset ${offset} of ${countOfBytes(length)} of arguments`;
      return this.#outside(thread, offset, place, 'Check the index.');
    }
    this.view = thread.params.view(this.shift);
    return offset >> this.shift;
  }

  generic(thread: Thread, lo: number, hi: number): number {
    if (hi >= WINDOWS.shared - 1) {
      // An address just below a window has run off the start of that space.
      const window = hi + Math.floor(((lo >>> 0) + this.displacement + 2 ** 31) / 2 ** 32);
      if (window === WINDOWS.local) return this.local(thread, lo);
      if (window === WINDOWS.shared) return this.shared(thread, lo);
      if (window === WINDOWS.param) return this.param(thread, lo);
    }
    this.view = this.region;
    return this.global(thread, lo, hi);
  }

  /** For an access that lies `offset` bytes from the address with these words. */
  reach(space: PointerSpace, thread: Thread, lo: number, hi: number, offset: number): number {
    const low = (lo >>> 0) + offset;
    if (space === 'shared') return this.shared(thread, low | 0);
    return this[space](thread, low | 0, (hi + Math.floor(low / 2 ** 32)) | 0);
  }

  /** Lets go of the region and the variable. */
  forget(): void {
    this.view = this.region = NOWHERE.view(this.shift);
    this.shadow = undefined;
    this.lastUnit = this.lastSharedUnit = -1;
    this.#isCaching = false;
  }

  #cache(thread: Thread): void {
    if (!this.#isCaching) thread.block.grid.caching.push(this);
    this.#isCaching = true;
  }

  #findVariable(thread: Thread, offset: number): boolean {
    const { kernel, launch } = thread.block.grid;
    const part = kernel.shared.partAt(offset, launch.dynamicSharedBytes);
    const last = part.offset + part.byteCount - this.byteCount;
    if (offset < part.offset || offset > last || offset & this.#alignMask) {
      const remedy = "Check the index, and the size of the array or the launch's dynamic shared bytes.";
      this.#outside(thread, offset, kernel.shared.describe(offset, launch.dynamicSharedBytes), remedy);
      return false;
    }
    this.#cache(thread);
    this.firstSharedUnit = Math.ceil(part.offset / this.byteCount) | 0;
    this.lastSharedUnit = last >> this.unitShift;
    return true;
  }

  #outside(thread: Thread, offset: number, place: string, remedy: string): number {
    if (offset & this.#alignMask) this.#misaligned(thread, place);
    const { launch, reported } = thread.block.grid;
    if (!reported.has(this)) {
      reported.add(this);
      const site = thread.siteAt(this.line);
      const message = `${describeSite(site)} ${this.#describe(place)}, which is out of bounds.\n${remedy}`;
      if (!launch.isWaived('CU_SIM_OUT_OF_BOUNDS', [site])) launch.report?.('CU_SIM_OUT_OF_BOUNDS', message);
    }
    return this.#nowhere();
  }

  #findRegion(thread: Thread, lo: number, hi: number): number {
    const { launch, sanitizer } = thread.block.grid;
    const { kind, byteCount, displacement } = this;
    const address = numberOf(lo, hi) + displacement;
    const holding = (region: Region | undefined) =>
      region && address + byteCount <= region.address + region.bytes.length ? region : undefined;
    if ((lo + displacement) & this.#alignMask) {
      const near = launch.memory.regionAt(address);
      const place = near && `offset ${address - near.address} of ${launch.memory.describe(near)}`;
      this.#misaligned(thread, place ?? hex(address));
    }
    let region = holding(launch.memory.regionAt(address));
    if (!region) {
      launch.memory.stray({ kind, address, byteCount }, thread.siteAt(this.line));
      // An access to another context's memory is reported once, and then allowed.
      region = holding(launch.memory.regionAt(address));
    }
    if (!region) {
      this.lastUnit = -1;
      return this.#nowhere();
    }
    this.#cache(thread);
    this.region = storageOf(region.bytes).view(this.shift);
    this.shadow = sanitizer?.shadowOf(region);
    const origin = region.address - displacement;
    const first = hi * 2 ** 32 - origin;
    this.hi = hi;
    this.origin = origin | 0;
    this.firstUnit = Math.ceil(Math.min(Math.max(first, 0), MAX_OFFSET) / byteCount) | 0;
    this.lastUnit = Math.min(first + 2 ** 32 - 1, region.bytes.length - byteCount, MAX_OFFSET - 1) >> this.unitShift;
    this.view = this.region;
    const offset = (address - region.address) >>> 0;
    if (this.shadow) this.check.see(thread, this.shadow, offset);
    return offset >>> this.shift;
  }

  #nowhere(): number {
    NOWHERE.words.fill(0);
    this.view = NOWHERE.view(this.shift);
    return 0;
  }

  #describe(place: string): string {
    return `${VERBS[this.kind]} ${countOfBytes(this.byteCount)} at ${place}`;
  }

  #misaligned(thread: Thread, place: string): never {
    const remedy = 'Look for a pointer that was cast to a wider type.';
    const deed = `${this.#describe(place)}, whose address is not a multiple of ${this.byteCount}.`;
    return thread.fail('CUDA_ERROR_MISALIGNED_ADDRESS', this.line, deed, remedy);
  }
}
