import { isWritten, markWritten } from '../written-bytes.ts';
import type { WarpOrder } from './happens-before.ts';
import { PAGE_MASK, type Page, type PageWatcher, type Plane } from './page.ts';
import type { Shadow } from './shadow.ts';
import type { AccessSite } from './sites.ts';

/** Stands for a plane that a page does not have. V8 need not test the type of a field that only ever holds planes. */
const NO_RECORDS: Plane = new Int32Array(0);

/**
 * Records one instruction's plain accesses to cells that no other thread has touched, which most accesses are. It holds
 * all that it needs of one page, so that V8 can inline it in few instructions. The page says when that is out of date.
 */
export class FirstTouch implements PageWatcher {
  /** The number of the page that it holds, or -1. */
  pageNumber = -1;
  shadow: Shadow | undefined;
  /** The records of the instruction's own kind, and of the other kind. */
  #own = NO_RECORDS;
  #opposite = NO_RECORDS;
  #hasOpposite = false;
  /** As in `WrittenBytes`. */
  #bits: Uint8Array | undefined;
  #siteId = 0;
  #siteBit = 0;

  /** Takes a page whose cells are as long as the accesses of `site`, unless its records need the full checks. */
  hold(shadow: Shadow, page: Page, site: AccessSite, bits: Uint8Array | undefined): void {
    const isRead = site.kind === 'read';
    const own = isRead ? page.reads : page.writes;
    if (own === undefined || page.others !== undefined) return;
    page.watch(this);
    this.pageNumber = page.number;
    this.shadow = shadow;
    this.#own = own;
    this.#opposite = (isRead ? page.writes : page.reads) ?? NO_RECORDS;
    this.#hasOpposite = this.#opposite !== NO_RECORDS;
    this.#bits = bits;
    this.#siteId = site.id;
    this.#siteBit = site.bit;
  }

  release(): void {
    this.pageNumber = -1;
    this.shadow = this.#bits = undefined;
    this.#own = this.#opposite = NO_RECORDS;
  }

  /** Records a read of `1 << shift` bytes at an offset in its page. Returns false instead if it needs the full checks. */
  read(warp: WarpOrder, lane: number, offset: number, shift: number): boolean {
    const at = ((offset & PAGE_MASK) >> shift) << 1;
    const threadId = (warp.first + lane) | 0;
    const own = this.#own;
    const writer = this.#hasOpposite === true ? this.#opposite[at] : 0;
    if (own[at] !== 0 || (writer !== 0 && writer !== threadId)) return false;
    if (this.#bits !== undefined && !isWritten(this.#bits, offset, 1 << shift)) return false;
    own[at] = threadId;
    own[at | 1] = warp.stamp | this.#siteId;
    return true;
  }

  /** Likewise a write. */
  write(warp: WarpOrder, lane: number, offset: number, shift: number): boolean {
    const at = ((offset & PAGE_MASK) >> shift) << 1;
    const threadId = (warp.first + lane) | 0;
    const own = this.#own;
    const reader = this.#hasOpposite === true ? this.#opposite[at] : 0;
    if (own[at] !== 0 || (reader !== 0 && reader !== threadId)) return false;
    if (this.#bits !== undefined) markWritten(this.#bits, offset, 1 << shift);
    const stamp = warp.stamp | this.#siteId;
    own[at] = threadId;
    own[at | 1] = stamp;
    warp.lastStores[lane] = stamp;
    warp.stored |= this.#siteBit;
    return true;
  }
}
