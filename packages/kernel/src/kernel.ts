import { checkOptions, invalid } from '@cu/base';
import { type Kernel, Module } from '@cu/module';
import { type TracedPtx, textOfTraced } from '@cu/module/internal';
import { Builds, type Definition } from './builds.ts';
import { type Architecture, architectures, baseline, requirementOf } from './emit/architectures.ts';
import { declarationOf, type LaunchArguments, type ParamType, paramsOf, type TracedParams } from './language/params.ts';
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
 *
 * The result is a kernel like any other, for `launch`, `call`, batches and graphs. A Worker imports the file that makes
 * it. `name` is a name as in C, which profilers and errors show, and `body` must be synchronous. `ptx` is the kernel's
 * text, which a CUDA 12.0 driver takes unless the kernel needs more.
 *
 * **Source lines**
 *
 * The PTX says which line of your source made each instruction, so findings, compute-sanitizer and Nsight Compute name
 * that line. In a helper it is the helper's line.
 *
 * - A line is the one that a stack trace would show. Compiled TypeScript needs `--enable-source-maps`; vitest applies
 *   its own maps.
 * - After a kernel's first 2,000 instructions, arithmetic takes the line of the access, branch or call before it.
 * - Keep the `@cu` packages out of a bundle, or their code counts as yours.
 *
 * **Mistakes**
 *
 * `kernel` throws `CU_INVALID_TRACE` for these, or `CU_INVALID_ARGUMENT` for a constant or an option. TypeScript finds
 * most of them first.
 *
 * | mistake | write |
 * |---|---|
 * | `a + b`, `a < b`, `Math.sqrt(a)` | `a.add(b)`, `a.lt(b)`, `a.sqrt()` |
 * | `a === 0`, `a !== b`, `switch (a)`, `Number.isNaN(a)` | `a.eq(0)`, `a.ne(b)`, a `when` for each case, `a.isNaN()` |
 * | `if (a)`, `a ? b : c`, `while (a)` | `when`, `select`, `loopWhile` |
 * | `a && b`, `a \|\| b`, `!a`, `Boolean(a)` | `a.and(b)`, `a.or(b)`, `a.not()`, `a.to('bool')` |
 * | `p[i]`, `p[0] = a` | `p.at(i)`, `p.set(0, a)` |
 * | `p.length`, `[...p]`, `p.at(i) ?? 0` | A parameter for the count, with `range` or `when` |
 * | `sum.add(1);` with its result dropped, or `sum.value = a` | `sum.set(sum.add(1))`, on a `variable` |
 * | Assigning an outer `let` or property, or pushing to an outer list, inside `when` or a loop, if the kernel then depends on it | A `variable` that is made before it |
 * | A value that is used after its branch or loop, or in another kernel | The same |
 * | `when(a, () => { return; })` | `exit()`, `breakLoop()` or `continueLoop()` |
 * | Two types in one operation | `a.to(type)` |
 * | A constant that the type cannot hold, such as 0.5 or -1 for a `uint32` | Another type |
 * | An async function | `await` before `kernel` |
 *
 * The functions that are given to `cu.elementwise`, `cu.reduction` and `cu.scan` have the same checks.
 *
 * **How JavaScript's control flow is checked**
 *
 * JavaScript treats any object as true, so `if (value)` cannot be caught while the function runs. So `kernel` first
 * reads the source of its function, and of the helpers that it calls, and the error quotes the code that is wrong. The
 * source may be transpiled or minified, and the function may be a method or bound. Reading runs none of it.
 *
 * JavaScript's control flow may be used on JavaScript's own values. It may also test whether an optional traced value
 * was passed, as in `bias ? x.add(bias) : x`. A flag that is assigned inside `when`, and later decides what is traced,
 * looks like a mistake: assign it before the `when`. Where the source leaves doubt, the kernel is accepted:
 *
 * | where the source does not decide | what happens |
 * |---|---|
 * | A helper tests an argument and also uses it, or compares it with a number because it may be given one | It is taken for an optional argument. The same goes for a value that is traced in only some of JavaScript's branches. |
 * | The kernel's own function tests a parameter, and uses it only in JavaScript's branches, as in `(x, bias) => (bias ? x.add(bias) : x)` | The test asks whether the parameter is there, so it is true even for 0. This is never assumed of a `bool`, or of a number that is the first parameter. |
 * | The source is minified, which turns an unused constant into a dropped result | Only a dropped call on a `variable` is refused. Elsewhere, `void x.sqrt()` says that a result is not needed. |
 * | A value passes through code that is not followed: a `Map`, a proxy, a generator, or an instance that is made during the trace | Tests of that value are not seen. |
 * | The source, with its helpers, is many hundreds of lines long | Reading has a fixed budget of work. Later helpers are left unread, or else the whole function. |
 *
 * The names around a function are looked up through V8's inspector, which opens no port. Bun, Deno and Node's permission
 * model do not allow that, so there helpers from outside the function are not read. The names `globalIndex`,
 * `globalSize`, `threadIdx`, `blockIdx`, `warp`, `when`, `loopWhile` and `variable` are then taken for this package's, as
 * is a `range` with a traced bound. A condition that the kernel computes and never uses, in a helper too, gets the
 * warning `CU_UNUSED_CONDITION`. On Bun all source counts as minified.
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
  const { directives, blockThreads } = launchBoundsOf(options);

  const needs = options?.needs;
  const traced = isChecked ? checked(`The kernel ${name}`, body, 'dropped') : body;
  return {
    name,
    isChecked,
    types: Object.freeze([...types]),
    signature: params.map(({ cType }) => cType),
    declaration: declarationOf(name, params, directives),
    needs:
      needs === undefined
        ? baseline
        : requirementOf('kernel', needs, 'an architecture for "needs"', 'its option "needs"'),
    blockThreads,
    emit: () => traced(...(params.map((param) => param.read()) as TracedParams<P>)),
  };
}

function launchBoundsOf(options: KernelOptions | undefined): { directives: string[]; blockThreads?: number } {
  checkOptions('kernel', options, ['block', 'blocksPerMultiprocessor', 'needs']);
  const { block, blocksPerMultiprocessor: blocks } = options ?? {};
  const isCount = (size: number): boolean => Number.isInteger(size) && size >= 1;
  if (blocks !== undefined && !(isCount(blocks) && blocks <= 32 && block !== undefined)) {
    throw invalid('kernel', 'a count from 1 to 32 for "blocksPerMultiprocessor", beside "block"', blocks);
  }
  if (block === undefined) return { directives: [] };
  const sizes = [block].flat() as number[];
  const blockThreads = sizes.every(isCount) ? sizes.reduce((a, b) => a * b, 1) : Infinity;
  if (sizes.length === 0 || sizes.length > 3 || blockThreads > 1024) {
    throw invalid('kernel', 'up to three sizes, of at most 1024 threads in all, for "block"', block);
  }
  return { directives: [`.reqntid ${sizes.join(', ')}`, ...(blocks ? [`.minnctapersm ${blocks}`] : [])], blockThreads };
}
