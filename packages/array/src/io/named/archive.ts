// What the formats of named arrays have in common.

import type { Header } from '../npy/header.ts';
import type { Origin } from '../npy/source.ts';

/** An array in a file. Its header has been checked against the file's length. */
export interface StoredArray {
  readonly origin: Origin;
  readonly header: Header;
  /** Fills `into` with the bytes of its elements from `offset` on. Calls come in order, and do not wait for each other. */
  read(into: Uint8Array, offset: number): Promise<void>;
  /** Lets go of what reading has needed. It may be called twice. */
  close?(): void;
}

/** A file of named arrays, open for reading. */
export interface Archive {
  readonly names: readonly string[];
  /** One of `names`. It throws for an array that cannot be loaded, which does not keep the others from loading. */
  find(name: string): Promise<StoredArray> | StoredArray;
}

/** An array to be written: its bytes, with any header of its own. */
export interface Member {
  readonly name: string;
  readonly byteLength: number;
  chunks(): AsyncIterable<Uint8Array>;
}

/** The remedy for an array that cannot be loaded. */
export const leaveItOut = 'To load the other arrays, choose them with "names".';

/** A name, or any other value from a file, made short and safe to print. */
export function quote(value: unknown): string {
  const isFlat = (each: unknown): boolean => typeof each !== 'object' || each === null;
  // Lists in a header can be nested too deep for JSON.stringify.
  if (!isFlat(value) && !(Array.isArray(value) && value.every(isFlat))) return 'a nested value';
  const text = JSON.stringify(value) ?? 'missing';
  return text.length > 200 ? `${text.slice(0, 200)}...` : text;
}

/** What errors call one array of a file. */
export function originOf(file: Origin, name: string): Origin {
  return { call: file.call, name: `${quote(name)} in ${file.name}` };
}

/** Whether a relative path could lead out of its folder, on any system. */
export function leavesFolder(path: string): boolean {
  return /^\/|^[a-z]:|[\\\0]/i.test(path) || path.split('/').includes('..');
}
