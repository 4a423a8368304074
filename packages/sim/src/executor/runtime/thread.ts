import { CudaError } from '@cu/base';
import { alignUp, MAX_LOCAL_BYTES } from '../address-space.ts';
import type { ThreadOrder } from '../checks/happens-before.ts';
import type { CheckedThread } from '../checks/sanitizer.ts';
import type { Dim3 } from '../dim3.ts';
import { describeSite } from '../errors.ts';
import type { Site } from '../interface.ts';
import type { Slot } from '../symbols/scope.ts';
import type { Block } from './block.ts';
import type { CallSite, Code } from './code.ts';
import type { LocalTaints } from './local-taints.ts';
import { Storage } from './storage.ts';
import type { Collective, Warp } from './warp.ts';

/** Why a piece has returned. A `running` thread has only left the piece, or used up its quantum. */
export const State = { running: 0, paused: 1, waiting: 2, exited: 3 } as const;

const NO_WORDS = new Int32Array(0);
const NO_BYTES = Storage.zeroed(0);
const LAUNCH: CallSite = { line: 0, params: [], results: [] };

/** One call of a function. Frames are on the heap, so a thread can stop at any depth. */
export class Frame {
  pc = 0;
  /** The registers that outlive a basic block. */
  words = NO_WORDS;
  /** Where its local memory starts and ends. */
  base = 0;
  top = 0;
  site = LAUNCH;
  /** Kept from the last call that this frame made, for the next. */
  callee: Frame | undefined;

  constructor(
    public code: Code,
    readonly caller: Frame | undefined,
  ) {}
}

/** A CUDA thread. The same object serves one block after another. */
export class Thread implements CheckedThread {
  readonly block: Block;
  // Nearly every thread reads these two, and the way through the block and the grid is a tenth of a short one's time.
  readonly params: Storage;
  readonly blockShape: Dim3;
  /** Absent when checks are off. */
  order: ThreadOrder | undefined;
  readonly lane: number;
  readonly x: number;
  readonly y: number;
  readonly z: number;
  readonly root: Frame;
  frame: Frame;
  state: number = State.running;
  local = NO_BYTES;
  /** The time that it has let pass in this turn, beyond that of its instructions. */
  idleNs = 0;
  timerReads = 0;

  // What it waits for, where, and with whom; its operands; and, once it is woken, the answers.
  collective: Collective | undefined;
  waitLine = 0;
  members = 0;
  a = 0;
  b = 0;
  c = 0;
  result = 0;
  predicate = 0;
  /** The taints of `a` and of `result`. */
  taint = 0;
  resultTaint = 0;
  localTaints: LocalTaints | undefined;

  constructor(
    readonly warp: Warp,
    index: number,
  ) {
    this.block = warp.block;
    const { launch, kernel, params } = this.block.grid;
    const [width, height] = launch.block;
    this.params = params;
    this.blockShape = launch.block;
    this.lane = index % 32;
    this.order = warp.order?.lanes[this.lane];
    this.x = index % width;
    this.y = Math.floor(index / width) % height;
    this.z = Math.floor(index / (width * height));
    this.root = new Frame(kernel.code, undefined);
    this.frame = this.root;
    this.#open(this.root, 0);
  }

  /** Goes back to the start of the kernel, ready for the next block. */
  rewind(): void {
    this.frame = this.root;
    this.root.pc = 0;
    this.timerReads = 0;
    this.localTaints = undefined;
  }

  /** Lets time pass. */
  rest(ns: number): void {
    this.idleNs += ns;
    this.warp.hasRested = true;
  }

  /** The line of the PTX at which it will go on, between two of its turns. */
  get nextLine(): number {
    return this.frame.code.lines?.[this.frame.pc] ?? 0;
  }

  /** This thread at a line of the PTX. */
  siteAt(ptxLine: number): Site {
    const { grid, x, y, z } = this.block;
    const { name, sourceAt } = grid.kernel;
    const outerCall = this.#outerCallLine();
    const source =
      [...new Set([sourceAt(ptxLine), outerCall && sourceAt(outerCall)])].filter(Boolean).join(', called from ') ||
      undefined;
    return { kernel: name(), block: [x, y, z], thread: [this.x, this.y, this.z], ptxLine, source };
  }

  /** The line by which to remember an instruction. One with no source, as an atomic one with `-G`, gets the kernel's call. */
  lineToRecord(ptxLine: number): number {
    const outerCall = this.#outerCallLine();
    if (!outerCall) return ptxLine;
    const { sourceAt } = this.block.grid.kernel;
    return !sourceAt(ptxLine) && sourceAt(outerCall) ? outerCall : ptxLine;
  }

  /** The line of the kernel's own call that this thread is inside, or 0. */
  #outerCallLine(): number {
    return this.frame === this.root ? 0 : (this.root.callee?.site.line ?? 0);
  }

  /** Ends the launch with an error that names this thread; `deed` continues the sentence. */
  fail(code: CudaError['code'], line: number, deed: string, remedy: string): never {
    throw new CudaError(code, `${describeSite(this.siteAt(line))} ${deed}\n  ${remedy}`);
  }

  /** Joins a collective operation of the lanes in `members`. */
  wait(collective: Collective, line: number, members: number, a: number, b: number, c: number): void {
    this.state = State.waiting;
    this.warp.waiting |= 1 << this.lane;
    this.collective = collective;
    this.waitLine = line;
    this.members = members;
    this.a = a;
    this.b = b;
    this.c = c;
  }

  /** Enters a function. */
  call(code: Code, site: CallSite): void {
    const caller = this.frame;
    const base = alignUp(caller.top + 1, code.frame.align);
    if (base + code.frame.byteCount > MAX_LOCAL_BYTES) {
      const deed = `overflowed its stack of ${MAX_LOCAL_BYTES} bytes.`;
      this.fail('CUDA_ERROR_ILLEGAL_ADDRESS', site.line, deed, 'Look for recursion that does not end.');
    }
    caller.callee ??= new Frame(code, caller);
    const frame = caller.callee;
    frame.code = code;
    frame.site = site;
    frame.pc = 0;
    this.#open(frame, base);
    this.#copy(caller.base, site.params, base, code.frame.params);
    this.frame = frame;
  }

  /** Returns from a function. */
  leave(): void {
    const { base, code, site, caller = this.root } = this.frame;
    this.#copy(base, code.frame.results, caller.base, site.results);
    this.frame = caller;
  }

  #open(frame: Frame, base: number): void {
    const { wordCount, frame: layout } = frame.code;
    if (frame.words.length < wordCount) frame.words = new Int32Array(wordCount);
    frame.base = base;
    frame.top = base + layout.byteCount;
    const { bytes } = this.local;
    if (frame.top <= bytes.length) return;
    this.local = Storage.zeroed(Math.max(frame.top, 2 * bytes.length));
    this.local.bytes.set(bytes);
  }

  #copy(fromBase: number, from: readonly Slot[], toBase: number, to: readonly Slot[]): void {
    const { bytes } = this.local;
    for (let index = 0; index < from.length && index < to.length; index++) {
      const source = from[index] as Slot;
      const target = to[index] as Slot;
      this.localTaints?.copy(fromBase + source.offset, toBase + target.offset, target.byteCount);
      for (let byte = Math.min(source.byteCount, target.byteCount) - 1; byte >= 0; byte--) {
        bytes[toBase + target.offset + byte] = bytes[fromBase + source.offset + byte] as number;
      }
    }
  }
}
