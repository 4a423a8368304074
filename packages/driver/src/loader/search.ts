// The one place that knows where NVIDIA's libraries are installed.

import { readdirSync } from 'node:fs';
import { posix, win32 } from 'node:path';
import { environment, homeFolder } from '@cu/base';

/** What the files of one of NVIDIA's libraries are called. */
export interface LibraryFiles {
  /** On Linux the file is `lib<name>.so`. The variable `CU_<NAME>_LIBRARY` overrides the search. */
  readonly name: string;
  /** The major versions to ask the system's loader for, best first. */
  readonly majors: readonly number[];
  /** Its file name on Windows, if that is not `<name>.dll`. */
  readonly dll?: RegExp;
}

/** The driver and the compiler. They are bound by hand, and so have no descriptor. */
const coreFiles = {
  cuda: { name: 'cuda', majors: [1], dll: /^nvcuda\.dll$/i },
  nvrtc: { name: 'nvrtc', majors: [13, 12], dll: /^nvrtc64_\d+_0\.dll$/i },
};

/** A library to search for. */
export type SearchTarget = LibraryFiles | keyof typeof coreFiles;

const filesOf = (target: SearchTarget): LibraryFiles => (typeof target === 'string' ? coreFiles[target] : target);

/** The machine to search. */
export interface Host {
  readonly platform: NodeJS.Platform;
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly home: string | undefined;
  /** The names in a folder, or `undefined` if it is not one. */
  list(folder: string): readonly string[] | undefined;
}

/** Where a library may be. */
export interface LibrarySearch {
  /** Paths, and bare names for the system's loader, best first. */
  readonly candidates: readonly string[];
  /** The folders that were looked in. */
  readonly folders: readonly string[];
}

/** The environment variable that names a library's file or folder. When it is set, nothing else is tried. */
export function overrideVariable(target: SearchTarget): string {
  return `CU_${filesOf(target).name.toUpperCase()}_LIBRARY`;
}

/** Lists the places that may hold a library. */
export function searchLibrary(target: SearchTarget, given: Host = thisHost()): LibrarySearch {
  const host = { ...given, env: environment(given.platform, given.env) };
  const { join } = pathsOf(host);
  const filesIn = (folders: readonly string[], pattern: RegExp): string[] =>
    folders.flatMap((folder) => newestFirst(host, folder, pattern).map((file) => join(folder, file)));

  const override = host.env[overrideVariable(target)];
  if (override && !host.list(override)) return { candidates: [override], folders: [] };

  const chosen = override ? [override] : chosenFolders(host);
  const system = override ? [] : systemFolders(host);
  const folders = [...new Set([...chosen, ...system])];
  const { name, majors, dll = new RegExp(`^${name}\\.dll$`, 'i') } = filesOf(target);
  const candidates =
    host.platform === 'win32'
      ? filesIn(folders, dll)
      : [
          ...filesIn(chosen, new RegExp(`^lib${name}\\.so\\.\\d+$`)),
          ...(override ? [] : majors.map((major) => `lib${name}.so.${major}`)),
          ...filesIn(system, new RegExp(`^lib${name}\\.so\\.\\d+$`)),
          // Last, because this is what the toolkit's stub is called, and once loaded it would answer to the other names.
          ...filesIn(folders, new RegExp(`^lib${name}\\.so$`)),
        ];
  return { candidates: [...new Set(candidates)], folders };
}

/** The folders that the environment asks for, which come before the system's. */
function chosenFolders(host: Host): string[] {
  const { join, delimiter } = pathsOf(host);
  const { CUDA_HOME, CUDA_PATH, CONDA_PREFIX, VIRTUAL_ENV, LD_LIBRARY_PATH, PATH, SYSTEMROOT } = host.env;
  const windows = host.platform === 'win32';
  return [
    // Under WSL only the Windows driver's libcuda works, though packages often install a Linux one as well.
    windows ? join(SYSTEMROOT ?? 'C:\\Windows', 'System32') : '/usr/lib/wsl/lib',
    ...present((windows ? PATH : LD_LIBRARY_PATH)?.split(delimiter) ?? []),
    ...present([CUDA_HOME, CUDA_PATH, CONDA_PREFIX]).flatMap((root) => toolkitFolders(host, root)),
    ...present([VIRTUAL_ENV, CONDA_PREFIX]).flatMap((root) => pipFolders(host, root)),
  ];
}

function systemFolders(host: Host): string[] {
  if (host.platform === 'win32') {
    const root = win32.join(host.env.PROGRAMFILES ?? 'C:\\Program Files', 'NVIDIA GPU Computing Toolkit', 'CUDA');
    return subfolders(host, root, /^v\d/).flatMap((toolkit) => toolkitFolders(host, toolkit));
  }
  const toolkits = ['/usr/local/cuda', ...subfolders(host, '/usr/local', /^cuda-\d/), '/opt/cuda'];
  return [
    ...subfolders(host, '/usr/lib', /-linux-gnu$/),
    ...['/usr/lib64', '/usr/lib', '/usr/local/nvidia/lib64', '/run/opengl-driver/lib'],
    ...toolkits.flatMap((toolkit) => toolkitFolders(host, toolkit)),
    ...present([host.home && posix.join(host.home, '.local'), '/usr/local']).flatMap((root) => pipFolders(host, root)),
  ];
}

/** Where a toolkit or a conda environment keeps its libraries. */
function toolkitFolders(host: Host, root: string): string[] {
  const { join } = pathsOf(host);
  if (host.platform === 'win32') {
    return ['bin\\x64', 'bin', 'Library\\bin\\x64', 'Library\\bin'].map((folder) => join(root, folder));
  }
  const targets = subfolders(host, join(root, 'targets'), /-linux$/);
  return [join(root, 'lib64'), join(root, 'lib'), ...targets.map((target) => join(target, 'lib'))];
}

/** Where NVIDIA's wheels put their libraries in a Python environment. */
function pipFolders(host: Host, root: string): string[] {
  const { join } = pathsOf(host);
  const windows = host.platform === 'win32';
  const pythons = windows ? [join(root, 'Lib')] : subfolders(host, join(root, 'lib'), /^python3/);
  return pythons
    .flatMap((python) => [join(python, 'site-packages', 'nvidia'), join(python, 'dist-packages', 'nvidia')])
    .flatMap((nvidia) => subfolders(host, nvidia, /^[a-z]/))
    .flatMap((wheel) => (windows ? [join(wheel, 'bin', 'x86_64'), join(wheel, 'bin')] : [join(wheel, 'lib')]));
}

function subfolders(host: Host, folder: string, pattern: RegExp): string[] {
  return newestFirst(host, folder, pattern).map((name) => pathsOf(host).join(folder, name));
}

function newestFirst(host: Host, folder: string, pattern: RegExp): string[] {
  const padded = (name: string): string => name.replace(/\d+/g, (digits) => digits.padStart(6, '0'));
  return (host.list(folder) ?? [])
    .filter((name) => pattern.test(name))
    .sort((a, b) => (padded(a) < padded(b) ? 1 : -1));
}

function present(values: readonly (string | undefined)[]): string[] {
  return values.filter((value): value is string => Boolean(value));
}

function pathsOf({ platform }: Host): typeof posix {
  return platform === 'win32' ? win32 : posix;
}

function thisHost(): Host {
  const listed = new Map<string, string[] | undefined>();
  const list = (folder: string): string[] | undefined => {
    try {
      if (!listed.has(folder)) listed.set(folder, readdirSync(folder));
    } catch {
      listed.set(folder, undefined);
    }
    return listed.get(folder);
  };
  return { platform: process.platform, env: process.env, home: homeFolder(), list };
}
