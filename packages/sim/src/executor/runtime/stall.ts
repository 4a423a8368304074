import type { CheckedThread } from '../checks/sanitizer.ts';
import type { Shadow } from '../checks/shadow.ts';
import { describeSite } from '../errors.ts';
import type { Site, Stuck } from '../interface.ts';
import type { Resident } from './grid.ts';
import type { Frame } from './thread.ts';
import type { Warp } from './warp.ts';

/** A warp that spins is back where it was within a few turns. */
const MAX_TURNS = 64;
const MAX_PLACES = 1 << 16;

/** Memory that a thread has touched, and what it held. */
interface Place {
  readonly shadow: Shadow;
  readonly offset: number;
  readonly bytes: Uint8Array;
}

/**
 * One attempt to prove that a launch only spins: that each warp which can run comes back to the very state that it was
 * in, while no memory that any of them touches changes.
 */
export class StallProbe {
  hasFailed = false;
  readonly #places = new Map<Shadow, Map<number, Place>>();
  readonly #warps = new Map<Warp, { readonly state: number; turns: number; hasReturned: boolean }>();
  #firstSite: Site | undefined;
  #placeCount = 0;
  #unreturned = 0;

  /** Notes an access that is about to be made. */
  see(thread: CheckedThread, line: number, shadow: Shadow, offset: number, byteCount: number): void {
    if (this.hasFailed) return;
    const places = this.#places.get(shadow) ?? new Map<number, Place>();
    const known = places.get(offset);
    if (known) this.hasFailed = hasChanged(known);
    else {
      const bytes = shadow.subject.bytes.slice(offset, offset + byteCount);
      this.#places.set(shadow, places.set(offset, { shadow, offset, bytes }));
      this.#firstSite ??= thread.siteAt(line);
      this.hasFailed = ++this.#placeCount > MAX_PLACES;
    }
  }

  /** Notes that a warp has had a turn. */
  afterTurn(warp: Warp): void {
    const known = this.#warps.get(warp);
    if (warp.live === 0) this.hasFailed = true;
    else if (!known) {
      this.#warps.set(warp, { state: digest(warp), turns: 0, hasReturned: false });
      this.#unreturned++;
    } else if (known.hasReturned) return;
    else if (digest(warp) === known.state) {
      known.hasReturned = true;
      this.#unreturned--;
    } else if (++known.turns > MAX_TURNS) this.hasFailed = true;
  }

  /** The finding, if it is proved of all the blocks that are running. */
  verdict(blocks: readonly Resident[], waitingBlocks: number): Stuck | undefined {
    if (this.hasFailed || this.#unreturned > 0 || this.#warps.size === 0) return undefined;
    if (blocks.some(({ warps }) => warps.some((warp) => warp.ready !== 0 && !this.#warps.has(warp)))) return undefined;
    const places = [...this.#places.values()].flatMap((each) => [...each.values()]);
    this.hasFailed = places.some(hasChanged);
    if (this.hasFailed) return undefined;

    const addresses = places.flatMap(({ shadow: { subject }, offset }) =>
      subject.address === undefined ? [] : [subject.address + offset],
    );
    const [first] = places;
    const [warp] = [...this.#warps.keys()] as [Warp];
    const spinner = warp.first(warp.live);
    const deed = first
      ? `${describeSite(this.#firstSite as Site)} spins on ${first.shadow.subject.describe(first.offset)}`
      : `${describeSite(spinner.siteAt(spinner.nextLine))} is in a loop that has no way out`;
    const remedy =
      waitingBlocks > 0
        ? `${waitingBlocks} more blocks cannot start until one ends: launch no more than the device holds at once.`
        : 'See who was to end the wait, and why it does not.';
    const message = `${deed}.\nEvery thread of the launch waits or spins, and nothing changes any more.\n${remedy}`;
    return { code: 'CU_SIM_DEADLOCK', message, addresses };
  }
}

function hasChanged({ shadow, offset, bytes }: Place): boolean {
  return bytes.some((byte, index) => byte !== shadow.subject.bytes[offset + index]);
}

function digest(warp: Warp): number {
  let hash = 0;
  const mix = (word: number) => {
    hash = Math.imul(hash ^ word, 0x9e3779b1);
    hash ^= hash >>> 15;
  };
  mix(warp.live);
  mix(warp.ready);
  for (const thread of warp.threads) {
    mix(thread.timerReads);
    for (const byte of thread.local.bytes) mix(byte);
    for (let frame: Frame | undefined = thread.frame; frame; frame = frame.caller) {
      mix(frame.pc);
      for (const word of frame.words) mix(word);
    }
  }
  return hash;
}
