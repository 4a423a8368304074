// A blocking copy cannot use libuv's threads, whose results arrive through the event loop. So it has a crew of Workers,
// which take blocks of the copy as they are able. The caller takes blocks too, and so never waits for one to start.

import { availableParallelism } from 'node:os';
import { now } from '@cu/base';
import { startHelper } from './helper.ts';
import { libc } from './native.ts';

const blockBytes = 256 << 10;
const crewSize = Math.min(3, availableParallelism() - 1);
/** A Worker that has had nothing to do for this long ends. */
const idleMs = 5000;
/** How long a Worker stays awake for the next chunk, since waking it takes as long as copying a few blocks. */
const alertMs = 0.5;
/** A block that takes this long was taken by a Worker that has died. */
const lostMs = 5000;

const counts = { untaken: 0, uncopied: 1, crew: 2 };

/** Without the Worker a copy is only slower, so its failures pass. */
function startCopier(memory: SharedArrayBuffer): void {
  try {
    startHelper('#copy-worker', {}, memory)
      .on('error', () => {})
      .unref();
  } catch {}
}

/** One copy at a time, in shared memory. Its addresses are good for as long as a block is uncopied. */
export class CopyBoard {
  readonly memory: SharedArrayBuffer;
  readonly #counts: Int32Array;
  readonly #job: Float64Array;
  readonly #memcpy = libc().memcpyAt;

  constructor(memory: SharedArrayBuffer = new SharedArrayBuffer(40)) {
    this.memory = memory;
    this.#counts = new Int32Array(memory, 0, 4);
    this.#job = new Float64Array(memory, 16, 3);
  }

  /** Starts Workers until there is a full crew. */
  muster(): void {
    while (Atomics.load(this.#counts, counts.crew) < crewSize) {
      Atomics.add(this.#counts, counts.crew, 1);
      startCopier(this.memory);
    }
  }

  /** Copies between two addresses, with whatever help there is. */
  copy(destination: number, source: number, byteCount: number): void {
    const blockCount = Math.ceil(byteCount / blockBytes);
    this.#job.set([destination, source, byteCount]);
    Atomics.store(this.#counts, counts.uncopied, blockCount);
    Atomics.store(this.#counts, counts.untaken, blockCount);
    Atomics.notify(this.#counts, counts.untaken);
    this.#takeBlocks();

    const deadline = now() + lostMs;
    while (Atomics.load(this.#counts, counts.uncopied) > 0) {
      if (now() < deadline) continue;
      this.#memcpy(destination, source, byteCount);
      return;
    }
  }

  /** A Worker's whole life. */
  serve(): void {
    while (Atomics.wait(this.#counts, counts.untaken, 0, idleMs) !== 'timed-out') {
      for (let until = now() + alertMs; now() < until; ) {
        if (this.#takeBlocks()) until = now() + alertMs;
      }
    }
    Atomics.sub(this.#counts, counts.crew, 1);
  }

  /** Copies blocks until none is untaken, and says whether there were any. */
  #takeBlocks(): boolean {
    for (let tookAny = false; ; ) {
      const left = Atomics.load(this.#counts, counts.untaken);
      if (left === 0) return tookAny;
      if (Atomics.compareExchange(this.#counts, counts.untaken, left, left - 1) !== left) continue;
      const [destination, source, byteCount] = this.#job as unknown as [number, number, number];
      const offset = (Math.ceil(byteCount / blockBytes) - left) * blockBytes;
      this.#memcpy(destination + offset, source + offset, Math.min(blockBytes, byteCount - offset));
      Atomics.sub(this.#counts, counts.uncopied, 1);
      tookAny = true;
    }
  }
}
