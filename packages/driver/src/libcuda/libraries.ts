// Finds and binds the libraries that share the driver's contexts.

import { argumentCheck } from '../arguments.ts';
import type { LibraryAccount } from '../backend.ts';
import { codeOfStatus, libraryFailure, tableOf } from '../libraries/failure.ts';
import type { LibraryTable } from '../libraries/library.ts';
import type { BackendLibrary } from '../libraries/tables.ts';
import { LibraryLoader, type OpenLibrary } from '../library-loader.ts';
import { compile, type Method } from './binding.ts';
import { clearFirstOutput } from './marshal.ts';

/** The end of a search for a library. */
export interface FoundLibrary extends LibraryAccount {
  readonly methods: Readonly<Record<string, Method>> | null;
}

const MAJOR_VERSION = 0;

/** Binds the first copy of a library that is of use with a driver of this version. */
export function findLibrary(name: BackendLibrary, driverVersion: number): FoundLibrary {
  const table = tableOf(name);
  const loader = new LibraryLoader(name);
  for (let copy = loader.next(); copy; copy = loader.next()) {
    const flaw = flawOf(copy, table, Math.floor(driverVersion / 1000));
    if (!flaw) return { methods: bindLibrary(name, copy), path: copy.path, whyNot: [] };
    loader.reject(copy.path, flaw);
  }
  const whyNot = [`No usable ${table.title} was found.`, ...loader.account(), table.advice];
  return { methods: null, path: null, whyNot };
}

function flawOf({ library }: OpenLibrary, { functions, major }: LibraryTable, driverMajor: number): string | undefined {
  for (const { symbol } of [...Object.values(functions), ...(major ? [major] : [])]) {
    try {
      library.func(symbol, 'int', []);
    } catch {
      return `it has no ${symbol}`;
    }
  }
  if (!major) return undefined;
  const version = new Int32Array(1);
  library.func(major.symbol, 'int', ['int', 'void *'])(MAJOR_VERSION, version);
  const cuda = (version[0] as number) - major.aheadOfCuda;
  if (cuda > driverMajor) return `it is for CUDA ${cuda}, and the driver is for CUDA ${driverMajor}`;
  return cuda < 12 ? `it is for CUDA ${cuda}, and 12 is the oldest that is supported` : undefined;
}

function bindLibrary(library: BackendLibrary, copy: OpenLibrary): Record<string, Method> {
  const { functions, inProgress, lastError } = tableOf(library);
  const methods: Record<string, Method> = {};
  for (const [name, row] of Object.entries(functions)) {
    const fail = (status: number, args: unknown[]): never => {
      const code = codeOfStatus(library, status);
      const details = [
        code === 'CU_LIBRARY_FAILED' && `Its status was ${status}.`,
        lastError && methods[lastError]?.(null),
      ];
      throw libraryFailure(library, name, args, code, details.filter(Boolean).join('\n'));
    };
    const method = compile(copy, row, argumentCheck(name, row), fail, inProgress);
    const makesHandle = row.params.some(({ out, passing }) => out && passing === 'handle');
    methods[name] = makesHandle ? startingFromNull(method) : method;
  }
  return Object.freeze(methods);
}

/** A library that fails before it has made a handle may take what the last call left there for one. */
function startingFromNull(method: Method): Method {
  return (...args) => {
    clearFirstOutput();
    return method(...args);
  };
}
