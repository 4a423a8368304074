// A package declares each of NVIDIA's libraries that it uses with one descriptor, which it passes to `Backend.library`.

import { invalid, singleton } from '@cu/base';
import type { DriverFunction } from '../api/functions.ts';
import type { LibraryFiles } from '../loader/search.ts';

/** A status other than success: its value, what it means, and the way out. */
export type Status = readonly [value: number, meaning: string, remedy?: string];

/** One of NVIDIA's libraries. Its functions return a status, which is 0 for success. */
export interface LibraryDescriptor extends LibraryFiles {
  /** As NVIDIA writes it. */
  readonly title: string;
  /** Every function that a copy must have to be of use. */
  readonly functions: Readonly<Record<string, DriverFunction>>;
  /** By their C names, which become the codes of errors. */
  readonly statuses: Readonly<Record<string, Status>>;
  /** A status that is no failure: the call was taken, and goes on in the background. */
  readonly inProgress?: number;
  /** The function that gives a copy's major version, and by how much that is ahead of its CUDA's. */
  readonly major?: { readonly symbol: string; readonly aheadOfCuda: number };
  /** The function that takes NULL and says more about the last failure. */
  readonly lastError?: string;
  /** How to install it. */
  readonly advice: string;
}

/** A library's descriptor, or the name in it. */
export type BackendLibrary = LibraryDescriptor | string;

/** The descriptors that the packages on this thread have declared, by name. */
export const declaredLibraries = singleton('libraries', () => new Map<string, LibraryDescriptor>());

/** Returns `descriptor`, which its name stands for from now on. */
export function declareLibrary<const Descriptor extends LibraryDescriptor>(descriptor: Descriptor): Descriptor {
  declaredLibraries.set(descriptor.name, descriptor);
  return descriptor;
}

/** The descriptor that `library` is or names. */
export function descriptorOf(library: BackendLibrary): LibraryDescriptor {
  const descriptor = typeof library === 'string' ? declaredLibraries.get(library) : library;
  if (descriptor?.functions) return descriptor;
  const expected = `a library that has been declared (${[...declaredLibraries.keys()].join(', ')})`;
  throw invalid('library', expected, library, 'Import the package that uses the library, or bind it with koffi.');
}

/** What a backend that loads no files needs to know of a library. It need not have been declared. */
export function identityOf(library: BackendLibrary): Pick<LibraryDescriptor, 'name' | 'title'> {
  const isUndeclared = typeof library === 'string' && /^[a-z]+$/.test(library) && !declaredLibraries.has(library);
  return isUndeclared ? { name: library, title: library } : descriptorOf(library);
}
