import { createRequire } from 'node:module';
import type * as Koffi from 'koffi';
import { checkMappings } from './mappings.ts';

/** A native library that has been opened. */
export type NativeLibrary = Koffi.LibraryHandle;

let loaded: typeof Koffi | undefined;

/** koffi, loaded on first use. Its settings and type names are left alone, because the program may use it too. */
export function koffi(): typeof Koffi {
  if (!loaded) {
    checkMappings();
    loaded = createRequire(import.meta.url)('koffi') as typeof Koffi;
  }
  return loaded;
}

/** The address of a typed array's first byte. It stays good for as long as the array's buffer does. */
export function hostAddress(view: ArrayBufferView): number {
  return Number(koffi().address(view));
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
  ...(process.platform !== 'win32' && { dlopen: 'void *dlopen(const char *, int)' }),
  ...(process.platform === 'linux' && { madvise: 'int madvise(uintptr_t, size_t, int)' }),
};

/** A C function, as koffi binds it. */
export type NativeFunction = ReturnType<NativeLibrary['func']>;

type Libc = { readonly [Name in keyof typeof libcPrototypes]: NativeFunction };

let boundLibc: Libc | undefined;

/**
 * The functions of the C library that we use. koffi aborts the process if a Worker is terminated while it loads or
 * binds a function, so all are bound at once, in the thread's first use of CUDA.
 */
export function libc(): Libc {
  if (!boundLibc) {
    const library = koffi().load(process.platform === 'win32' ? 'msvcrt.dll' : null);
    const entries = Object.entries(libcPrototypes).map(([name, prototype]) => [name, library.func(prototype)]);
    boundLibc = Object.fromEntries(entries) as Libc;
  }
  return boundLibc;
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
