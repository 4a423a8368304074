import { type CudaError, cudaError } from '@cu/base';
import { argumentCheck } from '../api/arguments.ts';
import { withoutGpu } from '../api/explanations.ts';
import { failureDescriber } from '../api/failure.ts';
import { type FunctionName, functions } from '../api/functions.ts';
import { type Backend, type BackendInternals, internals } from '../backend/backend.ts';
import type { BackendState } from '../backend/shared-state.ts';
import { type BackendLibrary, descriptorOf, type LibraryDescriptor } from '../libraries/descriptor.ts';
import { LibraryLoader, type OpenLibrary } from '../loader/library-loader.ts';
import { bare, bind, launchNatives, type Method } from './binding.ts';
import { bindSetKernelNode } from './graphs.ts';
import { bindPrepareLaunch } from './launch.ts';
import { architecturesOf, type FoundLibrary, findLibrary } from './libraries.ts';
import { loadedPath, publishLoadedPath } from './loaded-libraries.ts';
import { finishAsyncCalls, offThreadCaller } from './off-thread.ts';

/** Finds libcuda and binds it. Nothing touches a GPU until `cuInit`. */
export function openLibcuda(shared: BackendState): Backend {
  const loader = new LibraryLoader('cuda');
  const describe = failureDescriber(shared.inFlight);
  const checkInit = argumentCheck('cuInit');
  let driver = loader.next() ?? noDriver(loader);
  let shortcuts = bindShortcuts(driver);
  let started = false;
  let startFailure: CudaError | undefined;

  const methodsOf = (opened: OpenLibrary): Record<string, Method> => ({
    ...Object.fromEntries(Object.keys(functions).map((name) => [name, bind(opened, name as FunctionName, describe)])),
    cuInit,
  });

  // Only cuInit tells a working library from a stub or a stale one, so the search goes on here.
  function cuInit(flags: unknown): void {
    checkInit([flags]);
    if (flags !== 0) return void bind(driver, 'cuInit', describe)(flags);
    if (started) return;
    if (startFailure) throw startFailure;

    const failures: CudaError[] = [];
    for (let candidate: OpenLibrary | undefined = driver; candidate; candidate = loader.next()) {
      try {
        bind(candidate, 'cuInit', describe)(0);
      } catch (error) {
        failures.push(error as CudaError);
        loader.reject(candidate.path, (error as CudaError).code);
        continue;
      }
      if (candidate !== driver) {
        Object.assign(backend, methodsOf(candidate));
        shortcuts = bindShortcuts(candidate);
      }
      driver = candidate;
      started = true;
      return;
    }
    // A real driver's complaint says more than a stub's.
    const { code, message } = (failures.find(({ code }) => code !== 'CUDA_ERROR_STUB_LIBRARY') ??
      failures[0]) as CudaError;
    startFailure = cudaError(code, message, ...loader.account());
    throw startFailure;
  }

  const found = new WeakMap<LibraryDescriptor, FoundLibrary>();
  function find(library: BackendLibrary): FoundLibrary {
    const descriptor = descriptorOf(library);
    let result = found.get(descriptor);
    if (!result) {
      cuInit(0);
      const { name } = descriptor;
      result = findLibrary(
        descriptor,
        backend.cuDriverGetVersion(),
        architecturesOf(backend),
        loadedPath(name),
        throwIfFaulted,
      );
      if (result.path) publishLoadedPath(name, result.path);
      found.set(descriptor, result);
    }
    return result;
  }

  // After a kernel fault a library's calls fail with statuses of its own, which hide the cause.
  function throwIfFaulted(): void {
    try {
      backend.cuStreamQuery(null);
    } catch (error) {
      if ((error as CudaError).fatal) throw error;
    }
  }

  const details: BackendInternals = {
    description: 'libcuda',
    shared,
    callAsync: offThreadCaller(() => driver.path, describe),
    libraryAccount: find,
    finishAsyncCalls,
    prepareLaunch: (...launch) => shortcuts.prepareLaunch(...launch),
    setKernelNode: (exec, node, params) => shortcuts.setKernelNode(exec, node, params),
  };
  const library = (wanted: BackendLibrary) => find(wanted).methods;
  const backend = { ...methodsOf(driver), library, [internals]: details } as Backend;
  return backend;
}

function bindShortcuts(driver: OpenLibrary): Required<Pick<BackendInternals, 'prepareLaunch' | 'setKernelNode'>> {
  return {
    prepareLaunch: bindPrepareLaunch(launchNatives(driver)),
    setKernelNode: bindSetKernelNode(bare(driver, functions.cuGraphExecKernelNodeSetParams)),
  };
}

function noDriver(loader: LibraryLoader): never {
  throw cudaError(
    'CU_NO_DRIVER',
    "NVIDIA's driver library (libcuda) was not found.",
    ...loader.account(),
    'Install the NVIDIA driver, for CUDA 12.0 or later; a container needs --gpus.',
    withoutGpu,
  );
}
