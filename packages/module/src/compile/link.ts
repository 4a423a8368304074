// A linked module keeps its inputs, and each context links them as it loads. So it too belongs to no device.

import { join } from 'node:path';
import type { ContextState } from '@cu/context/internal';
import { JitInputType, type LinkHandle } from '@cu/driver';
import { cudaError, type DriverApi, internals } from '@cu/driver/internal';
import { Choice, type Offer } from '../images/choice.ts';
import type { Image } from '../images/image.ts';
import { readCode } from '../ptx-text.ts';
import type { Source } from '../source.ts';
import { isFile } from './sources.ts';
import { toolchain } from './toolchain.ts';

/** A host object or an archive of them, with device code inside that only the driver reads. */
export interface Archive {
  readonly name: string;
  readonly type: number;
  readonly bytes: Uint8Array;
}

/** The inputs of a linked module. */
export interface LinkInputs {
  readonly parts: readonly Source[];
  readonly archives: readonly Archive[];
}

type LinkFunction = 'cuLinkCreate' | 'cuLinkAddData' | 'cuLinkComplete' | 'cuLinkDestroy';
type DriverCall = { [Name in LinkFunction]: [Name, ...Parameters<DriverApi[Name]>] }[LinkFunction];
/** Work that yields its driver calls, so that they can be made on this thread or on another. */
type Steps<Result> = Generator<DriverCall, Result, unknown>;

const deviceRuntime = process.platform === 'win32' ? 'cudadevrt.lib' : 'libcudadevrt.a';
const deviceRuntimeMarks = ['__cudaCDP', 'cudaLaunchDevice'];

/** Reads a file for the linker, if its name is that of an object or a library. */
export function readArchive(path: string): Archive | undefined {
  const [, object, library] = /\.(?:(o|obj)|(a|lib))$/i.exec(path) ?? [];
  if (!object && !library) return undefined;
  return { name: path, type: object ? JitInputType.OBJECT : JitInputType.LIBRARY, bytes: readCode(path) };
}

/** The source of a module that is linked from these. Its one image has no bytes, and says what the result will hold. */
export function linkedSource(inputs: readonly (Source | Archive)[]): Source {
  const parts = inputs.flatMap((input) => ('images' in input ? (input.link?.parts ?? input) : []));
  const archives = inputs.flatMap((input) => ('images' in input ? (input.link?.archives ?? []) : input));
  const images = parts.flatMap((part) => part.images);
  if (images.some(launchesKernels) && !archives.some(({ name }) => name.endsWith(deviceRuntime))) {
    archives.push(findDeviceRuntime());
  }
  // PTX says more of a parameter than a cubin does, so it comes last and has the last word.
  const layouts = images
    .toSorted((a, b) => Number(a.kind === 'ptx') - Number(b.kind === 'ptx'))
    .flatMap(({ kernels }) => kernels);
  const whole: Image = {
    kind: 'ptx',
    architecture: 0,
    suffix: '',
    bytes: new Uint8Array(),
    kernels: [...new Map(layouts.map((layout) => [layout.name, layout])).values()],
    variables: images.flatMap(({ variables }) => variables),
  };
  return {
    name: inputs.map(({ name }) => name).join(' + '),
    images: [whole],
    mangled: new Map(parts.flatMap(({ mangled }) => [...mangled])),
    aliases: new Map(parts.flatMap(({ aliases }) => [...aliases])),
    link: { parts, archives },
  };
}

function launchesKernels({ bytes: { buffer, byteOffset, byteLength } }: Image): boolean {
  return deviceRuntimeMarks.some((mark) => Buffer.from(buffer, byteOffset, byteLength).includes(mark));
}

function findDeviceRuntime(): Archive {
  const path = toolchain()
    .libraryFolders.map((folder) => join(folder, deviceRuntime))
    .find(isFile);
  if (path) return readArchive(path) as Archive;
  throw cudaError(
    'CUDA_ERROR_FILE_NOT_FOUND',
    `Code that launches kernels from the device needs ${deviceRuntime}, which was not found.`,
    'It comes with the CUDA Toolkit. Set CUDA_HOME, or give Module.link its path as one more input.',
  );
}

/** Links for a context's device, and blocks meanwhile. */
export function linkSync(inputs: LinkInputs, context: ContextState): Uint8Array {
  const steps = linkBest(inputs, context);
  let step = steps.next();
  while (!step.done) {
    const [name, ...args] = step.value;
    let result: unknown;
    try {
      result = context.withinSlow((cu) => Reflect.apply(cu[name], cu, args));
    } catch (error) {
      step = steps.throw(error);
      continue;
    }
    step = steps.next(result);
  }
  return step.value;
}

/** Links for a context's device, on another thread. */
export async function link(inputs: LinkInputs, context: ContextState): Promise<Uint8Array> {
  const { callAsync } = context.cu[internals];
  const make = async (call: DriverCall): Promise<unknown> =>
    context.whileOpen(() => Reflect.apply(callAsync, undefined, [context.handle, ...call]));
  const steps = linkBest(inputs, context);
  let step = steps.next();
  while (!step.done) {
    step = await make(step.value).then(
      (result) => steps.next(result),
      (error) => steps.throw(error),
    );
  }
  return step.value;
}

/** An input, and the image of it that is being offered. */
class Candidate {
  readonly #part: Source;
  readonly #choice: Choice;
  readonly #offers: Iterator<Offer>;
  #offer: Offer;

  constructor(part: Source, context: ContextState) {
    this.#part = part;
    this.#choice = new Choice(part, context);
    this.#offers = this.#choice[Symbol.iterator]();
    this.#offer = this.#next();
  }

  /** Says whether the linker took it. If not, the next image is the one on offer. */
  *addTo(handle: LinkHandle): Steps<boolean> {
    const { name, images } = this.#part;
    const { index, bytes } = this.#offer;
    try {
      yield [
        'cuLinkAddData',
        handle,
        images[index]?.kind === 'ptx' ? JitInputType.PTX : JitInputType.CUBIN,
        bytes,
        name,
      ];
      return true;
    } catch (error) {
      this.#choice.refused(error);
      this.#offer = this.#next();
      return false;
    }
  }

  #next(): Offer {
    const { done, value } = this.#offers.next();
    if (!done) return value;
    const { code, message } = this.#choice.failure();
    throw cudaError(code, `The linker refuses ${this.#part.name}.`, message);
  }
}

function* linkBest({ parts, archives }: LinkInputs, context: ContextState): Steps<Uint8Array> {
  const candidates = parts.map((part) => new Candidate(part, context));
  for (;;) {
    const image = yield* linkOnce(candidates, archives);
    if (image) return image;
  }
}

/** The driver does not say that a link survives a refused input, so one that meets any is given up. */
function* linkOnce(candidates: readonly Candidate[], archives: readonly Archive[]): Steps<Uint8Array | undefined> {
  const handle = (yield ['cuLinkCreate']) as LinkHandle;
  try {
    for (const candidate of candidates) if (!(yield* candidate.addTo(handle))) return undefined;
    for (const { type, bytes, name } of archives) yield ['cuLinkAddData', handle, type, bytes, name];
    return (yield ['cuLinkComplete', handle]) as Uint8Array;
  } finally {
    yield ['cuLinkDestroy', handle];
  }
}
