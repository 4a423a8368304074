import { Spinner } from './spinner.ts';

const [asked, answered] = [0, 16];
const fieldsOffset = 128;
const payloadOffset = 512;

/** How many bytes cross at a time. */
export const payloadBytes = 256 << 10;

/**
 * The shared memory of one connection. The client writes a request and counts it; the service overwrites it with the
 * reply and counts that. Neither ever holds a lock, so either may be terminated at any point.
 */
export class Mailbox {
  readonly fields: Float64Array;
  readonly payload: Buffer;
  readonly #counts: Int32Array;
  readonly #spinner = new Spinner();

  constructor(readonly memory = new SharedArrayBuffer(payloadOffset + payloadBytes)) {
    this.#counts = new Int32Array(memory, 0, fieldsOffset / 4);
    this.fields = new Float64Array(memory, fieldsOffset, (payloadOffset - fieldsOffset) / 8);
    this.payload = Buffer.from(memory, payloadOffset);
  }

  /** Whether a request has been sent and not yet answered. */
  get isPending(): boolean {
    return Atomics.load(this.#counts, asked) !== Atomics.load(this.#counts, answered);
  }

  send(): void {
    Atomics.add(this.#counts, asked, 1);
  }

  answer(): void {
    Atomics.add(this.#counts, answered, 1);
    Atomics.notify(this.#counts, answered);
  }

  /** Blocks until the request is answered, and says whether that was within `timeoutMs`. */
  awaitAnswer(timeoutMs: number): boolean {
    const previous = (Atomics.load(this.#counts, asked) - 1) | 0;
    if (this.#spinner.sawChange(this.#counts, answered, previous)) return true;
    Atomics.wait(this.#counts, answered, previous, timeoutMs);
    // The wake-up may have been that of the request before, whose answer was seen while spinning.
    return !this.isPending;
  }
}
