// Where the compilers are. Nothing is loaded or run here, so that a cache hit pays for neither.

import { realpathSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import { environment } from '@cu/base';
import { searchLibrary } from '@cu/driver/internal';
import { isFile, statOf } from '../io/files.ts';
import { isToolkitFolder } from './sources.ts';

/** What this machine has for compiling. */
export interface Toolchain {
  readonly nvcc: string | undefined;
  /** The folders that may hold the toolkit's libraries, best first. */
  readonly libraryFolders: readonly string[];
  /** The folders of the toolkit's headers, such as cuda_fp16.h, which NVRTC does not look for by itself. */
  readonly includePaths: readonly string[];
  /** Changes whenever a compiler does. */
  readonly stamp: string;
}

/** The variables that decide which compilers are found. */
const searchVariables = 'CU_NVRTC_LIBRARY CU_NVCC CUDA_HOME CUDA_PATH CONDA_PREFIX VIRTUAL_ENV LD_LIBRARY_PATH PATH';

/** The variables from which nvcc, its profile and the host's compiler take flags, folders of headers, or their parts. */
const compilerVariables = `NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS NVCC_CCBIN INCLUDES SYSTEM_INCLUDES CUDAFE_FLAGS PTXAS_FLAGS
  CPATH CPLUS_INCLUDE_PATH C_INCLUDE_PATH GCC_EXEC_PREFIX COMPILER_PATH CCC_OVERRIDE_OPTIONS SOURCE_DATE_EPOCH
  INCLUDE EXTERNAL_INCLUDE CL _CL_`;

const isWindows = process.platform === 'win32';

const usualToolkits = ['/usr/local/cuda', '/opt/cuda'];
const toolkitLibraries = ['lib64', 'lib', 'lib/x64', 'targets/x86_64-linux/lib', 'targets/sbsa-linux/lib'];

/** It decides which file a library's bare name stands for. */
const loaderCache = '/etc/ld.so.cache';

let last: { readonly state: string; readonly toolchain: Toolchain } | undefined;

/** Looks once for each state of the environment. */
export function toolchain(): Toolchain {
  const state = JSON.stringify(valuesOf(`${searchVariables} ${compilerVariables}`));
  if (last?.state !== state) last = { state, toolchain: search() };
  return last.toolchain;
}

/** The folders of the user's own headers that the environment adds to nvcc's search. */
export function foldersOfVariables(): string[] {
  return valuesOf('CPATH CPLUS_INCLUDE_PATH')
    .flatMap((value) => value?.split(delimiter) ?? [])
    .filter((folder) => isAbsolute(folder) && !isToolkitFolder(dirname(folder)));
}

function valuesOf(names: string): (string | undefined)[] {
  const variables = environment();
  return names.split(/\s+/).map((name) => variables[name]);
}

/** What tells one version of a file from another. */
export function stampOf(path: string): string {
  const stats = statOf(path);
  return stats ? `${realpathSync.native(path)} ${stats.size} ${stats.mtimeMs}` : path;
}

function search(): Toolchain {
  const { candidates, folders } = searchLibrary('nvrtc');
  const nvcc = findNvcc();
  const copies = candidates.filter(isFile).map((path) => realpathSync.native(path));
  const roots = [...(nvcc ? [join(realpathSync(nvcc), '../..')] : []), ...namedToolkits(), ...usualToolkits];
  const inToolkits = roots.flatMap((root) => toolkitLibraries.map((folder) => join(root, folder)));
  const libraryFolders = [...new Set([...copies.map(dirname), ...folders, ...inToolkits])];
  const headers = libraryFolders
    .flatMap((folder) => [join(folder, '../include'), join(folder, '../../include')])
    .find(isToolkitFolder);

  const files = [
    ...candidates,
    candidates.every(isAbsolute) ? '' : loaderCache,
    nvcc ?? '',
    (nvcc && findProgram(isWindows ? 'cl' : 'gcc', pathFolders())) ?? '',
    headers ? join(headers, 'cuda_fp16.h') : '',
  ];
  return {
    nvcc,
    libraryFolders,
    includePaths: headers ? [headers, join(headers, 'cccl')] : [],
    stamp: JSON.stringify([files.map(stampOf), valuesOf(compilerVariables)]),
  };
}

function namedToolkits(): string[] {
  const { CUDA_HOME, CUDA_PATH, CONDA_PREFIX } = environment();
  return [CUDA_HOME, CUDA_PATH, CONDA_PREFIX].flatMap((root) => root || []);
}

function findNvcc(): string | undefined {
  const { CU_NVCC } = environment();
  if (CU_NVCC) return isFile(CU_NVCC) ? resolve(CU_NVCC) : undefined;
  const bin = (root: string): string => join(root, 'bin');
  return findProgram('nvcc', [...namedToolkits().map(bin), ...pathFolders(), ...usualToolkits.map(bin)]);
}

function pathFolders(): string[] {
  return (environment().PATH ?? '').split(delimiter);
}

function findProgram(name: string, folders: readonly string[]): string | undefined {
  return folders
    .filter(isAbsolute)
    .map((folder) => join(folder, isWindows ? `${name}.exe` : name))
    .find(isFile);
}
