// A small operation on arrays costs less than asking the driver for its result's memory, freeing that, and entering it in
// the ledger. So small memory that arrays are done with is kept as it is, holder and all, for the same stream's next result.

import { cleanUp } from '@cu/base';
import type { ContextState } from '../context/context-state.ts';
import { type ContextPart, contextPart } from '../context/parts.ts';
import { type Holder, holdKey } from '../ownership/holder.ts';
import { thread } from '../ownership/thread.ts';
import type { StreamState } from '../stream/stream-state.ts';
import { accountOf, type MemoryAccount } from './account.ts';
import type { Allocation } from './allocation.ts';

// Only their own thread can give cached blocks back, so other threads must be able to do without this much. The share is of the
// device's memory, or of the context's limit if that is less.
const [minCapacityBytes, shareOfMemory] = [32 << 20, 1 / 512];
/** The cache has room for this many of its largest blocks. */
const minBlockCount = 8;
const maxCount = 8192;
/** How many cached blocks of a size are looked at, since the rest may all be other streams'. */
const maxLooks = 32;

/** One thread's cached memory in one context. */
class BlockCache implements ContextPart {
  /** By size, the newest last. */
  readonly #holders = new Map<number, Holder<Allocation>[]>();
  /** Set with the first block, when the context is known to be live. */
  #account: MemoryAccount | undefined;
  #count = 0;
  /** Known once the cache has outgrown its least capacity. */
  #deviceBytes: number | undefined;

  /** Keeps memory that the program is done with, or else frees it. */
  offer(holder: Holder<Allocation>): void {
    const allocation = holder[holdKey].share;
    const { context, entry, byteLength } = allocation;
    if (!allocation.isReusable || !this.#canHold(byteLength * minBlockCount, context)) {
      holder.dispose();
      return;
    }
    this.#account ??= accountOf(context);
    const account = this.#account;
    // Starting afresh is what gets rid of sizes and streams that are no longer in use.
    if (this.#count === maxCount || !this.#canHold(account.cachedBytes + byteLength, context)) this.clearCache();
    const holders = this.#holders.get(byteLength);
    if (holders) holders.push(holder);
    else this.#holders.set(byteLength, [holder]);
    account.cachedBytes += byteLength;
    this.#count++;
    entry.isCached = true;
  }

  /** Memory of exactly this size that no stream but `stream` has ever been given, if there is any. */
  take(stream: StreamState, byteLength: number): Holder<Allocation> | undefined {
    const holders = this.#holders.get(byteLength);
    if (!holders) return undefined;
    for (let index = holders.length - 1; index >= 0 && index >= holders.length - maxLooks; index--) {
      const holder = holders[index] as Holder<Allocation>;
      const allocation = holder[holdKey].share;
      if (allocation.onlyStream !== stream || !allocation.entry.isLive) continue;
      holders[index] = holders[holders.length - 1] as Holder<Allocation>;
      holders.pop();
      this.#count--;
      allocation.entry.isCached = false;
      allocation.taints = undefined;
      this.#account?.noteReused(allocation.entry, byteLength);
      thread.watcher?.held(allocation);
      return holder;
    }
    return undefined;
  }

  #canHold(byteLength: number, context: ContextState): boolean {
    if (byteLength <= minCapacityBytes) return true;
    this.#deviceBytes ??= context.borrowed.device.totalBytes;
    return byteLength <= Math.min(this.#deviceBytes, accountOf(context).limitBytes) * shareOfMemory;
  }

  /** Frees them all. */
  clearCache(): void {
    const holders = [...this.#holders.values()].flat();
    this.#holders.clear();
    this.#count = 0;
    if (this.#account) this.#account.cachedBytes = 0;
    cleanUp(holders.map((holder) => () => holder.dispose()));
  }
}

/** This thread's cached memory in a context. */
export const blockCacheOf = contextPart('blockCache', () => new BlockCache());
