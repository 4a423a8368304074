// What NVIDIA's libraries make in a context. Each is a row of the ledger, so that any thread can destroy it.

import type { Backend } from '@cu/driver';

const destroyers = {
  'cuBLAS handle': (cu, handle) => cu.library('cublas')?.cublasDestroy(handle),
  'cuFFT plan': (cu, plan) => cu.library('cufft')?.cufftDestroy(plan),
} satisfies Record<string, (cu: Backend, handle: never) => void>;

/** What a library's object is. */
export type LibraryObjectKind = keyof typeof destroyers;

const kinds = Object.keys(destroyers) as LibraryObjectKind[];

/** The key of the rows of this kind. */
export function libraryObjectKey(kind: LibraryObjectKind): number {
  return kinds.indexOf(kind);
}

/** Has its library destroy an object. Its context must be current, and no work may be using it. */
export function destroyLibraryObject(cu: Backend, handle: number, key: number): void {
  destroyers[kinds[key] as LibraryObjectKind](cu, handle as never);
}
