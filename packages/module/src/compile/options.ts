import { resolve } from 'node:path';
import { checkOptions, cudaError, invalid } from '@cu/base';
import { pathOf } from '../io/files.ts';

/** How to compile CUDA C++. */
export interface CompileOptions {
  /** What messages and `__FILE__` call the source. */
  readonly name?: string;
  /**
   * The folders that `#include` looks in. A file's own folder comes first, and the toolkit's headers last.
   *
   * The working directory is not searched.
   */
  readonly includePaths?: readonly (string | URL)[];
  /** Headers that are not files: the text of each, by the name that `#include` gives. They hide files of that name. */
  readonly headers?: Readonly<Record<string, string>>;
  /** Macros. `true` and `false` become 1 and 0. */
  readonly defines?: Readonly<Record<string, string | number | bigint | boolean>>;
  /** The instances of template kernels to make, such as `scale<float>`. `module.kernel` finds them by these names. */
  readonly instantiate?: readonly string[];
  /**
   * More flags for the compiler, one to an item, such as `--use_fast_math`.
   *
   * The language is C++17 unless a flag says otherwise. A flag whose job an option does, such as `-I` or `-arch`, is
   * refused.
   */
  readonly flags?: readonly string[];
  /** What to build for, such as `sm_90`, or `compute_80` for PTX alone. By default, the devices of this machine. */
  readonly architectures?: readonly string[];
  /** Makes relocatable device code, for `Module.link`. */
  readonly relocatable?: boolean;
  /**
   * The only compiler to use. By default it is NVRTC, or nvcc for what NVRTC cannot compile, such as host code.
   *
   * | what | where it is looked for | override |
   * | --- | --- | --- |
   * | NVRTC | As NVIDIA's other libraries are | `CU_NVRTC_LIBRARY`: a file or a folder |
   * | NVRTC's builtins library | Beside NVRTC, then in the same places | |
   * | nvcc | `CUDA_HOME`, `CUDA_PATH`, the active conda environment, `PATH`, `/usr/local/cuda`, `/opt/cuda` | `CU_NVCC`: a file |
   * | NVIDIA's headers | Beside NVRTC, then in the toolkits, conda environments and wheels where libraries are looked for | `CU_CUDA_HEADERS`: folders, separated as in `PATH` |
   *
   * - Of several installations, NVRTC is given the one whose version is nearest to its own, and then the folders of
   *   others that have what that one lacks. A toolkit in `includePaths` comes first. `cu doctor` lists the folders with
   *   their versions.
   * - An error in headers of another version than NVRTC's names both versions.
   * - nvcc uses its own toolkit's, and is also given the folders of libraries that were installed apart, such as
   *   cuBLAS's wheel.
   * - CUDA 12.0's CUB needs nvcc. That of 12.9 and 13 compiles with NVRTC, if you include its parts, such as
   *   `<cub/block/block_reduce.cuh>`: `<cub/cub.cuh>` has host code.
   */
  readonly compiler?: 'nvrtc' | 'nvcc';
  /**
   * `false` neither reads nor writes the disk cache.
   *
   * A result is kept on disk under a hash of the source, every header that it may include, the options, the
   * architectures, the installed compilers and this library's own code. The compiler also reads files by itself: the
   * toolkit's headers, the host's, and those that nvcc finds through `CPATH` and the like. An entry is used only while
   * those are unchanged, and no new header hides one. The variables that steer nvcc are part of the hash. A hit loads
   * no compiler.
   *
   * | variable | default |
   * | --- | --- |
   * | `CU_CACHE_DIR` | `cu` in `$XDG_CACHE_HOME` or `~/.cache`, in `%LOCALAPPDATA%`, or in `~/Library/Caches`. Without a home folder, `cu-cache-UID` among the temporary files |
   * | `CU_CACHE_MAX_BYTES` | 256 MiB. Past it, the entries that were used longest ago are removed |
   *
   * - Any number of a user's processes may share the folder, and it may be deleted at any time. A damaged entry is made
   *   again, and a folder that cannot be written only costs time.
   * - A folder that another user owns or can write, as a member of its group too, is neither read nor written, and
   *   `cu doctor` says so. An entry with such permissions is not read either. Root counts as the user. On Windows the
   *   folder's permissions are not looked at.
   * - NVRTC does not say what it read, so cu finds the toolkit's headers by following their `#include` lines. An edit
   *   to one that the toolkit names only by a macro is not seen.
   * - A source is never cached if it, or one of its headers, has `#include MACRO` or `#include_next`. The compiler then
   *   reads the headers itself, so they must be in UTF-8, and NVRTC also looks in the working directory.
   */
  readonly cache?: boolean;
  /** Is given the compiler's warnings, if it has any, also when the result comes from the cache. */
  readonly onLog?: (log: string) => void;
}

/** The options that decide what is built, checked and in one form. */
export interface Settings {
  readonly includePaths: readonly string[];
  readonly headers: ReadonlyMap<string, string>;
  readonly defines: readonly (readonly [name: string, value: string])[];
  readonly instantiate: readonly string[];
  readonly flags: readonly string[];
  readonly architectures: readonly string[] | undefined;
  readonly relocatable: boolean;
  readonly compiler: CompileOptions['compiler'];
}

const types = { name: 'string', relocatable: 'boolean', cache: 'boolean', onLog: 'function' } as const;
const lists = ['includePaths', 'instantiate', 'flags', 'architectures'] as const;
const records = ['defines', 'headers'] as const;

const compileOptionNames: readonly string[] = [...records, ...lists, ...Object.keys(types), 'compiler'];

/** Flags that would change what is read or built without the cache knowing, and what does their job. */
const ownedFlags: readonly (readonly [RegExp, string])[] = [
  [/(^|[=, ])(-I|--include-path|-isystem|-iquote|-idirafter|--system-include)/, 'the "includePaths" option'],
  [/(^|[=, ])(--?include|-imacros|--pre-include)\b/, 'an #include line'],
  [/^(-arch|--gpu-architecture|-code|--gpu-code|-gencode|--generate-code)\b/, 'the "architectures" option'],
  [/^(-rdc|--relocatable-device-code|-dc|--device-c)(=|$)/, 'the "relocatable" option'],
  [/^(@|-optf|--options-file)/, 'the flags themselves'],
];

const isLine = (value: unknown): value is string => typeof value === 'string' && !/[\0\r\n]|\\\s*$/.test(value);

/** Checks the options of a call. `more` names those that the call has besides `CompileOptions`. */
export function settingsOf(call: string, options: CompileOptions = {}, more: readonly string[] = []): Settings {
  checkOptions(call, options, [...compileOptionNames, ...more]);
  checkShapes(call, options);
  const checked = (key: (typeof lists)[number], expected: string, pattern: RegExp): string[] =>
    Array.from(options[key] ?? [], (item) => {
      if (isLine(item) && pattern.test(item)) return item;
      throw invalid(call, `${expected} in "${key}"`, item);
    });

  const architectures = checked('architectures', "names such as 'sm_90' or 'compute_80'", /^(sm|compute)_\d+[af]?$/);
  return {
    includePaths: Array.from(options.includePaths ?? [], (path) => resolve(pathOf(call, path))),
    headers: new Map(Object.entries(options.headers ?? {}).map((header) => checkHeader(call, header))),
    defines: Object.entries(options.defines ?? {}).map((define) => checkDefine(call, define)),
    instantiate: [...new Set(checked('instantiate', "names such as 'scale<float>'", /^\s*[\p{L}_:][^;#"]*$/u))],
    flags: checked('flags', 'strings', /\S/).map((flag) => checkCompilerFlag(call, flag)),
    architectures: options.architectures && [...new Set(architectures)],
    relocatable: options.relocatable ?? false,
    compiler: options.compiler,
  };
}

function checkShapes(call: string, options: CompileOptions): void {
  const check = (key: keyof CompileOptions, expected: string, accepts: (value: unknown) => boolean): void => {
    if (options[key] !== undefined && !accepts(options[key])) {
      throw invalid(call, `${expected} for "${key}"`, options[key]);
    }
  };
  for (const [key, type] of Object.entries(types)) {
    check(key as keyof typeof types, `a ${type}`, (value) => typeof value === type);
  }
  for (const key of lists) check(key, 'an array', Array.isArray);
  for (const key of records) check(key, 'a plain object', (value) => ({}).toString.call(value) === '[object Object]');
  check('compiler', "'nvrtc' or 'nvcc'", (value) => value === 'nvrtc' || value === 'nvcc');
}

function checkHeader(call: string, [name, text]: [string, unknown]): [string, string] {
  if (!name.split('/').every((part) => /^[^\0\r\n\\"<>:]+$/.test(part) && part !== '.' && part !== '..')) {
    throw invalid(call, `relative names such as 'lib/math.cuh' in "headers"`, name);
  }
  if (typeof text !== 'string') throw invalid(call, `the text of the header "${name}"`, text);
  return [name, text];
}

function checkDefine(call: string, [name, value]: [string, unknown]): [string, string] {
  if (!/^[A-Za-z_]\w*(\([\w ,.]*\))?$/.test(name)) throw invalid(call, 'the names of macros in "defines"', name);
  if (typeof value === 'boolean') return [name, value ? '1' : '0'];
  if (isLine(value) || typeof value === 'bigint' || Number.isFinite(value)) return [name, String(value)];
  throw invalid(call, `one line of text, a finite number or a boolean for the macro ${name}`, value);
}

function checkCompilerFlag(call: string, flag: string): string {
  const [, instead] = ownedFlags.find(([pattern]) => pattern.test(flag)) ?? [];
  if (!instead) return flag;
  throw cudaError('CU_INVALID_ARGUMENT', `${call} does not take the flag ${flag}.`, `Use ${instead}.`);
}
