// Any thread may have to destroy a library's handle, even one that never imported the package that made it.

import { fn } from '../api/functions.ts';
import { type Param, paramType } from '../api/params.ts';
import { declaredLibraries, type LibraryDescriptor } from '../libraries/descriptor.ts';
import { ncclLibrary } from '../libraries/nccl.ts';
import type { Backend } from './backend.ts';

/** How to destroy one kind of handle. It is plain JSON, so that it can be kept in shared memory. */
export interface ReleaseSpec {
  /** The name in the library's descriptor. */
  readonly library: string;
  /** The key of the function in the descriptor, and its C symbol. */
  readonly function: string;
  readonly symbol: string;
  /** Whether the handle is a pointer or an `int` in C. */
  readonly handleType: 'handle' | 'int';
}

/** The spec for a function of `library` whose only argument is the handle that it destroys. */
export function releaseSpec<Library extends LibraryDescriptor>(
  library: Library,
  name: keyof Library['functions'] & string,
): ReleaseSpec {
  const { symbol, params } = library.functions[name] as LibraryDescriptor['functions'][string];
  const handleType = (params[0] as Param).passing as ReleaseSpec['handleType'];
  return { library: library.name, function: name, symbol, handleType };
}

/** Destroys a handle, through the copy of its library that the process has loaded. Its context must be current. */
export function destroyLibraryHandle(backend: Backend, spec: ReleaseSpec, handle: number): void {
  const library = backend.library(declaredLibraries.get(spec.library) ?? partialDescriptor(spec));
  (library?.[spec.function] as ((handle: number) => void) | undefined)?.(handle);
}

const partialDescriptors = new Map<string, LibraryDescriptor>();

/** A descriptor of the one function. It needs no file names, since the thread that made the handle has found the file. */
function partialDescriptor({ library: name, function: key, symbol, handleType }: ReleaseSpec): LibraryDescriptor {
  const functions = { [key]: fn(symbol, paramType('void *', handleType)('handle')) };
  if (!partialDescriptors.has(symbol)) {
    partialDescriptors.set(symbol, { name, title: name, majors: [], functions, statuses: {}, advice: '' });
  }
  return partialDescriptors.get(symbol) as LibraryDescriptor;
}

/** How any thread ends a communicator: after its work, or at once. */
export const ncclReleases = {
  ncclCommDestroy: releaseSpec(ncclLibrary, 'ncclCommDestroy'),
  ncclCommAbort: releaseSpec(ncclLibrary, 'ncclCommAbort'),
};
