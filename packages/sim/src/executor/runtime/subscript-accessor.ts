import type { Shadow } from '../checks/shadow.ts';
import { type Accessor, NOWHERE } from './accessor.ts';
import type { View } from './storage.ts';
import type { Thread } from './thread.ts';

/** How an address follows from an index: it is a kernel's argument, plus `index * scale`, plus `constant`. */
interface SubscriptForm {
  readonly space: 'global' | 'generic';
  /** The offset of the argument among all of them. */
  readonly argument: number;
  readonly isSigned: boolean;
  readonly scale: number;
  readonly constant: number;
}

const MAX_INT32 = 2 ** 31 - 1;

/**
 * One instruction's access to an array that the kernel was given. It turns the range of addresses that its `Accessor`
 * has cached into one of indexes. Generated code tests an index against that, and calls `find` for any other.
 */
export class SubscriptAccessor {
  /** That of the last access, and of all in the range. */
  view: View = NOWHERE.words;
  shadow: Shadow | undefined;
  first = 0;
  last = -1;
  /** The element of the view that an index of 0 stands for. */
  origin = 0;
  /** How many elements of the view lie between two indexes. */
  readonly stride: number = 0;
  #isCaching = false;

  constructor(
    readonly accessor: Accessor,
    readonly form: SubscriptForm,
  ) {
    this.stride = form.scale >> accessor.shift;
  }

  /** Checks the access, sets `view`, and returns the element of that view. */
  find(thread: Thread, index: number): number {
    if (index < this.first || index > this.last) return this.#findRange(thread, index);
    const element = (this.origin + Math.imul(index, this.stride)) | 0;
    if (this.shadow !== undefined) this.accessor.check.see(thread, this.shadow, element << this.accessor.shift);
    return element;
  }

  /** Lets go of the region. */
  forget(): void {
    this.accessor.forget();
    this.view = this.accessor.view;
    this.shadow = undefined;
    this.#empty();
    this.#isCaching = false;
  }

  #empty(): void {
    this.first = 0;
    this.last = -1;
  }

  #findRange(thread: Thread, index: number): number {
    const { accessor } = this;
    const { space, argument, isSigned, scale, constant } = this.form;
    const { words } = thread.params;
    const distance = (isSigned ? index : index >>> 0) * scale;
    const lo = words[argument / 4] as number;
    const hi = words[argument / 4 + 1] as number;
    const element = accessor.reach(space, thread, lo, hi, distance + constant);
    if (!this.#isCaching) thread.block.grid.caching.push(this);
    this.#isCaching = true;
    this.view = accessor.view;
    this.#empty();
    const { byteCount, firstUnit, lastUnit } = accessor;
    // Other indexes are as aligned as this one only if the scale is a multiple of the access.
    if (lastUnit < 0 || accessor.view !== accessor.region || scale % byteCount !== 0) return element;
    const elementBytes = 1 << accessor.shift;
    const start = element * elementBytes - distance;
    const first = Math.max(Math.ceil((firstUnit * byteCount - start) / scale), isSigned ? -MAX_INT32 : 0);
    const last = Math.min(Math.floor((lastUnit * byteCount - start) / scale), MAX_INT32);
    if (first > last) return element;
    this.first = first | 0;
    this.last = last | 0;
    this.origin = (start / elementBytes) | 0;
    this.shadow = accessor.shadow;
    return element;
  }
}
