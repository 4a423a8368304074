import { bytesOf, cudaError, loadExternal, runtime } from '@cu/base';
import type * as Koffi from 'koffi';
import { uninterrupted } from './termination.ts';

/** A native library that has been opened. */
export type NativeLibrary = Pick<Koffi.LibraryHandle, 'func'>;

/** The functions of koffi inside which a thread can safely be terminated. */
const interruptible = ['address', 'view', 'alloc', 'free', 'decode'] as const;
/** Those inside which termination aborts the process, as it does inside `load` and a library's `func`. */
const fragile = ['array', 'config', 'struct', 'type'] as const;

/** The part of koffi that these packages use. A thread may be terminated at any moment while it uses this. */
export interface SafeKoffi extends Pick<typeof Koffi, (typeof interruptible | typeof fragile)[number]> {
  load(path: string | null): NativeLibrary;
}

type AnyFunction = (...args: unknown[]) => unknown;

let loaded: SafeKoffi | undefined;

/** koffi, loaded on first use. Its exports, settings and type names are left alone, because the program may use it too. */
export function koffi(): SafeKoffi {
  loaded ??= loadKoffi();
  return loaded;
}

function loadKoffi(): SafeKoffi {
  const raw = uninterrupted(requireKoffi);
  return Object.fromEntries([
    ...interruptible.map((name) => [name, raw[name]]),
    ...fragile.map((name) => [name, guarded(raw[name] as AnyFunction)]),
    ['load', (path: string | null) => guardedLibrary(uninterrupted(() => raw.load(path)))],
  ]);
}

function requireKoffi(): typeof Koffi {
  try {
    return loadExternal(import.meta.url, 'koffi');
  } catch (error) {
    throw cudaError(
      'CU_NO_KOFFI',
      'koffi, the package through which cu calls native code, could not be loaded.',
      String((error as Error).message).split('\n')[0] as string,
      'Install it on this machine with its optional dependencies (`npm install koffi`). A bundle needs it in a node_modules folder beside or above it.',
      runtime === 'Deno' && 'Deno also needs a node_modules folder, and permission: `deno run -A`.',
    );
  }
}

function guarded(native: AnyFunction): AnyFunction {
  return (...args) => uninterrupted(() => native(...args));
}

function guardedLibrary(library: Koffi.LibraryHandle): NativeLibrary {
  const bind = guarded(library.func.bind(library) as AnyFunction);
  const func: AnyFunction = (...declaration) => {
    const native = bind(...declaration) as AnyFunction;
    // Plain types are given by name. A call that passes only those is safe, and pays nothing.
    const passesStruct = declaration.flat().some((type) => typeof type === 'object');
    return passesStruct ? guarded(native) : native;
  };
  return { func } as NativeLibrary;
}

/**
 * Makes a view fit for koffi, on a runtime that needs it. Deno passes no `DataView`, and Bun moves a small array when its
 * `buffer` is first read.
 */
export const adaptView = runtime === 'Node' ? undefined : (view: ArrayBufferView | null) => view && bytesOf(view);

/** The address of a typed array's first byte. It stays good for as long as the array's buffer does. */
export function hostAddress(view: ArrayBufferView): number {
  return Number(koffi().address(adaptView ? adaptView(view) : view));
}

/** An array that starts at `address`, for a call that only takes the address. It must never be read. */
export function viewAt(address: number): Uint8Array {
  return new Uint8Array(koffi().view(BigInt(address), 1));
}

const libcPrototypes = {
  calloc: 'uintptr_t calloc(size_t, size_t)',
  free: 'void free(uintptr_t)',
  memcpy: 'void memcpy(void *, const void *, size_t)',
  memcpyAt: 'void memcpy(uintptr_t, uintptr_t, size_t)',
  memset: 'void memset(void *, int, size_t)',
  getenv: 'const char *getenv(const char *)',
  ...(process.platform === 'win32' && { putenv: 'int _putenv_s(const char *, const char *)' }),
  ...(process.platform !== 'win32' && {
    dlopen: 'void *dlopen(const char *, int)',
    getpagesize: 'int getpagesize(void)',
    setenv: 'int setenv(const char *, const char *, int)',
  }),
  ...(process.platform === 'linux' && { madvise: 'int madvise(uintptr_t, size_t, int)' }),
};

/** A C function, as koffi binds it. */
export type NativeFunction = ReturnType<NativeLibrary['func']>;

type Libc = { readonly [Name in keyof typeof libcPrototypes]: NativeFunction };

let boundLibc: Libc | undefined;

/** The functions of the C library that we use. */
export function libc(): Libc {
  if (!boundLibc) {
    const library = koffi().load(process.platform === 'win32' ? 'msvcrt.dll' : null);
    const entries = Object.entries(libcPrototypes).map(([name, prototype]) => [name, library.func(prototype)]);
    boundLibc = Object.fromEntries(entries) as Libc;
  }
  return boundLibc;
}

/** The size of the host's pages: 4 KiB on x64 and on Windows, and often 16 or 64 KiB on ARM. */
export function hostPageBytes(): number {
  return libc().getpagesize?.() ?? 4096;
}

const RTLD_NOW_NODELETE = 0x1002;
const GET_MODULE_HANDLE_EX_FLAG_PIN = 1;

/**
 * Opens a library for the rest of the process. koffi unloads one when the thread that opened it ends, which crashes
 * the process if the library has threads of its own, as NVIDIA's do.
 */
export function openForGood(path: string): NativeLibrary {
  const library = koffi().load(path);
  const { dlopen } = libc();
  if (dlopen) {
    dlopen(path, RTLD_NOW_NODELETE);
  } else {
    const pin = koffi().load('kernel32.dll').func('int GetModuleHandleExW(uint32_t, const char16_t *, void *)');
    pin(GET_MODULE_HANDLE_EX_FLAG_PIN, path, new BigUint64Array(1));
  }
  return library;
}
