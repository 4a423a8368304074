import { writeSync } from 'node:fs';

const retryMs = 1;
/** The driver also prints by itself now and then. */
const maxPending = 64;

/** What one launch prints to one of the process's outputs. Like the driver's buffer, a full one drops the oldest. */
export class PrintfBuffer {
  #text = '';

  constructor(
    readonly descriptor: number,
    readonly maxBytes: number,
  ) {}

  /** Adds text that has one character for each byte. */
  add(text: string): void {
    this.#text += text;
    if (this.#text.length > 2 * this.maxBytes) this.#trim();
  }

  /** Writes to the descriptor itself: `process.stdout` would go by way of the main thread, which may be blocked. */
  flush(): void {
    this.#trim();
    const bytes = Buffer.from(this.#text, 'latin1');
    this.#text = '';
    for (let done = 0; done < bytes.length; ) {
      try {
        done += writeSync(this.descriptor, bytes, done);
      } catch (error) {
        // A closed output loses the text, as with C's printf. A full pipe does not block, since Node has made it so.
        if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') return;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, retryMs);
      }
    }
  }

  /** Keeps what fits, from the start of a line where there is one. */
  #trim(): void {
    const excess = this.#text.length - this.maxBytes;
    if (excess > 0)
      this.#text = this.#text.slice(Math.max(this.#text.slice(0, -1).indexOf('\n', excess - 1) + 1, excess));
  }
}

/** What launches that have ended have printed. As on a GPU, a wait prints it and a query does not. */
export class PendingOutput {
  readonly #buffers: PrintfBuffer[] = [];

  add(buffer: PrintfBuffer): void {
    if (this.#buffers.push(buffer) > maxPending) this.flush();
  }

  flush(): void {
    for (let next = this.#buffers.shift(); next; next = this.#buffers.shift()) next.flush();
  }
}
