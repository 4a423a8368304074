import { argumentCheck } from '../arguments.ts';
import type { AsyncMethods, LibraryAccount } from '../backend.ts';
import { cudaError } from '../error.ts';
import type { ContextHandle } from '../handles.ts';
import { tableOf } from './failure.ts';
import type { BackendLibrary, LibraryApi } from './tables.ts';

/** Makes a backend's `libraryAsync` from its way of making one call. */
export function asyncMethods<Name extends BackendLibrary>(
  library: Name,
  { whyNot }: LibraryAccount,
  call: (context: ContextHandle, name: string, args: unknown[]) => Promise<unknown>,
): AsyncMethods<LibraryApi<Name>> {
  if (whyNot.length > 0) throw cudaError('CU_NO_LIBRARY', ...whyNot);
  const methods = Object.entries(tableOf(library).functions).map(([name, row]) => [
    name,
    async (context: ContextHandle, ...args: unknown[]) => {
      argumentCheck(name, row)(args);
      return call(context, name, args);
    },
  ]);
  return Object.fromEntries(methods);
}
