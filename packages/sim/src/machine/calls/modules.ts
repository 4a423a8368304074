import { readFileSync } from 'node:fs';
import { FunctionAttribute, JitInputType } from '@cu/driver';
import { print } from '@cu/ptx';
import { completeModule } from '@cu/ptx/internal';
import { hex, parsing } from '../../executor/errors.ts';
import type { PlaceVariable, Program } from '../../executor/interface.ts';
import { loadProgram } from '../../executor/load/module.ts';
import { refuse } from '../common/refusal.ts';
import type { Steps } from '../common/steps.ts';
import { whereabouts } from '../common/whereabouts.ts';
import { architectureOf } from '../contexts/profile.ts';
import type { Allocation } from '../memory/allocation.ts';
import { readImage } from '../modules/image.ts';
import { Link } from '../modules/linker.ts';
import { type LoadedFunction, type Module, maxDynamicSharedBytesOf, maxThreadsOf } from '../modules/module.ts';
import { allocateIn } from '../state/allocating.ts';
import type { Call } from '../state/call.ts';
import type { Handlers } from './handlers.ts';

/** The last `CUfunction_attribute` of CUDA 13.0. */
const lastAttribute = 15;

const attributes: Readonly<Record<number, (fn: LoadedFunction) => number>> = {
  [FunctionAttribute.MAX_THREADS_PER_BLOCK]: maxThreadsOf,
  [FunctionAttribute.SHARED_SIZE_BYTES]: ({ kernel }) => kernel.staticSharedBytes,
  [FunctionAttribute.CONST_SIZE_BYTES]: ({ module }) => module.constBytes,
  [FunctionAttribute.LOCAL_SIZE_BYTES]: ({ kernel }) => kernel.localBytes,
  // Nothing allocates registers here, so this is a usual count, which limits no block.
  [FunctionAttribute.NUM_REGS]: () => 32,
  [FunctionAttribute.PTX_VERSION]: ({ module }) => module.target,
  [FunctionAttribute.BINARY_VERSION]: ({ module }) => architectureOf(module.context.device.profile),
  [FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES]: maxDynamicSharedBytesOf,
  [FunctionAttribute.PREFERRED_SHARED_MEMORY_CARVEOUT]: () => -1,
  [FunctionAttribute.REQUIRED_CLUSTER_WIDTH]: ({ kernel }) => kernel.requiredCluster?.[0] ?? 0,
  [FunctionAttribute.REQUIRED_CLUSTER_HEIGHT]: ({ kernel }) => kernel.requiredCluster?.[1] ?? 0,
  [FunctionAttribute.REQUIRED_CLUSTER_DEPTH]: ({ kernel }) => kernel.requiredCluster?.[2] ?? 0,
};

function* load(call: Call, image: Uint8Array): Steps<number> {
  const { ptx, target } = readImage(image, architectureOf(call.current().device.profile));
  yield* call.wait(call.current().allWork());
  // Whoever is thrown a finding gets no handle to unload.
  if (call.findings.some(({ told }) => !told)) return 0;

  const context = call.current();
  const variables: Allocation[] = [];
  let constBytes = 0;
  const place: PlaceVariable = (name, byteCount, space) => {
    const variable = allocateIn(call, context, byteCount, { kind: 'variable', name });
    variables.push(variable);
    if (space === 'const') constBytes += byteCount;
    return variable.region;
  };
  const endVariables = (by: string): void => {
    for (const variable of variables) context.end(variable, by);
  };

  let program: Program;
  try {
    program = loadProgram(ptx, place, call.state.settings.checks);
  } catch (error) {
    endVariables(call.caller.name);
    throw error;
  }
  const { modules, functions } = call.state;
  const module = modules.add((handle) => ({ handle, context, program, target, constBytes, functions: new Map() }));
  context.own(module, (by) => {
    endVariables(by);
    for (const { handle } of module.functions.values()) functions.delete(handle);
    module.functions.clear();
    module.program = undefined;
  });
  return module.handle;
}

function readFile(path: string): Uint8Array {
  try {
    return readFileSync(path);
  } catch (error) {
    return refuse('FILE_NOT_FOUND', (error as Error).message);
  }
}

function programOf(module: Module, name: string): Program {
  if (name === '') refuse('INVALID_VALUE', 'The name is empty.');
  return module.program as Program;
}

function notFound(kind: string, names: Iterable<string>): never {
  const all = [...names];
  refuse('NOT_FOUND', `Its ${kind}: ${all.slice(0, 20).join(', ') || 'none'}${all.length > 20 ? ', ...' : '.'}`);
}

function linkOf(call: Call, handle: number): Link {
  if (handle !== 0) call.requireInit();
  return (
    call.state.links.get(handle) ?? refuse('INVALID_HANDLE', `${hex(handle)} is no link of this simulated machine.`)
  );
}

/** Modules and what is in them, and the linker, which here joins PTX into PTX. */
export const moduleCalls = {
  cuModuleLoad(call, path) {
    call.current();
    return load(call, readFile(path));
  },

  cuModuleLoadData: load,

  cuModuleLoadDataEx: (call, image) => load(call, image),

  *cuModuleUnload(call, handle) {
    const owner = call.state.modules.get(handle)?.context;
    if (owner) call.usable(owner, "The module's context");
    const module = call.module(handle);
    yield* call.wait(module.context.allWork());
    module.context.end(module, whereabouts(call.caller));
    call.state.modules.delete(handle);
  },

  cuModuleGetFunction(call, moduleHandle, name) {
    const module = call.module(moduleHandle);
    const { kernels } = programOf(module, name);
    const getKernel = kernels.get(name) ?? notFound('kernels', kernels.keys());
    const fn =
      module.functions.get(name) ??
      call.state.functions.add((handle) => ({
        handle,
        module,
        // Not before it is needed, since loading a module without blocking asks for all its kernels.
        get kernel() {
          return getKernel();
        },
        attributes: new Map(),
      }));
    module.functions.set(name, fn);
    return fn.handle;
  },

  cuModuleGetGlobal(call, handle, name) {
    const { kernels, variables } = programOf(call.module(handle), name);
    if (kernels.has(name)) refuse('INVALID_VALUE', `${name} is a kernel, not a variable.`);
    const { address, bytes } = variables.get(name) ?? notFound('variables', variables.keys());
    return [address, bytes.length];
  },

  cuFuncGetAttribute(call, attribute, handle) {
    const fn = call.function(handle);
    if (attribute < 0 || attribute > lastAttribute) refuse('INVALID_VALUE', 'There is no such attribute.');
    return fn.attributes.get(attribute) ?? attributes[attribute]?.(fn) ?? 0;
  },

  cuFuncGetParamInfo(call, handle, index) {
    if (handle === 0) refuse('INVALID_VALUE', 'The function is NULL.');
    const { name, params } = call.function(handle).kernel;
    const { offset, size } = params[index] ?? refuse('INVALID_VALUE', `${name} has ${params.length} parameters.`);
    return [offset, size];
  },

  cuLinkCreate(call) {
    const architecture = architectureOf(call.current().device.profile);
    return call.state.links.add((handle) => new Link(handle, architecture)).handle;
  },

  cuLinkAddData(call, handle, type, image, name) {
    const link = linkOf(call, handle);
    if (!Object.values<number>(JitInputType).includes(type)) refuse('INVALID_VALUE', 'There is no such type of input.');
    if (type !== JitInputType.PTX) refuse('NO_BINARY_FOR_GPU', `The simulator links PTX only, and ${name} is not.`);
    const { ptx, target } = readImage(image, link.architecture);
    link.add(name, { ptx: parsing(() => completeModule(ptx)), target });
  },

  *cuLinkComplete(call, handle) {
    const bytes = Buffer.from(print(linkOf(call, handle).complete()));
    yield { kind: 'download', bytes };
    return bytes;
  },

  cuLinkDestroy(call, handle) {
    call.state.links.delete(linkOf(call, handle).handle);
  },
} satisfies Partial<Handlers>;
