import { randomUUID } from 'node:crypto';
import { closeSync, createReadStream, openSync, unlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { chunkBytes, fileError } from './files.ts';

/** A temporary file, which is written and then read once. It has no name, so even a killed process leaves nothing. */
export class Spill implements Disposable {
  readonly #path = join(tmpdir(), `cu-save-${randomUUID()}`);
  #descriptor: number | undefined;

  /** Adds bytes at the end, and blocks until the system has them. */
  append(bytes: Uint8Array): void {
    try {
      if (this.#descriptor === undefined) {
        this.#descriptor = openSync(this.#path, 'wx+', 0o600);
        unlinkSync(this.#path);
      }
      writeFileSync(this.#descriptor, bytes);
    } catch (error) {
      const attempt = `The save has no room to copy the array on the device, and cannot copy it to ${tmpdir()} (set TMPDIR to choose another folder)`;
      throw fileError(attempt, error as NodeJS.ErrnoException);
    }
  }

  /** All that was appended. */
  async *chunks(): AsyncGenerator<Uint8Array> {
    const fd = this.#descriptor;
    if (fd === undefined) return;
    // The stream closes it, after any read that is under way.
    this.#descriptor = undefined;
    yield* createReadStream(this.#path, { fd, start: 0, highWaterMark: chunkBytes });
  }

  [Symbol.dispose](): void {
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = undefined;
  }
}
