// Where `load` gets its bytes: a file or a stream.

import { type FileHandle, open } from 'node:fs/promises';
import { bytesOf, type CudaError, cudaError, show, unlessAborted } from '@cu/base';
import { fileError } from './files.ts';

/** What errors say of some bytes: which call reads them, and what they are called. */
export interface Origin {
  readonly call: string;
  readonly name: string;
}

/** Bytes that are read once, in order. */
export interface Source extends Origin {
  /** How many bytes are left, if that is known. */
  readonly remaining: number | undefined;
  /** Fills `into` unless the bytes end first, and gives the count that it read. */
  read(into: Uint8Array): Promise<number>;
  close(): Promise<void> | void;
}

/** The error for bytes that are no array of ours. */
export function invalidFile({ call, name }: Origin, reason: string, ...remedy: string[]): CudaError {
  return cudaError('CU_INVALID_FILE', `${call} cannot read ${name}: ${reason}.`, ...remedy);
}

/** Fills `into` from a position, or from the file's own, unless the file ends first. Gives the count that it read. */
export async function readInto(file: FileHandle, into: Uint8Array, position: number | null): Promise<number> {
  let filled = 0;
  while (filled < into.length) {
    const { bytesRead } = await file.read(
      into,
      filled,
      into.length - filled,
      position === null ? null : position + filled,
    );
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  return filled;
}

/** Opens a file. It may also be a pipe, whose length nobody knows. */
export async function fileSource(call: string, path: string): Promise<Source> {
  const fail = (cause: Error): never => {
    throw fileError(`${call} cannot read ${path}`, cause);
  };
  const file = await open(path).catch(fail);
  const stats = await file.stat().catch((cause) => file.close().then(() => fail(cause)));
  let position = 0;
  return {
    call,
    name: path,
    get remaining() {
      return stats.isFile() ? stats.size - position : undefined;
    },
    async read(into) {
      const filled = await readInto(file, into, null).catch(fail);
      position += filled;
      return filled;
    },
    close: () => file.close(),
  };
}

/** Starts to read a stream. Closing it destroys the stream. */
export function streamSource(origin: Origin, stream: AsyncIterable<unknown>, signal?: AbortSignal): Source {
  const { destroy } = stream as { destroy?: () => void };
  const chunks = stream[Symbol.asyncIterator]();
  let rest: Uint8Array = new Uint8Array(0);
  const source: Source = {
    ...origin,
    remaining: undefined,
    async read(into) {
      let filled = 0;
      while (filled < into.length) {
        if (rest.length === 0) {
          signal?.throwIfAborted();
          const { done, value } = await unlessAborted(chunks.next(), signal);
          if (done) break;
          if (!ArrayBuffer.isView(value)) {
            throw invalidFile(source, `it gave ${show(value)} instead of bytes`, 'Open it without an encoding.');
          }
          rest = bytesOf(value);
        }
        const part = rest.subarray(0, into.length - filled);
        into.set(part, filled);
        filled += part.length;
        rest = rest.subarray(part.length);
      }
      return filled;
    },
    close() {
      // An iterator's `return` waits behind a `next` that may never settle, so it is neither awaited nor relied on.
      Promise.resolve(chunks.return?.()).catch(() => {});
      destroy?.call(stream);
    },
  };
  return source;
}
