import { bytesOf, invalid } from '@cu/base';
import { maxImageBytes, tooLarge } from '../io/files.ts';
import { decodeText } from '../io/text.ts';
import { readCubin } from './cubin.ts';
import { readFatbin } from './fatbin.ts';
import type { Image } from './image.ts';
import { type Layouts, unpackLayouts } from './layouts.ts';
import { notPtx, readPtx } from './ptx.ts';

const binaryFormats = new Map(Object.entries({ '7f454c46': 'cubin', '50ed55ba': 'fatbin' } as const));

/** What a compiler knows about kernels that their images do not say. */
export interface CompilerHints {
  /** For a kernel whose symbol has no types (`extern "C"`), the mangled name of any function with its parameter list. */
  readonly mangled?: Readonly<Record<string, string>>;
  /** More names to find kernels by, each with its symbol. */
  readonly aliases?: Readonly<Record<string, string>>;
  /** The layouts of its structs, in the form that `cu build` writes. */
  readonly layouts?: string;
}

/** A module's code and what it declares. It is plain data, so it crosses threads without being parsed again. */
export interface Source {
  /** For messages: its path, or "the given code". */
  readonly name: string;
  readonly images: readonly Image[];
  readonly mangled: ReadonlyMap<string, string>;
  readonly aliases: ReadonlyMap<string, string>;
  /** Absent unless it was compiled here, and a kernel takes a struct or a pointer to one. */
  readonly layouts?: Layouts;
  /** What it is linked from, if it is. */
  readonly link?: LinkInputs;
  /** How many threads the driver may compile it on, if more than one. */
  readonly compileThreads?: number;
}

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

/** The sources that a module is linked from, or else its one source. */
export function partsOf(source: Source): readonly Source[] {
  return source.link?.parts ?? [source];
}

/** Reads builds of the same code: any mix of PTX, cubins and fatbins. Errors call each by its entry in `imageNames`. */
export function sourceOf(
  name: string,
  images: readonly Uint8Array[],
  extras: CompilerHints = {},
  imageNames?: readonly string[],
): Source {
  const nameOf = (index: number): string =>
    imageNames?.[index] ?? (images.length > 1 ? `image ${index + 1} of ${name}` : name);
  return {
    name,
    images: images.flatMap((bytes, index) => readImages(nameOf(index), bytesOf(bytes))),
    mangled: mapOf('mangled', extras.mangled),
    aliases: mapOf('aliases', extras.aliases),
    layouts: extras.layouts === undefined ? undefined : unpackLayouts(extras.layouts),
  };
}

/** Parses PTX, given as text or as the bytes of a file. */
export function sourceOfPtx(name: string, ptx: string | Uint8Array): Source {
  const format = typeof ptx === 'string' ? undefined : binaryFormatOf(bytesOf(ptx));
  if (format) throw notPtx(name, `a ${format}`);
  return { ...sourceOf(name, []), images: [readPtx(name, typeof ptx === 'string' ? ptx : decodeText(ptx))] };
}

function binaryFormatOf(bytes: Uint8Array): 'cubin' | 'fatbin' | undefined {
  return binaryFormats.get(Buffer.from(bytes.subarray(0, 4)).toString('hex'));
}

function readImages(name: string, bytes: Uint8Array): Image[] {
  if (bytes.length > maxImageBytes) throw tooLarge(name);
  const format = binaryFormatOf(bytes);
  if (format === 'fatbin') return readFatbin(name, bytes);
  // A copy, since what has been checked must not change before the driver gets it.
  return [format === 'cubin' ? readCubin(name, new Uint8Array(bytes)) : readPtx(name, decodeText(bytes))];
}

function mapOf(option: string, record: CompilerHints['mangled'] = {}): Map<string, string> {
  const isRight =
    typeof record === 'object' && record !== null && Object.values(record).every((value) => typeof value === 'string');
  if (!isRight) throw invalid('Module.fromImages', `an object of strings for "${option}"`, record);
  return new Map(Object.entries(record));
}
