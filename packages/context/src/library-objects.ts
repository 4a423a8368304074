// What NVIDIA's libraries make in a context. Each is a row of the ledger, so that any thread can destroy it.

import type { Backend } from '@cu/driver';
import { destroyLibraryHandle, type ReleaseSpec } from '@cu/driver/internal';

const destroyers = {
  'cuBLAS handle': { library: 'cublas', function: 'cublasDestroy', symbol: 'cublasDestroy_v2', handleType: 'handle' },
  'cuFFT plan': { library: 'cufft', function: 'cufftDestroy', symbol: 'cufftDestroy', handleType: 'int' },
} satisfies Record<string, ReleaseSpec>;

/** What a library's object is. */
export type LibraryObjectKind = keyof typeof destroyers;

const kinds = Object.keys(destroyers) as LibraryObjectKind[];

/** The key of the rows of this kind. */
export function libraryObjectKey(kind: LibraryObjectKind): number {
  return kinds.indexOf(kind);
}

/** Has its library destroy an object. Its context must be current, and no work may be using it. */
export function destroyLibraryObject(cu: Backend, handle: number, key: number): void {
  destroyLibraryHandle(cu, destroyers[kinds[key] as LibraryObjectKind], handle);
}
