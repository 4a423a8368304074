import { checkOptions, invalid } from '@cu/base';
import { type Kernel, Module } from '@cu/module';
import { type TracedPtx, textOfTraced } from '@cu/module/internal';
import { Builds, type Definition } from './builds.ts';
import { type Architecture, architectures, baseline, requirementOf } from './emit/architectures.ts';
import { type LaunchArguments, type ParamType, paramsOf, type TracedParams } from './language/params.ts';
import { checked } from './source/check.ts';

/** What a kernel needs, and what it promises the driver's compiler. */
export interface KernelOptions {
  /** The one size of block that it runs with. `{ threads }` then chooses that, and a launch with another is refused. */
  readonly block?: number | readonly [x: number, y?: number, z?: number];
  /** How many such blocks a multiprocessor should hold at once, which limits the registers that a thread gets. */
  readonly blocksPerMultiprocessor?: number;
  /** The oldest architecture that it runs on, or with an `a`, as in `sm_90a`, the only one. A launch on another is refused. */
  readonly needs?: Architecture;
}

/** A kernel that was written in TypeScript. It is a `Kernel` like any other. */
export type TracedKernel<P extends readonly ParamType[] = readonly ParamType[]> = Kernel<LaunchArguments<P>> & {
  /** The PTX that it was traced into. If it calls `target()`, that is for sm_75, or for what it needs. */
  readonly ptx: string;
  /** The PTX that a device of this architecture gets. It throws if the kernel cannot run there. */
  ptxFor(architecture: Architecture): string;
  /** The types of its parameters. */
  readonly params: P;
};

type Body<P extends readonly ParamType[]> = (...params: TracedParams<P>) => void;

/** PTX and its compiler keep these for themselves, and a name that starts with `_Z` would be taken for a mangled one. */
const validName = /^(?!_Z|__cuda_|(?:_|A7|WARP_SZ|function_name|inlined_at)$)[A-Za-z_]\w{0,255}$/;

/**
 * Makes a kernel from a function, which is called now, with a traced value or a pointer for each parameter. Only one
 * that calls `target()` is ever called again. This touches no GPU.
 *
 * ```ts
 * const twice = kernel('twice', ['float32*', 'uint32'], (x, n) => {
 *   const i = globalIndex();
 *   when(i.lt(n), () => x.set(i, x.at(i).mul(2)));
 * });
 * twice.launch({ threads: x.length }, x, x.length);
 * ```
 */
export function kernel<const P extends readonly ParamType[]>(
  name: string,
  params: P,
  body: Body<P>,
  options?: KernelOptions,
): TracedKernel<P> {
  return moduleOf([define(true, name, params, body, options)])[0] as unknown as TracedKernel<P>;
}

/** As `kernel`, without reading the function's source, which would slow the first use of each operation on arrays. */
export const libraryKernel: typeof kernel = (...args) => moduleOf([define(false, ...args)])[0] as never;

/** The arguments of `kernel`. */
export type KernelSpec = Parameters<typeof kernel<readonly ParamType[]>>;

/** As `libraryKernel`, for several in one module, which the driver compiles side by side. A repeated name gets a number. */
export function libraryKernels(specs: readonly KernelSpec[]): TracedKernel[] {
  const definitions = specs.map(([name, ...rest], at) => {
    const count = specs.slice(0, at + 1).filter(([other]) => other === name).length;
    return define(false, count > 1 ? `${name}_${count}` : name, ...rest);
  });
  return moduleOf(definitions);
}

/** A kernel, with the types of its parameters as the user and as C++ write them. */
interface TypedDefinition extends Definition {
  readonly types: readonly ParamType[];
  readonly signature: readonly string[];
}

function moduleOf(definitions: readonly TypedDefinition[]): TracedKernel[] {
  const builds = new Builds(definitions);
  const tracer = builds.suitAll ? undefined : { architectures, buildFor: (device: number) => builds.for(device) };
  const ptx = textOfTraced(builds.initial[0] as TracedPtx);
  const ptxFor = (name: Architecture): string =>
    textOfTraced(builds.for(requirementOf('ptxFor', name, 'an architecture').arch));
  const signatures = definitions.map(({ signature }) => signature);
  return Module.tracedKernels(builds.initial, signatures, tracer).map((made, at) =>
    Object.assign(made, { ptx, ptxFor, params: (definitions[at] as TypedDefinition).types }),
  );
}

/** Throws unless `call` has been given a name, a list, and a function that takes no more than the list has. */
export function checkDefinition(call: string, name: string, types: readonly string[], body: unknown): void {
  if (typeof name !== 'string' || !validName.test(name)) {
    throw invalid(
      call,
      'a name of up to 256 letters, digits and underscores, as in C, that PTX does not reserve',
      name,
    );
  }
  if (!Array.isArray(types)) throw invalid(call, "a list of parameter types, such as ['float32*', 'uint32']", types);
  if (typeof body !== 'function') throw invalid(call, 'a function for its body', body);
  if (body.length > types.length) {
    throw invalid(call, `a type for each of the ${body.length} parameters of its function`, types);
  }
}

function define<P extends readonly ParamType[]>(
  isChecked: boolean,
  name: string,
  types: P,
  body: Body<P>,
  options?: KernelOptions,
): TypedDefinition {
  checkDefinition('kernel', name, types, body);
  const params = paramsOf(name, types, !isChecked);
  const directives = directivesOf(options);

  const needs = options?.needs;
  const traced = isChecked ? checked(`The kernel ${name}`, body, 'dropped') : body;
  const declarations = params.map(({ declaration }) => `\n  ${declaration}`).join(',');
  return {
    name,
    isChecked,
    types: Object.freeze([...types]),
    signature: params.map(({ cType }) => cType),
    declaration: [`.visible .entry ${name}(${declarations}\n)`, ...directives].join('\n'),
    needs:
      needs === undefined
        ? baseline
        : requirementOf('kernel', needs, 'an architecture for "needs"', 'its option "needs"'),
    blockThreads:
      options?.block === undefined ? undefined : [options.block].flat().reduce((a: number, b) => a * (b as number), 1),
    emit: () => traced(...(params.map((param) => param.read()) as TracedParams<P>)),
  };
}

function directivesOf(options: KernelOptions | undefined): string[] {
  checkOptions('kernel', options, ['block', 'blocksPerMultiprocessor', 'needs']);
  const { block, blocksPerMultiprocessor: blocks } = options ?? {};
  const sizes = [block].flat() as number[];
  const isCount = (size: number): boolean => Number.isInteger(size) && size >= 1;
  if (block !== undefined) {
    if (!isCount(sizes.length) || sizes.length > 3 || !sizes.every(isCount) || sizes.reduce((a, b) => a * b) > 1024) {
      throw invalid('kernel', 'up to three sizes, of at most 1024 threads in all, for "block"', block);
    }
  }
  if (blocks !== undefined && !(isCount(blocks) && blocks <= 32 && block !== undefined)) {
    throw invalid('kernel', 'a count from 1 to 32 for "blocksPerMultiprocessor", beside "block"', blocks);
  }
  return [
    ...(block === undefined ? [] : [`.reqntid ${sizes.join(', ')}`]),
    ...(blocks ? [`.minnctapersm ${blocks}`] : []),
  ];
}
