// Where the compilers are. Nothing is loaded or run here, so that a cache hit pays for neither.

import { realpathSync, statSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import { searchLibrary } from '@cu/driver/internal';
import { isFile } from '../files.ts';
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

const variables =
  'CU_NVRTC_LIBRARY CU_NVCC CUDA_HOME CUDA_PATH CONDA_PREFIX VIRTUAL_ENV LD_LIBRARY_PATH PATH NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS NVCC_CCBIN';

const usualToolkits = ['/usr/local/cuda', '/opt/cuda'];
const toolkitLibraries = ['lib64', 'lib', 'lib/x64', 'targets/x86_64-linux/lib', 'targets/sbsa-linux/lib'];

/** It decides which file a library's bare name stands for. */
const loaderCache = '/etc/ld.so.cache';

let last: { readonly environment: string; readonly toolchain: Toolchain } | undefined;

/** Looks once for each state of the environment. */
export function toolchain(): Toolchain {
  const environment = JSON.stringify(variables.split(' ').map((name) => process.env[name]));
  if (last?.environment !== environment) last = { environment, toolchain: search() };
  return last.toolchain;
}

/** What tells one version of a file from another. */
export function stampOf(path: string): string {
  if (!isFile(path)) return path;
  const { size, mtimeMs } = statSync(path);
  return `${realpathSync.native(path)} ${size} ${mtimeMs}`;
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

  const { NVCC_PREPEND_FLAGS, NVCC_APPEND_FLAGS, NVCC_CCBIN } = process.env;
  const files = [
    ...candidates,
    candidates.every(isAbsolute) ? '' : loaderCache,
    nvcc ?? '',
    headers ? join(headers, 'cuda_fp16.h') : '',
  ];
  return {
    nvcc,
    libraryFolders,
    includePaths: headers ? [headers, join(headers, 'cccl')] : [],
    stamp: JSON.stringify([files.map(stampOf), NVCC_PREPEND_FLAGS, NVCC_APPEND_FLAGS, NVCC_CCBIN]),
  };
}

function namedToolkits(): string[] {
  const { CUDA_HOME, CUDA_PATH, CONDA_PREFIX } = process.env;
  return [CUDA_HOME, CUDA_PATH, CONDA_PREFIX].flatMap((root) => root || []);
}

function findNvcc(): string | undefined {
  const { CU_NVCC, PATH = '' } = process.env;
  if (CU_NVCC) return isFile(CU_NVCC) ? resolve(CU_NVCC) : undefined;
  const bin = (root: string): string => join(root, 'bin');
  return [...namedToolkits().map(bin), ...PATH.split(delimiter), ...usualToolkits.map(bin)]
    .filter(isAbsolute)
    .map((folder) => join(folder, process.platform === 'win32' ? 'nvcc.exe' : 'nvcc'))
    .find(isFile);
}
