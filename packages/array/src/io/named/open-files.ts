// Files that are read at any position, by several reads at once.

import { constants, type FileHandle, open } from 'node:fs/promises';
import { fileError } from '../npy/files.ts';
import { invalidFile, type Origin, readInto } from '../npy/source.ts';

/** A regular file that is open. Its `name` is its path. */
export interface OpenFile extends Origin {
  readonly fd: number;
  readonly byteLength: number;
  /** Fills `into` from a position, and gives it back. */
  read<Bytes extends Uint8Array>(into: Bytes, position: number): Promise<Bytes>;
}

/** The files that one call has opened. */
export class OpenFiles {
  readonly #call: string;
  readonly #handles: FileHandle[] = [];

  constructor(call: string) {
    this.#call = call;
  }

  async open(path: string): Promise<OpenFile> {
    const origin = { call: this.#call, name: path };
    const fail = (cause: Error): never => {
      throw fileError(`${this.#call} cannot read ${path}`, cause);
    };
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    const handle = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch(fail);
    this.#handles.push(handle);
    const stats = await handle.stat().catch(fail);
    if (!stats.isFile()) {
      if (stats.isDirectory())
        throw invalidFile(origin, 'it is a folder', 'Name a file in it, or its index of shards.');
      throw invalidFile(origin, 'it is not a regular file', 'Copy its contents to one first.');
    }
    return {
      ...origin,
      fd: handle.fd,
      byteLength: stats.size,
      async read(into, position) {
        if ((await readInto(handle, into, position).catch(fail)) === into.length) return into;
        throw invalidFile(origin, 'it became shorter while it was read', 'Wait for what is writing it to finish.');
      },
    };
  }

  /** Closes them all, after the reads that are under way. */
  async close(): Promise<void> {
    await Promise.allSettled(this.#handles.map((handle) => handle.close()));
  }
}

/** Calls `fn`, and then closes the files that it has opened. */
export function withFiles<T>(call: string, fn: (files: OpenFiles) => Promise<T>): Promise<T> {
  const files = new OpenFiles(call);
  return fn(files).finally(() => files.close());
}

/** Up to `byteLength` bytes from the start of a file. */
export function startOf(file: OpenFile, byteLength: number): Promise<Buffer> {
  return file.read(Buffer.alloc(Math.min(byteLength, file.byteLength)), 0);
}
