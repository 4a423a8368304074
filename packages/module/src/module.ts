import { pathToFileURL } from 'node:url';
import { type Context, type ContextOptions, DeviceBuffer, type DType, type Token, type WaitOptions } from '@cu/context';
import {
  bytesPerElement,
  checkDType,
  checkOptions,
  checkSignal,
  chosenContext,
  Holder,
  invalid,
  type Origin,
  redeemFree,
  shareOf,
  unlessAborted,
} from '@cu/context/internal';
import type { CudaError } from '@cu/driver';
import { cudaError } from '@cu/driver/internal';
import { Code } from './code.ts';
import { type CompileInput, compile, compileSync, type NamedBuild } from './compile/compile.ts';
import type { CompileOptions } from './compile/options.ts';
import { Kernel } from './kernel.ts';
import { decode, pathOf, readCode } from './ptx-text.ts';
import { type Extras, type Source, sourceOf, sourceOfPtx } from './source.ts';

const maxListed = 20;

/** What goes with the images of a module. */
export interface ImageOptions extends Extras {
  /** What errors call the module. */
  readonly name?: string;
}

/**
 * GPU code. It belongs to no context, and loads itself into each one on first use. Making one touches no GPU, and one
 * that is made once for a whole program needs no `dispose()`.
 */
export class Module extends Holder<Code> {
  readonly #kernels = new Map<string, Kernel>();

  private constructor(code: Code, origin: Origin) {
    super('Module', code, origin);
  }

  /**
   * Reads PTX, a cubin or a fatbin, by its path or its file URL. Several files are builds of the same code, of which
   * each device gets the best that it can run. A `.cu` file is compiled, as by `Module.compileSync`.
   */
  static fromFile(files: string | URL | readonly (string | URL)[], options?: CompileOptions): Module {
    const call = 'Module.fromFile';
    const paths = [files].flat().map((file) => pathOf(call, file));
    if (paths.length === 0) throw invalid(call, 'at least one file', files);
    const cu = paths.find((path) => /\.cu$/i.test(path));
    if (cu && paths.length > 1) throw invalid(call, 'a .cu file by itself', paths, 'Module.link joins several.');
    if (cu) return Module.#compiled(compileSync(call, pathToFileURL(cu), options));
    if (options !== undefined) throw invalid(call, 'no options but for a .cu file', options);
    return new Module(Code.create(sourceOf(paths.join(', '), paths.map(readCode))), 'made');
  }

  /** Takes the bytes of builds of the same code: any mix of PTX, cubins and fatbins. */
  static fromImages(images: readonly Uint8Array[], options?: ImageOptions): Module {
    const call = 'Module.fromImages';
    if (!Array.isArray(images) || images.length === 0 || images.some((image) => !ArrayBuffer.isView(image))) {
      throw invalid(call, 'a list of one or more Uint8Arrays', images);
    }
    checkOptions(call, options, ['name', 'mangled', 'aliases']);
    const { name = 'the given code', ...extras } = options ?? {};
    return new Module(Code.create(sourceOf(name, images, extras)), 'made');
  }

  /**
   * Compiles CUDA C++ for the devices of this machine, on another thread, with NVRTC or else nvcc. The source is text,
   * the bytes of a file, or a file's URL. The result is kept in a disk cache.
   */
  static async compile(source: CompileInput, options?: CompileOptions & WaitOptions): Promise<Module> {
    return Module.#compiled(await compile('Module.compile', source, options));
  }

  /** As `Module.compile`, but it blocks this thread meanwhile. */
  static compileSync(source: CompileInput, options?: CompileOptions): Module {
    return Module.#compiled(compileSync('Module.compileSync', source, options));
  }

  static #compiled({ name, images, mangled, aliases }: NamedBuild): Module {
    return new Module(Code.create(sourceOf(name, images, { mangled, aliases })), 'made');
  }

  /** Takes PTX as text, or as the bytes of a file. */
  static fromPtx(ptx: string | Uint8Array): Module {
    if (typeof ptx !== 'string' && !ArrayBuffer.isView(ptx))
      throw invalid('Module.fromPtx', 'PTX as a string or as bytes', ptx);
    const name = 'the given code';
    return new Module(Code.create(sourceOfPtx(name, typeof ptx === 'string' ? ptx : decode(name, ptx))), 'made');
  }

  /** Becomes one more holder of the module of a token. In each context, all its holders see the same globals. */
  static adopt(token: Token<Module>): Module {
    const { row, details } = redeemFree<Source>('Module', token);
    return new Module(new Code(row, details), 'adopted');
  }

  /** The kernel with this name in the PTX. */
  kernel(name: string): Kernel {
    const { source } = shareOf(this);
    let kernel = this.#kernels.get(name);
    if (!kernel) {
      kernel = new Kernel(this, lookUp(source, 'kernel', source.kernels, name));
      this.#kernels.set(name, kernel);
    }
    return kernel;
  }

  /**
   * A `__device__` or `__constant__` variable, as a buffer of `dtype` elements. Each context has its own copy of the
   * variable. The buffer is a view, which ends with this module, and is ordered as an argument of all its launches.
   */
  global(name: string): DeviceBuffer<'uint8'>;
  global<D extends DType>(name: string, dtype: D, options?: ContextOptions): DeviceBuffer<D>;
  global(name: string, dtype: DType = 'uint8', options?: ContextOptions): DeviceBuffer {
    const call = 'module.global';
    checkDType(call, dtype);
    checkOptions(call, options, ['context']);
    const code = shareOf(this);
    const { byteCount } = lookUp(code.source, 'variable', code.source.variables, name);
    const length = byteCount / bytesPerElement(dtype);
    if (!Number.isInteger(length)) {
      throw cudaError(
        'CU_INVALID_ARGUMENT',
        `"${name}" has ${byteCount} bytes, which is not a whole number of ${dtype} elements.`,
      );
    }
    return new DeviceBuffer(code.global(chosenContext(call, options), name), 0, length, dtype, this);
  }

  /**
   * Loads it into a context, by default the current one, without blocking the event loop. Otherwise the first launch
   * does that, and blocks while the driver compiles the PTX and waits for the context's running kernels.
   */
  async load(context?: Context, options?: WaitOptions): Promise<void> {
    const call = 'module.load';
    checkOptions(call, options, ['signal']);
    checkSignal(call, options?.signal);
    await unlessAborted(shareOf(this).load(chosenContext(call, { context })), options?.signal);
  }

  /** @internal */
  protected override tokenDetails(): Source {
    return shareOf(this).source;
  }
}

function lookUp<T extends { readonly name: string }>(
  source: Source,
  what: string,
  items: readonly T[],
  name: string,
): T {
  if (typeof name !== 'string') throw invalid(`Finding a ${what}`, 'its name', name);
  const found = items.find((item) => item.name === name);
  if (!found)
    throw notFound(
      source,
      what,
      items.map((item) => item.name),
      name,
    );
  return found;
}

function notFound(source: Source, what: string, names: readonly string[], name: string): CudaError {
  const mangled = names.filter((other) => other.startsWith('_Z') && other.includes(`${name.length}${name}`));
  const listed = (mangled.length > 0 ? mangled : names).slice(0, maxListed).join(', ');
  const more = mangled.length === 0 && names.length > maxListed ? `, and ${names.length - maxListed} more` : '';
  return cudaError(
    'CUDA_ERROR_NOT_FOUND',
    `There is no ${what} ${JSON.stringify(name)} in ${source.name}.`,
    mangled.length > 0
      ? `C++ has mangled its name: use ${listed}, or declare it extern "C".`
      : `It has ${names.length > 0 ? listed + more : `no ${what}s`}.`,
  );
}
