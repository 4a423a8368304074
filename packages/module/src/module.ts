import { pathToFileURL } from 'node:url';
import {
  bytesPerElement,
  checkBufferDType,
  checkOptions,
  checkSignal,
  cudaError,
  invalid,
  unlessAborted,
} from '@cu/base';
import { type Context, type ContextOptions, DeviceBuffer, type DType, type Token, type WaitOptions } from '@cu/context';
import { current, Holder, isHolder, type Origin, redeem, shareOf } from '@cu/context/internal';
import { type CompileInput, compile, compileSync } from './compile/compile.ts';
import type { CompileOptions } from './compile/options.ts';
import { isSource } from './compile/sources.ts';
import { architectureName } from './images/image.ts';
import { completed, type Tracer, traceOnDemand } from './images/on-demand.ts';
import { readTracedPtx, type TracedPtx } from './images/ptx.ts';
import { type Archive, type CompilerHints, partsOf, type Source, sourceOf, sourceOfPtx } from './images/source.ts';
import { pathOf, readCode } from './io/files.ts';
import { Kernel } from './kernel.ts';
import { Code } from './load/code.ts';
import { infoOf, type KernelEntry, type KernelInfo, kernelsOf, variablesOf } from './load/kernel-info.ts';
import { linkedSource, readArchive } from './load/link-inputs.ts';
import type { Named, SymbolTable } from './names/symbol-table.ts';
import type { ArgumentsOf, StructObject } from './params/signature.ts';
import { checkSignature, checkSignatureForm, mismatchOf } from './params/signature-check.ts';
import { Struct } from './struct.ts';
import { type StructEntry, structsOf } from './structs/struct-table.ts';

/** What goes with the images of a module. */
export interface ImageOptions extends CompilerHints {
  /** What errors call the module. */
  readonly name?: string;
}

/**
 * GPU code. It belongs to no context, and loads itself into each one on first use. Making one touches no GPU, and one
 * that is made once for a whole program needs no `dispose()`.
 */
export class Module extends Holder<Code> {
  /** @internal */
  static override readonly factories = 'Module.fromFile(path) or Module.fromPtx(text)';

  /** The kernels that have been asked for, by name or else by name and signature. */
  readonly #found = new Map<string, Kernel>();
  #kernels: SymbolTable<KernelEntry> | undefined;
  #variables: SymbolTable<Named> | undefined;
  #structs: SymbolTable<StructEntry> | undefined;

  private constructor(code: Code, origin: Origin) {
    super('Module', code, origin);
  }

  /**
   * Reads PTX, a cubin or a fatbin, by its path or its file URL. Several files are builds of the same code, of which
   * each device gets the best that it can run. A `.cu` file is compiled, as by `Module.compileSync`.
   *
   * A relative path starts from the working directory. For a file beside your code, pass
   * `new URL('kernels.ptx', import.meta.url)`.
   *
   * PTX is read as UTF-8, or as UTF-16 if it starts with that byte order mark. It may have any line ends, and comments
   * in any language. `module.images` lists the builds, with a fatbin's one by one; its LTO entries are passed over.
   *
   * A device is offered the images in this order, and one that it refuses gives way to the next:
   *
   * 1. Cubins of its major compute capability that are no newer than it, the newest first. `sm_90a` comes before
   *    `sm_90`, and is offered only to that very architecture.
   * 2. PTX that is no newer than it, the newest first. This is what the simulator runs.
   * 3. PTX whose `.version` is too new for the driver is tried again with the driver's own. That works unless the code
   *    uses something new.
   *
   * If nothing loads, the error has the device's architecture, the images, both PTX versions and the compiler's log.
   * Arguments are packed as the loaded image lays them out. A kernel whose parameters differ between images is refused
   * at its launch.
   *
   * **Damaged images and limits**
   *
   * An image is checked when the module is made, also inside a fatbin, or an object or a library for the linker. One
   * that is cut short, or whose sections, symbols, relocations, notes or attributes lead outside it or contradict each
   * other, is `CUDA_ERROR_INVALID_IMAGE` and never reaches the driver. Neither binary format has a checksum, so a
   * change that leaves another valid image, as one to machine code does, goes unnoticed: load only code that you trust.
   *
   * Of PTX that is longer than 1 MiB, only the declarations are parsed then. A syntax error inside a function is left
   * to the driver, and is the `CUDA_ERROR_INVALID_PTX` of the module's load.
   *
   * | what | limit |
   * |---|---|
   * | A file, and all that a fatbin unpacks to | 256 MiB |
   * | Entries of a fatbin (plain, Zstandard or LZ4) | 256 |
   * | A cubin | 65,279 sections, 64 MiB of names |
   * | PTX | 64 MiB, nested 256 deep, with chains of calls through at most 4,096 functions |
   * | A mangled name | 65,536 characters, nested 256 deep, 1 MiB when demangled |
   *
   * A kernel whose name is over a limit is still found by its symbol.
   */
  static fromFile(files: string | URL | readonly (string | URL)[], options?: CompileOptions): Module {
    const call = 'Module.fromFile';
    const paths = [files].flat().map((file) => pathOf(call, file));
    if (paths.length === 0) throw invalid(call, 'at least one file', files);
    const cu = paths.find(isSource);
    if (cu && paths.length > 1) throw invalid(call, 'a .cu file by itself', paths, 'Module.link joins several.');
    if (cu) return Module.#of(compileSync(call, pathToFileURL(cu), options));
    if (options !== undefined) throw invalid(call, 'no options but for a .cu file', options);
    return Module.#of(sourceOf(paths.join(', '), paths.map(readCode), {}, paths));
  }

  /** Takes the bytes of builds of the same code: any mix of PTX, cubins and fatbins. */
  static fromImages(images: readonly Uint8Array[], options?: ImageOptions): Module {
    const call = 'Module.fromImages';
    if (!Array.isArray(images) || images.length === 0 || images.some((image) => !ArrayBuffer.isView(image))) {
      throw invalid(call, 'a list of one or more Uint8Arrays', images);
    }
    checkOptions(call, options, ['name', 'mangled', 'aliases', 'layouts']);
    const { name = 'the given code', ...extras } = options ?? {};
    return Module.#of(sourceOf(name, images, extras));
  }

  /**
   * Compiles CUDA C++ for the devices of this machine, in another process, with NVRTC or else nvcc. The source is text,
   * the bytes of a file, or a file's URL. The result is kept in a disk cache.
   *
   * It blocks only to read files, and to start the driver if nothing has. `signal` ends the wait.
   *
   * Sources and headers are read as UTF-8, or as UTF-16 if they start with that byte order mark, and may have any line
   * ends. Up to four compilations run side by side, each in a child process that is kept for the next, and ends with
   * the program.
   *
   * Launches of compiled kernels are checked against their C++ types, `extern "C"` ones too. Finding those types takes
   * a second run of the compiler, as do the names of instances under nvcc. An `extern "C"` kernel that is overloaded,
   * or in a namespace that a macro opens, can be missed: `onLog` is then warned, and it is checked as plain PTX is.
   *
   * **Standard headers**
   *
   * NVRTC comes with no standard headers, so this library has what device code can use of them.
   *
   * | headers | with NVRTC |
   * | --- | --- |
   * | `<assert.h>`, `<float.h>`, `<inttypes.h>`, `<limits.h>`, `<math.h>`, `<stdarg.h>`, `<stdbool.h>`, `<stddef.h>`, `<stdint.h>`, `<stdio.h>`, `<stdlib.h>`, `<string.h>`, `<time.h>`, their C++ forms such as `<cmath>`, and `<sys/types.h>` | Need nothing else. They have the types, the macros, and the functions that run on a device. `int64_t` is `long long`, as in libcu++ |
   * | `<algorithm>` | Has `std::min`, `std::max` and `std::clamp` |
   * | `<array>`, `<atomic>`, `<bit>`, `<bitset>`, `<chrono>`, `<complex>`, `<concepts>`, `<functional>`, `<iterator>`, `<limits>`, `<numbers>`, `<numeric>`, `<optional>`, `<ratio>`, `<span>`, `<tuple>`, `<type_traits>`, `<utility>`, `<variant>` | Are libcu++'s, with `cuda::std` seen as `std`. They need NVIDIA's headers, of a version that has them |
   * | `<cuda_runtime.h>`, `<device_launch_parameters.h>`, `<vector_types.h>` | Need nothing else |
   * | `<cuda.h>` | Has `CUDA_VERSION`, `CUdeviceptr` and `CUtensorMap` |
   *
   * With either compiler, a source that uses a name from the first row without its `#include` is compiled again with
   * it.
   *
   * **Host code**
   *
   * A whole program compiles as it is, with its `main`, its `<<< >>>` launches and its `<iostream>`. The module has its
   * kernels, including the instances of templates that it launches. The host code is not run.
   *
   * NVRTC is tried first, and whatever it refuses goes to nvcc.
   *
   * To be sure that a source will compile on a machine with only NVRTC, pass `compiler: 'nvrtc'`. nvcc is always given
   * `--expt-relaxed-constexpr` and `--extended-lambda`.
   *
   * **Architectures**
   *
   * | the machine has | what is built by default |
   * | --- | --- |
   * | Devices that the compiler knows | A cubin and PTX for each architecture among them |
   * | A device newer than the compiler | PTX for the newest architecture that it knows, which the driver compiles |
   * | A device older than the compiler | Another installed compiler is tried. If none can build for any device: `CU_UNSUPPORTED_ARCHITECTURE`, with the range of each |
   * | No device, or no driver | PTX for `compute_75` |
   *
   * **Limits**
   *
   * Source past one of these limits is `CU_COMPILE_FAILED`:
   *
   * | what | limit |
   * | --- | --- |
   * | Branches and loops inside each other, where each `else if` is a level | 4,096 levels |
   * | Expressions, template arguments and macros inside each other | The compiler's stack. NVRTC's is 16 MiB, which holds 1,000 levels; nvcc goes deeper |
   */
  static async compile(source: CompileInput, options?: CompileOptions & WaitOptions): Promise<Module> {
    return Module.#of(await compile('Module.compile', source, options));
  }

  /** As `Module.compile`, but it blocks this thread meanwhile. */
  static compileSync(source: CompileInput, options?: CompileOptions): Module {
    return Module.#of(compileSync('Module.compileSync', source, options));
  }

  /**
   * Joins relocatable device code into one module. An input is a module, or a file: `.cu`, PTX, a cubin, a fatbin, an
   * object (`.o`) or a library (`.a`). Each context links them when it loads the result, and reports errors then.
   *
   * Compile the inputs with `{ relocatable: true }`.
   *
   * - Each context links the inputs for its own device as it loads the module, so an undefined name is reported by
   *   `module.load` or by the first launch. The result does not depend on its inputs staying alive.
   * - Code that launches kernels from the device is linked with the toolkit's `libcudadevrt.a`. If that is not found,
   *   pass its path as an input.
   * - Only the driver reads objects and libraries, so their kernels cannot be found by name: use them for device
   *   functions.
   * - The simulator links PTX into PTX. It refuses objects and libraries, and therefore also code that launches kernels
   *   from the device.
   */
  static link(inputs: readonly (Module | string | URL)[]): Module {
    const call = 'Module.link';
    if (!Array.isArray(inputs) || inputs.length === 0) throw invalid(call, 'a list of modules or files', inputs);
    const read = (input: Module | string | URL): Source | Archive => {
      if (isHolder<Module>(input, 'Module')) return completed(shareOf(input).source);
      const path = pathOf(call, input);
      return readArchive(path) ?? read(Module.fromFile(path, isSource(path) ? { relocatable: true } : undefined));
    };
    return Module.#of(linkedSource(Array.from(inputs, read)));
  }

  static #of(source: Source): Module {
    return new Module(Code.create(source), 'made');
  }

  /** Takes PTX as text, or as the bytes of a file. */
  static fromPtx(ptx: string | Uint8Array): Module {
    if (typeof ptx !== 'string' && !ArrayBuffer.isView(ptx))
      throw invalid('Module.fromPtx', 'PTX as a string or as bytes', ptx);
    return Module.#of(sourceOfPtx('the given code', ptx));
  }

  /** @internal The kernels of builds that have been traced. Their signatures are right by construction, so are not checked. */
  static tracedKernels(
    builds: readonly TracedPtx[],
    signatures: readonly (readonly string[])[],
    tracer?: Tracer,
  ): Kernel[] {
    const source = sourceOf('the given code', []);
    const images = builds.map((ptx) => readTracedPtx(source.name, ptx));
    const module = Module.#of({ ...source, images, compileThreads: signatures.length });
    if (tracer) traceOnDemand(shareOf(module).source, builds, tracer);
    return module.#kernelNames().items.map((entry, at) => new Kernel(module, { ...entry, types: signatures[at] }));
  }

  /** Becomes one more holder of the module of a token. In each context, all its holders see the same globals. */
  static adopt(token: Token<Module>): Module {
    const { entry, details } = redeem<Source, undefined>('Module', token);
    return new Module(new Code(entry, details), 'adopted');
  }

  /** Its kernels, with their names demangled. */
  get kernels(): KernelInfo[] {
    return this.#kernelNames().items.map(infoOf);
  }

  /** Its builds, with those of a fatbin listed one by one. */
  get images(): { readonly kind: 'ptx' | 'cubin'; readonly architecture: string }[] {
    const images = partsOf(shareOf(this).source).flatMap((part) => part.images);
    return images.map((image) => ({ kind: image.kind, architecture: architectureName(image) }));
  }

  /**
   * A kernel, by its symbol or as C++ names it: `ns::scale<float>`, or `add(int*, int)` for one of several overloads.
   * Namespaces and template arguments may be left out where only one kernel fits.
   *
   * `module.kernel(name)` needs no toolkit. Names are spelt as by `c++filt`, but spacing, the place of `const` and
   * typedefs such as `uint32_t` do not matter. The first row that matches decides:
   *
   * | name | example |
   * |---|---|
   * | The symbol, or one of `aliases` | `add_six`, `_ZN2ns7iterateIfLj8EEEvPT_S1_` |
   * | In full, with parameters to choose an overload | `ns::iterate<float, 8u>`, `put(int*, int)` |
   * | Without integer suffixes and anonymous namespaces | `ns::iterate<float, 8>` |
   * | Without template arguments | `ns::iterate` |
   * | Without outer namespaces | `iterate<float, 8>`, `iterate` |
   *
   * Several matches are `CU_AMBIGUOUS_NAME` and none is `CUDA_ERROR_NOT_FOUND`; both list the candidates. A symbol
   * keeps default template arguments and has an enumerator's number, so write `Tile<int, 2>` and `run<(Mode)1>`.
   *
   * **Declaring a signature**
   *
   * A signature is the parameters' C++ types, without names. Write `struct` or `enum` before a type of your own, so
   * that a misspelt one cannot pass for it. If it contradicts the image or its PTX, the call throws
   * `CU_WRONG_SIGNATURE`. It also gives `launch` its TypeScript type, in which an address is a bigint. A cubin knows
   * only sizes, so there `int` for a `float` goes unnoticed.
   *
   * Generated code can give the types to `Module.fromImages` as `mangled: { add_six: '_Z1fPfPKfj' }`, with the symbol
   * of any function that has those parameters.
   */
  kernel(name: string): Kernel;
  /**
   * A kernel with the C++ types of its parameters, such as `['float*', 'int', 'struct Pair']`. They are checked against
   * the image, every launch is checked against them, and they give `launch` its TypeScript type.
   */
  kernel<const S extends readonly string[]>(name: string, signature: S): Kernel<ArgumentsOf<S>>;
  kernel(name: string, signature?: readonly string[]): unknown {
    const names = this.#kernelNames();
    if (typeof name !== 'string') throw invalid('module.kernel', 'a name', name);
    if (signature !== undefined) checkSignatureForm(signature);
    const key = signature ? JSON.stringify([name, signature]) : name;
    let kernel = this.#found.get(key);
    if (!kernel) {
      const entry = names.find(name, signature && ((each) => !mismatchOf(signature, each)));
      if (signature) checkSignature(signature, entry, shareOf(this).source);
      kernel = new Kernel(this, { ...entry, types: signature ?? entry.types });
      this.#found.set(key, kernel);
    }
    return kernel;
  }

  /**
   * A struct that a kernel's parameters lead to, with which buffers of it are written and read as objects. It is found by
   * name as kernels are. Only a module that `Module.compile` or `cu build` made has structs.
   */
  struct<T = StructObject>(name: string): Struct<T> {
    const { source } = shareOf(this);
    if (typeof name !== 'string') throw invalid('module.struct', 'a name', name);
    this.#structs ??= structsOf(source);
    return new Struct(this.#structs.find(name).type);
  }

  /**
   * A `__device__` or `__constant__` variable, as a buffer of `dtype` elements. Each context has its own copy of the
   * variable. The buffer is a view, which ends with this module, and is ordered as an argument of all its launches.
   *
   * Only the variable's size is checked against `dtype`.
   */
  global(name: string): DeviceBuffer<'uint8'>;
  global<D extends DType>(name: string, dtype: D, options?: ContextOptions): DeviceBuffer<D>;
  global(name: string, dtype: DType = 'uint8', options?: ContextOptions): DeviceBuffer {
    const call = 'module.global';
    checkBufferDType(call, dtype);
    checkOptions(call, options, ['context']);
    const code = shareOf(this);
    if (typeof name !== 'string') throw invalid(call, 'a name', name);
    this.#variables ??= variablesOf(code.source);
    const { symbol } = this.#variables.find(name);
    const allocation = code.global(current.chooseContext(call, options), symbol);
    const byteCount = allocation.entry.byteLength;
    const length = byteCount / bytesPerElement(dtype);
    if (!Number.isInteger(length)) {
      throw cudaError(
        'CU_INVALID_ARGUMENT',
        `"${name}" has ${byteCount} bytes, which is not a whole number of ${dtype} elements.`,
      );
    }
    return new DeviceBuffer(allocation, 0, length, dtype, this);
  }

  /**
   * Loads it into a context, by default the current one, without blocking the event loop. Otherwise the first launch
   * does that, and blocks while the driver compiles the PTX and waits for the context's running kernels.
   */
  async load(context?: Context, options?: WaitOptions): Promise<void> {
    const call = 'module.load';
    checkOptions(call, options, ['signal']);
    checkSignal(call, options?.signal);
    await unlessAborted(shareOf(this).load(current.chooseContext(call, { context })), options?.signal);
  }

  /** @internal */
  protected override tokenDetails(): Source {
    return completed(shareOf(this).source);
  }

  #kernelNames(): SymbolTable<KernelEntry> {
    const { source } = shareOf(this);
    this.#kernels ??= kernelsOf(source);
    return this.#kernels;
  }
}
