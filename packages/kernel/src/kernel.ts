import { checkOptions, invalid } from '@cu/base';
import { type Kernel, Module } from '@cu/module';
import { textOfTraced } from '@cu/module/internal';
import { Trace } from './emit/trace.ts';
import { type LaunchArguments, type ParamType, paramsOf, type TracedParams } from './language/params.ts';
import { checked } from './source/check.ts';

/** What a kernel promises the driver's compiler. */
export interface KernelOptions {
  /** The one size of block that it runs with. `{ threads }` then chooses that, and a launch with another is refused. */
  readonly block?: number | readonly [x: number, y?: number, z?: number];
  /** How many such blocks a multiprocessor should hold at once, which limits the registers that a thread gets. */
  readonly blocksPerMultiprocessor?: number;
}

/** A kernel that was written in TypeScript. It is a `Kernel` like any other. */
export type TracedKernel<P extends readonly ParamType[] = readonly ParamType[]> = Kernel<LaunchArguments<P>> & {
  /** The PTX that it was traced into. */
  readonly ptx: string;
  /** The types of its parameters. */
  readonly params: P;
};

type Body<P extends readonly ParamType[]> = (...params: TracedParams<P>) => void;

/** The PTX of CUDA 12.0. The oldest target is the first whose threads can wait for each other. */
const headerFor = (target: 'sm_70' | 'sm_80'): string => `.version 8.0\n.target ${target}\n.address_size 64`;

/** PTX and its compiler keep these for themselves, and a name that starts with `_Z` would be taken for a mangled one. */
const validName = /^(?!_Z|__cuda_|(?:_|A7|WARP_SZ|function_name|inlined_at)$)[A-Za-z_]\w{0,255}$/;

/**
 * Makes a kernel from a function, which is called once, now, with a traced value or a pointer for each parameter. This
 * touches no GPU.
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
  return moduleOf([traceKernel(true, name, params, body, options)])[0] as unknown as TracedKernel<P>;
}

/** As `kernel`, without reading the function's source, which would slow the first use of each operation on arrays. */
export const libraryKernel: typeof kernel = (...args) => moduleOf([traceKernel(false, ...args)])[0] as never;

/** The arguments of `kernel`. */
export type KernelSpec = Parameters<typeof kernel<readonly ParamType[]>>;

/** As `libraryKernel`, for several in one module, which the driver compiles side by side. A repeated name gets a number. */
export function libraryKernels(specs: readonly KernelSpec[]): TracedKernel[] {
  const traces = specs.map(([name, ...rest], at) => {
    const count = specs.slice(0, at + 1).filter(([other]) => other === name).length;
    return traceKernel(false, count > 1 ? `${name}_${count}` : name, ...rest);
  });
  return moduleOf(traces);
}

/** A kernel as text. */
interface KernelText {
  readonly types: readonly ParamType[];
  readonly signature: readonly string[];
  readonly prelude: ReadonlyMap<string, string>;
  readonly declaration: string;
  readonly body: string;
  /** For sm_80 and later, if that differs. */
  readonly newerBody: string | undefined;
}

function moduleOf(texts: readonly KernelText[]): TracedKernel[] {
  const functions = [...new Map(texts.flatMap(({ prelude }) => [...prelude])).values()];
  const usual = { header: headerFor('sm_70'), functions, kernels: texts };
  const newer = texts.map(({ declaration, body, newerBody = body }) => ({ declaration, body: newerBody }));
  const differs = texts.some(({ newerBody }) => newerBody !== undefined);
  const builds = differs ? [usual, { header: headerFor('sm_80'), functions, kernels: newer }] : [usual];
  const [ptx, signatures] = [textOfTraced(usual), texts.map(({ signature }) => signature)];
  return Module.tracedKernels(builds, signatures).map((made, at) =>
    Object.assign(made, { ptx, params: Object.freeze([...(texts[at] as KernelText).types]) }),
  );
}

function traceKernel<P extends readonly ParamType[]>(
  isChecked: boolean,
  name: string,
  types: P,
  body: Body<P>,
  options?: KernelOptions,
): KernelText {
  if (typeof name !== 'string' || !validName.test(name)) {
    throw invalid(
      'kernel',
      'a name of up to 256 letters, digits and underscores, as in C, that PTX does not reserve',
      name,
    );
  }
  const params = paramsOf(name, types, !isChecked);
  if (typeof body !== 'function') throw invalid('kernel', 'a function for its body', body);
  if (body.length > params.length) {
    throw invalid('kernel', `a type for each of the ${body.length} parameters of its function`, types);
  }
  const directives = directivesOf(options);

  const trace = new Trace(name);
  const traced = isChecked ? checked(`The kernel ${name}`, body, 'dropped') : body;
  const statements = trace.run(() => traced(...(params.map((param) => param.read()) as TracedParams<P>)));
  const declarations = params.map(({ declaration }) => `\n  ${declaration}`).join(',');
  return {
    types,
    signature: params.map(({ cType }) => cType),
    prelude: trace.prelude,
    declaration: [`.visible .entry ${name}(${declarations}\n)`, ...directives].join('\n'),
    body: statements,
    newerBody: trace.newerStatements,
  };
}

function directivesOf(options: KernelOptions | undefined): string[] {
  checkOptions('kernel', options, ['block', 'blocksPerMultiprocessor']);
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
