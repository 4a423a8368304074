import { createRequire } from 'node:module';
import type * as Koffi from 'koffi';

/** A native library that has been opened. */
export type NativeLibrary = Koffi.LibraryHandle;

let loaded: typeof Koffi | undefined;

/** koffi, loaded on first use. Its settings and type names are left alone, because the program may use it too. */
export function koffi(): typeof Koffi {
  loaded ??= createRequire(import.meta.url)('koffi') as typeof Koffi;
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

/** Binds a function of the C library, which the process has already loaded. */
export function libcFunction(prototype: string): ReturnType<NativeLibrary['func']> {
  return koffi()
    .load(process.platform === 'win32' ? 'msvcrt.dll' : null)
    .func(prototype);
}

const RTLD_NOW_NODELETE = 0x1002;
const GET_MODULE_HANDLE_EX_FLAG_PIN = 1;

/**
 * Opens a library for the rest of the process. koffi unloads one when the thread that opened it ends, which crashes
 * the process if the library has threads of its own, as NVIDIA's do.
 */
export function openForGood(path: string): NativeLibrary {
  const library = koffi().load(path);
  if (process.platform === 'win32') {
    const pin = koffi().load('kernel32.dll').func('int GetModuleHandleExW(uint32_t, const char16_t *, void *)');
    pin(GET_MODULE_HANDLE_EX_FLAG_PIN, path, new BigUint64Array(1));
  } else {
    libcFunction('void *dlopen(const char *, int)')(path, RTLD_NOW_NODELETE);
  }
  return library;
}
