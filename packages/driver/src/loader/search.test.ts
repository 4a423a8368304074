import { describe, expect, test } from 'vitest';
import { type Host, searchLibrary as search } from './search.ts';

type LibraryName = string;

/** Libraries as other packages describe them. */
const described = {
  cublas: { name: 'cublas', majors: [13, 12], dll: /^cublas64_\d+\.dll$/i },
  cufft: { name: 'cufft', majors: [12, 11], dll: /^cufft64_\d+\.dll$/i },
  nccl: { name: 'nccl', majors: [2] },
};
const searchLibrary = (name: LibraryName, host: Host) => search(described[name] ?? name, host);

/** A machine that has only these files. */
function hostWith(files: string[], env: Host['env'] = {}, platform: NodeJS.Platform = 'linux'): Host {
  const separator = platform === 'win32' ? '\\' : '/';
  const list = (folder: string): string[] | undefined => {
    const inside = files.filter((file) => file.startsWith(folder + separator));
    const names = inside.map((file) => file.slice(folder.length + 1).split(separator)[0]);
    return names.length > 0 ? [...new Set(names)] : undefined;
  };
  return { platform, env, home: '/home/ada', list };
}

/** The candidates that are files, without the bare names that are left to the system's loader. */
function found(name: LibraryName, host: Host): string[] {
  return searchLibrary(name, host).candidates.filter((path) => /[\\/]/.test(path));
}

describe('on Linux', () => {
  test.each<[string, LibraryName, string, Host['env']?]>([
    ['Debian', 'cuda', '/usr/lib/x86_64-linux-gnu/libcuda.so.1'],
    ['Debian on Arm', 'cuda', '/usr/lib/aarch64-linux-gnu/libcuda.so.1'],
    ['Fedora', 'cuda', '/usr/lib64/libcuda.so.1'],
    ['NixOS', 'cuda', '/run/opengl-driver/lib/libcuda.so.1'],
    ['a container', 'cuda', '/usr/local/nvidia/lib64/libcuda.so.1'],
    ['the library path', 'cuda', '/b/libcuda.so.1', { LD_LIBRARY_PATH: '/a::/b' }],
    ['a toolkit', 'nvrtc', '/usr/local/cuda/lib64/libnvrtc.so.12'],
    ["a toolkit's target", 'cufft', '/usr/local/cuda-12.4/targets/sbsa-linux/lib/libcufft.so.11'],
    ['CUDA_HOME', 'cublas', '/sdk/lib64/libcublas.so.13', { CUDA_HOME: '/sdk' }],
    ['conda', 'nvrtc', '/env/lib/libnvrtc.so.12', { CONDA_PREFIX: '/env' }],
    ['pip in conda', 'nccl', '/env/lib/python3.9/site-packages/nvidia/nccl/lib/libnccl.so.2', { CONDA_PREFIX: '/env' }],
    ['a venv', 'nvrtc', '/v/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12', { VIRTUAL_ENV: '/v' }],
    ['pip --user', 'nvrtc', '/home/ada/.local/lib/python3.11/site-packages/nvidia/cu13/lib/libnvrtc.so.13'],
    ["the system's pip", 'cublas', '/usr/local/lib/python3.10/dist-packages/nvidia/cublas/lib/libcublas.so.12'],
  ])('a library is found by its versioned name in %s', (_, name, path, env) => {
    expect(found(name, hostWith([path], env))).toEqual([path]);
  });

  test("with no file in sight, the system's loader is asked, and the folders are on record", () => {
    const { candidates, folders } = searchLibrary('nvrtc', hostWith([]));
    expect(candidates).toEqual(['libnvrtc.so.13', 'libnvrtc.so.12']);
    expect(folders).toContain('/usr/local/cuda/lib64');
  });

  test("the order is the environment's folders, the loader, the system's folders, and last a possible stub", () => {
    const files = ['/stubs/libcuda.so', '/mine/libcuda.so.1', '/usr/lib64/libcuda.so.1'];
    expect(searchLibrary('cuda', hostWith(files, { LD_LIBRARY_PATH: '/stubs:/mine' })).candidates).toEqual([
      '/mine/libcuda.so.1',
      'libcuda.so.1',
      '/usr/lib64/libcuda.so.1',
      '/stubs/libcuda.so',
    ]);
  });

  test('newer toolkits come first, by number', () => {
    const files = ['13.0', '12.10', '12.9'].map((version) => `/usr/local/cuda-${version}/lib64/libnvrtc.so.12`);
    expect(found('nvrtc', hostWith(files.toSorted()))).toEqual(files);
  });

  test('libraries with similar names are passed over', () => {
    const host = hostWith(['libcudart.so.12', 'libcudadebugger.so.1', 'libcublasLt.so.12'].map((f) => `/usr/lib/${f}`));
    expect([...found('cuda', host), ...found('cublas', host)]).toEqual([]);
  });
});

test("under WSL the Windows driver's library comes before a Linux one on the path", () => {
  const files = ['/usr/lib/x86_64-linux-gnu/libcuda.so.1', '/usr/lib/wsl/lib/libcuda.so.1'];
  const host = hostWith(files, { LD_LIBRARY_PATH: '/usr/lib/x86_64-linux-gnu' });
  expect(searchLibrary('cuda', host).candidates[0]).toBe('/usr/lib/wsl/lib/libcuda.so.1');
});

describe('on Windows', () => {
  const toolkits = 'C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA';

  test.each<[string, LibraryName, string, Host['env']?]>([
    ['System32', 'cuda', 'C:\\Windows\\System32\\nvcuda.dll'],
    ['another system root', 'cuda', 'D:\\Win\\System32\\NVCUDA.DLL', { SystemRoot: 'D:\\Win' }],
    ['PATH', 'cublas', 'D:\\b\\cublas64_12.dll', { PATH: 'D:\\a;D:\\b' }],
    ["a Worker's Path", 'cublas', 'D:\\b\\cublas64_12.dll', { Path: 'D:\\b' }],
    ['an override in lower case', 'cublas', 'D:\\b\\cublas64_12.dll', { cu_cublas_library: 'D:\\b' }],
    ['a CUDA 12 toolkit', 'nvrtc', `${toolkits}\\v12.4\\bin\\nvrtc64_120_0.dll`],
    ['a CUDA 13 toolkit', 'nvrtc', `${toolkits}\\v13.0\\bin\\x64\\nvrtc64_130_0.dll`],
    ['CUDA_PATH', 'cufft', 'D:\\sdk\\bin\\cufft64_11.dll', { CUDA_PATH: 'D:\\sdk' }],
    ['conda', 'nvrtc', 'D:\\env\\Library\\bin\\nvrtc64_120_0.dll', { CONDA_PREFIX: 'D:\\env' }],
    ['a venv', 'cublas', 'D:\\v\\Lib\\site-packages\\nvidia\\cublas\\bin\\cublas64_12.dll', { VIRTUAL_ENV: 'D:\\v' }],
  ])('a library is found in %s', (_, name, path, env) => {
    expect(searchLibrary(name, hostWith([path], env, 'win32')).candidates).toEqual([path]);
  });
});

describe('the override', () => {
  const files = ['/usr/lib64/libcuda.so.1', '/mine/libcuda.so', '/mine/libcuda.so.1'];
  const candidates = (env: Host['env']) => searchLibrary('cuda', hostWith(files, env)).candidates;

  test('as a file is the only candidate, whatever its name', () => {
    expect(candidates({ CU_CUDA_LIBRARY: '/any/driver.so' })).toEqual(['/any/driver.so']);
  });

  test('as a folder is the only one searched', () => {
    expect(candidates({ CU_CUDA_LIBRARY: '/mine' })).toEqual(['/mine/libcuda.so.1', '/mine/libcuda.so']);
  });

  test("is ignored when empty, or another library's", () => {
    const env = { CU_CUDA_LIBRARY: '', CU_NVRTC_LIBRARY: '/mine' };
    expect(candidates(env)).toEqual(['libcuda.so.1', '/usr/lib64/libcuda.so.1']);
  });
});
